package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
)

const (
	healthFiles = "healthz/healthy*"
	// healthFreshFor outlasts many touches of the file, so that a busy disk does not fail the check.
	healthFreshFor = 30 * time.Second
	healthTimeout  = 4 * time.Second
)

func healthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if the controller is alive; a container's health check",
		Long: "Exit 0 if the controller is alive, and 1 if not. It needs no shell.\n" +
			"With --address it asks /healthz. Without, it looks for a fresh " + healthFiles + ",\n" +
			"which run keeps when its working directory has a folder healthz.",
		Args: cobra.NoArgs,
	}
	address := cmd.Flags().String("address", "", "the controller's --listen address or URL")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *address == "" {
			return checkHealthFiles(time.Now())
		}
		client, err := controllerClient(cmd)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), healthTimeout)
		defer cancel()
		if err := client.Healthy(ctx); err != nil {
			return callError(err)
		}
		return nil
	}
	return cmd
}

// checkHealthFiles goes by age, since a killed or frozen process leaves its file behind.
func checkHealthFiles(now time.Time) error {
	paths, _ := filepath.Glob(healthFiles) // fails only on a malformed pattern
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && now.Sub(info.ModTime()).Abs() < healthFreshFor {
			return nil
		}
	}
	return fmt.Errorf("no file %s was touched in the last %s", healthFiles, healthFreshFor)
}
