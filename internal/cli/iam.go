package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/stack"
)

func iamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "iam",
		Short: "Print the least IAM policy that a configuration needs",
		Example: `  spillway iam --config-file=spillway.yaml --region=eu-west-1 --account=123456789012 > policy.json
  aws iam put-role-policy --role-name spillway --policy-name spillway --policy-document file://policy.json`,
		Args: cobra.NoArgs,
	}
	location, d := addConfigFlag(cmd), addDeploymentFlags(cmd)
	cmd.Flags().StringVar(&d.Region, "region", "", "the region that the controller runs in (default: any)")
	cmd.Flags().StringVar(&d.Account, "account", "", "the account that the controller runs in (default: any)")
	table := cmd.Flags().String("state-table", "", "the table that run is given with this flag")
	role := cmd.Flags().String("role", "", "print the policy of this roleArn of the configuration, not the controller's own")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd.Context(), *location)
		if err != nil {
			return err
		}
		c.State.Table = cmp.Or(*table, c.State.Table)
		if err := describeDeployment(d, c, *location); err != nil {
			return usageError(err)
		}
		policies := d.Policies()
		roles := slices.Sorted(maps.Keys(policies))[1:]
		policy, ok := policies[*role]
		if !ok {
			return usageError(fmt.Errorf("the configuration does not assume %s; its roles are %q", *role, roles))
		}
		text, err := policy.JSON()
		if err != nil {
			return usageError(err)
		}
		if err := stack.TooLarge(policy.Size()); err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", err)
		} else if policy.Size() > stack.MaxManagedPolicy {
			fmt.Fprintln(cmd.ErrOrStderr(), "note: this is too long for a managed policy; put it inline in the role, or use --wide")
		}
		for _, other := range roles {
			if *role == "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "note: an assumed role needs a policy of its own; print it with --role=%s\n", other)
			}
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}

func addDeploymentFlags(cmd *cobra.Command) *stack.Deployment {
	var d stack.Deployment
	cmd.Flags().StringVar(&d.Location, "stored-at", "", "where the controller will read this configuration: ssm:NAME or s3://BUCKET/KEY (default: --config-file)")
	cmd.Flags().BoolVar(&d.Wide, "wide", false, "name clusters and accounts in place of services and queues, for a shorter policy")
	return &d
}

// describeDeployment checks the flags of addDeploymentFlags, and adds the configuration.
func describeDeployment(d *stack.Deployment, c *config.Config, location string) error {
	var errs []error
	for _, flag := range [][3]string{
		{d.Location, `ssm:\S+|s3://[^/]+/.+`, "--stored-at must be ssm:NAME or s3://BUCKET/KEY"},
		{d.Region, `[a-z-]+-\d+`, "--region must be a region, such as eu-west-1"},
		{d.Account, `\d{12}`, "--account must be 12 digits"},
	} {
		if ok, _ := regexp.MatchString("^("+flag[1]+")?$", flag[0]); !ok { // the patterns are fixed
			errs = append(errs, errors.New(flag[2]))
		}
	}
	d.Config, d.Location = c, cmp.Or(d.Location, location)
	return errors.Join(errs...)
}
