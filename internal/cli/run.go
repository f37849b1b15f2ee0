package cli

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/wire"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Scale the configured services and tiers until stopped",
		Long:  "Scale the configured services and tiers until stopped.\nSIGHUP or a changed file reloads the configuration.",
		Args:  cobra.NoArgs,
	}
	addRun(cmd)
	return cmd
}

// addRun makes cmd run the controller.
func addRun(cmd *cobra.Command) {
	location := addConfigFlag(cmd)
	o := daemon.Options{HealthDir: "healthz"}
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "decide and log, but change nothing")
	flags.StringVar(&o.StateTable, "state-table", "", "the DynamoDB table that replicas share, in place of the file's state")
	flags.StringVar(&o.Record, "record", "", "append every reading to this file, for replay and simulate")
	listen := flags.String("listen", "", "serve the status page, metrics and API on this address, such as 127.0.0.1:9090")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		o.Reload, o.Builder = hangups, &wire.Builder{Log: logger(cmd)}
		o.Token = secret.New(os.Getenv(status.TokenVariable))
		o.Hosts = strings.Fields(strings.ReplaceAll(os.Getenv(status.HostsVariable), ",", " "))
		if o.File, err = configFile(ctx, *location); err != nil {
			return err
		}
		if o.Builder.Accounts, err = awsAccounts(ctx); err != nil {
			return err
		}
		if *listen != "" {
			if o.Listener, err = net.Listen("tcp", *listen); err != nil {
				return usageError(fmt.Errorf("--listen: %w", err))
			}
			defer o.Listener.Close()
		}
		d, err := daemon.New(ctx, o)
		if err != nil {
			return usageError(err)
		}
		d.Run(ctx)
		return nil
	}
}
