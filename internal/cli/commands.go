package cli

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "spillway",
		Short:         "Keep AWS compute as small and cheap as the work allows, and drop none of it",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addLogFlags(root)
	root.AddCommand(
		replayCommand(),
		simulateCommand(),
		agentCommand(),
		stackCommand(),
	)
	return root
}
