package cli

import (
	"context"
	"fmt"
	"strings"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/yamlfile"
)

func addConfigFlag(cmd *cobra.Command) *string {
	location := cmd.Flags().String("config-file", "", "the configuration: a path, ssm:NAME or s3://BUCKET/KEY")
	_ = cmd.MarkFlagRequired("config-file") // fails only for a flag that does not exist
	return location
}

// awsAccounts reads the SDK's standard settings. It makes no call.
func awsAccounts(ctx context.Context) (*cloud.Accounts, error) {
	// The SDK's own warnings would break the log's format.
	base, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, usageError(fmt.Errorf("AWS settings: %w", err))
	}
	return cloud.NewAccounts(base), nil
}

// configFile finds a configuration. Only one that is kept in AWS needs the AWS settings.
func configFile(ctx context.Context, location string) (daemon.File, error) {
	parameter, inSSM := strings.CutPrefix(location, "ssm:")
	object, inS3 := strings.CutPrefix(location, "s3://")
	if !inSSM && !inS3 {
		return daemon.File{Name: location, Local: true, Read: func(context.Context) ([]byte, error) { return yamlfile.Read(location) }}, nil
	}
	accounts, err := awsAccounts(ctx)
	return daemon.File{Name: location, Read: func(ctx context.Context) (data []byte, err error) {
		if bucket, key, _ := strings.Cut(object, "/"); inSSM {
			var text string
			text, err = accounts.Parameter(ctx, parameter)
			data = []byte(text)
		} else if bucket == "" || key == "" {
			return nil, fmt.Errorf("%s names no object; write it like s3://BUCKET/KEY", location)
		} else {
			data, err = accounts.Object(ctx, bucket, key, yamlfile.MaxBytes+1) // the extra byte is refused
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", location, err)
		}
		return data, nil
	}}, err
}

func loadConfig(ctx context.Context, location string) (*config.Config, error) {
	file, err := configFile(ctx, location)
	if err != nil {
		return nil, err
	}
	data, err := file.Read(ctx)
	if err != nil {
		return nil, usageError(err)
	}
	c, err := config.Parse(location, data)
	if err != nil {
		return nil, usageError(err)
	}
	return c, nil
}
