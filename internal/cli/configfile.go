package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/yamlfile"
)

func addConfigFlag(cmd *cobra.Command) *string {
	location := cmd.Flags().String("config-file", "", "the configuration file")
	_ = cmd.MarkFlagRequired("config-file") // fails only for a flag that does not exist
	return location
}

func loadConfig(_ context.Context, location string) (*config.Config, error) {
	data, err := yamlfile.Read(location)
	if err != nil {
		return nil, usageError(err)
	}
	c, err := config.Parse(location, data)
	if err != nil {
		return nil, usageError(err)
	}
	return c, nil
}
