package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/stack"
)

func stackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stack",
		Short: "Print the CloudFormation template of a web tier, or of the controller",
		Example: `  spillway stack --config-file=spillway.yaml > shop.json
  aws cloudformation deploy --template-file shop.json --stack-name shop --capabilities CAPABILITY_IAM

  spillway stack --controller --config-file=spillway.yaml --stored-at=ssm:/spillway/config > spillway.json`,
		Args: cobra.NoArgs,
	}
	location := addConfigFlag(cmd)
	name := cmd.Flags().String("tier", "", "the web tier, if the file has several")
	controller := cmd.Flags().Bool("controller", false, "print the controller's own deployment on Fargate")
	deployment := addDeploymentFlags(cmd)
	for _, flag := range []string{"controller", "stored-at", "wide"} {
		cmd.MarkFlagsMutuallyExclusive("tier", flag)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd.Context(), *location)
		if err != nil {
			return err
		}
		var template *stack.Template
		switch {
		case *controller:
			if err = describeDeployment(deployment, c, *location); err == nil {
				template, err = stack.Controller(*deployment)
			}
		case deployment.Location != "" || deployment.Wide:
			err = errors.New("--stored-at and --wide go with --controller")
		default:
			template, err = tierTemplate(c, *name)
		}
		if err != nil {
			return usageError(err)
		}
		text, err := template.JSON()
		if err != nil {
			return usageError(err)
		}
		for _, note := range c.Notes {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}

func tierTemplate(c *config.Config, name string) (*stack.Template, error) {
	var names []string
	var chosen *config.WebTier
	for i, tier := range c.WebTiers {
		if tier.Existing && tier.Name == name {
			return nil, fmt.Errorf("the groups of tier %s already exist, so it has no template", name)
		} else if !tier.Existing {
			names = append(names, tier.Name)
			if name == "" || tier.Name == name {
				chosen = &c.WebTiers[i]
			}
		}
	}
	switch {
	case len(names) == 0:
		return nil, errors.New("the configuration has no web tier to create; add one under webTiers, or use --controller")
	case chosen == nil, name == "" && len(names) > 1:
		return nil, fmt.Errorf("choose a web tier with --tier: %s", strings.Join(names, ", "))
	}
	template, err := stack.WebTier(chosen)
	if err != nil {
		return nil, fmt.Errorf("tier %s: %w", chosen.Name, err)
	}
	return template, nil
}
