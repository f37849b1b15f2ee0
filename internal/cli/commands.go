package cli

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "spillway",
		Short:         "Keep AWS compute as small and cheap as the work allows, and drop none of it",
		Example:       "  spillway demo\n  spillway check --config-file=spillway.yaml\n  spillway run --config-file=spillway.yaml",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addLogFlags(root)
	// The Solace ECS Scaler has no commands: its one flag runs it.
	addRun(root)
	root.AddCommand(
		runCommand(),
		demoCommand(),
		checkCommand(),
		schemaCommand(),
		replayCommand(),
		simulateCommand(),
		agentCommand(),
		protectCommand(),
		stackCommand(),
		statusCommand(),
		pauseCommand(),
		resumeCommand(),
		healthCommand(),
		versionCommand(),
		iamCommand(),
	)
	return root
}
