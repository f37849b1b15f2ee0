package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/terminal"
)

const needsToken = "\nSERVICE is CLUSTER/NAME, as status prints it. " + status.TokenVariable + " must hold the controller's token."

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause SERVICE",
		Short:   "Hold a service at its task count, or at another",
		Long:    "Hold a service at its task count, or at another." + needsToken,
		Example: "  spillway pause prod/orders\n  spillway pause prod/orders --count=0 --for=30m",
		Args:    cobra.ExactArgs(1),
	}
	addAddressFlag(cmd)
	count := cmd.Flags().Int("count", 0, "hold it at this many tasks, from 0 to its maximum (default: leave the count alone)")
	length := cmd.Flags().Duration("for", 0, "resume after this long, such as 30m or 2h (default: until resume)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := status.PauseRequest{Service: args[0]}
		if cmd.Flags().Changed("count") {
			request.Count = count
		}
		if cmd.Flags().Changed("for") {
			if *length <= 0 {
				return usageError(errors.New("--for must be longer than 0; leave it out to pause until resume"))
			}
			request.For = length.String()
		}
		return steer(cmd, func(c *status.Client) (status.Steered, error) { return c.Pause(cmd.Context(), request) })
	}
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume SERVICE",
		Short: "Let a paused service scale again",
		Long:  "Let a paused service scale again." + needsToken,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return steer(cmd, func(c *status.Client) (status.Steered, error) {
				return c.Resume(cmd.Context(), status.ResumeRequest{Service: args[0]})
			})
		},
	}
	addAddressFlag(cmd)
	return cmd
}

func steer(cmd *cobra.Command, call func(*status.Client) (status.Steered, error)) error {
	client, err := controllerClient(cmd)
	if err != nil {
		return err
	}
	steered, err := call(client)
	if err != nil {
		return callError(err)
	}
	if steered.Warning != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "spillway: warning:", terminal.Text(steered.Warning))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), terminal.Text(steered.ID), describeHold(steered.Pause))
	return err
}

func describeHold(pause *status.Pause) string {
	if pause == nil {
		return "is free to scale"
	}
	at, until := "its present count", "it is resumed"
	if pause.Count != nil {
		at = fmt.Sprint(*pause.Count)
	}
	if !pause.Until.IsZero() {
		until = pause.Until.Local().Format("2006-01-02 15:04:05 MST")
	}
	return "is paused at " + at + " until " + until
}
