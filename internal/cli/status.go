package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/terminal"
)

const (
	addressVariable = "SPILLWAY_ADDRESS"
	defaultAddress  = "127.0.0.1:9090"
)

func addAddressFlag(cmd *cobra.Command) {
	cmd.Flags().String("address", "", "the controller's --listen address or URL (default: $"+addressVariable+", else "+defaultAddress+")")
}

func controllerClient(cmd *cobra.Command) (*status.Client, error) {
	address := cmp.Or(cmd.Flag("address").Value.String(), os.Getenv(addressVariable), defaultAddress)
	client, err := status.NewClient(address, secret.New(os.Getenv(status.TokenVariable)))
	if err != nil {
		return nil, usageError(fmt.Errorf("--address: %w", err))
	}
	return client, nil
}

// callError keeps a server's words from acting on the terminal, and tells a mistaken request from a failure.
func callError(err error) error {
	printable := errors.New(terminal.Text(err.Error()))
	if refused, ok := errors.AsType[status.RefusedError](err); ok && refused.Code == http.StatusBadRequest {
		return usageError(printable)
	}
	return printable
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [WORD...]",
		Short:   "Show what a running controller is doing, and why",
		Long:    "Show what a running controller is doing, and why.\nWords keep the services and tiers that match them all: by part of the name, or by limit, problem or source.",
		Example: "  spillway status\n  spillway status prod/ --problems\n  spillway status --json",
	}
	addAddressFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the API's JSON in place of tables")
	problems := cmd.Flags().Bool("problems", false, "list only the services that have a problem")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		client, err := controllerClient(cmd)
		if err != nil {
			return err
		}
		query := url.Values{"q": {strings.Join(words, " ")}}
		if *problems {
			query.Set("only", "problems")
		}
		report, err := client.Status(cmd.Context(), query)
		if err != nil {
			return callError(err)
		}
		if !*asJSON {
			return status.WriteTables(cmd.OutOrStdout(), report)
		}
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetIndent("", "  ")
		return out.Encode(report)
	}
	return cmd
}
