package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/demo/queue"
	"github.com/spillway/spillway/internal/demo/web"
)

func demoCommand() *cobra.Command {
	cmd := queueDemo("demo", "Watch Spillway work against a simulated cloud on loopback; needs no account")
	cmd.AddCommand(
		queueDemo("queue", "A burst of messages, a broker failover and scale to zero (the default)"),
		demo("web", "A Spot interruption under steady traffic, then a full Spot outage and the recovery", web.Run),
	)
	return cmd
}

func demo(name, short string, run func(context.Context, io.Writer) error) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return run(cmd.Context(), cmd.OutOrStdout())
	}}
}

func queueDemo(name, short string) *cobra.Command {
	var repeat bool
	cmd := demo(name, short, func(ctx context.Context, out io.Writer) error { return queue.Run(ctx, out, repeat) })
	cmd.Flags().BoolVar(&repeat, "repeat", false, "play it again and again until interrupted, to leave time for the status page")
	return cmd
}
