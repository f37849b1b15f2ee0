package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/preflight"
	"github.com/spillway/spillway/internal/wire"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every mistake in a configuration",
		Args:  cobra.NoArgs,
	}
	location := addConfigFlag(cmd)
	live := cmd.Flags().Bool("live", false, "also try every connection and permission that can be tried without changing anything")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		c, err := loadConfig(ctx, *location)
		if err != nil {
			return err
		}
		for _, note := range c.Notes {
			fmt.Fprintln(out, "note:", note)
		}
		fmt.Fprintf(out, "%s is valid: %s, %s\n", *location, counted(len(c.Services), "service"), counted(len(c.WebTiers), "web tier"))
		if !*live {
			return nil
		}
		accounts, err := awsAccounts(ctx)
		if err != nil {
			return err
		}
		wiring, err := (&wire.Builder{Accounts: accounts, Log: slog.New(slog.DiscardHandler)}).Build(c)
		if err != nil {
			return usageError(err)
		}
		results := preflight.Run(ctx, wiring)
		fmt.Fprintln(out)
		if err := errors.Join(ctx.Err(), results.Print(out)); err != nil {
			return err
		}
		if n := results.Failed(); n > 0 {
			return fmt.Errorf("%s failed", counted(n, "check"))
		}
		return nil
	}
	return cmd
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the configuration, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
