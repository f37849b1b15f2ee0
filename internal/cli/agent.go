package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spillway/spillway/internal/agent"
	"github.com/spillway/spillway/internal/sdnotify"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/yamlfile"
)

func agentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Drain this instance before a Spot interruption, a scale-in or a retirement",
		Long: `Drain this instance before a Spot interruption, a scale-in or a retirement.

With no flags it leaves the load balancers of the instance's Auto Scaling group.
SIGUSR1 drains on request, and SIGUSR2 returns to service.`,
		Example: "  spillway agent --flush-command=/opt/shop/bin/flush --stop-command='systemctl stop shop'",
		Args:    cobra.NoArgs,
	}
	file := cmd.Flags().String("config-file", "", "YAML file of these settings; a flag overrides it")
	cmd.Flags().SortFlags = false // they are grouped by subject
	given := addAgentFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := agentSettings(*file, given, cmd.Flags())
		if err != nil {
			return usageError(err)
		}
		return runAgent(cmd, settings)
	}
	return cmd
}

// agentFlag spells a key as a flag: targetGroupArns is the repeatable --target-group-arn.
func agentFlag(key string) string {
	var name strings.Builder
	for _, c := range strings.TrimSuffix(key, "s") {
		if c < 'a' {
			name.WriteByte('-')
		}
		name.WriteRune(c)
	}
	return strings.ToLower(name.String())
}

// eachAgentSetting visits the fields of agent.Settings, whose tags describe flags and keys alike.
func eachAgentSetting(s *agent.Settings, visit func(flag string, field reflect.StructField, value reflect.Value)) {
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		visit(agentFlag(key), field, value)
	}
}

func addAgentFlags(flags *pflag.FlagSet) *agent.Settings {
	given := new(agent.DefaultSettings())
	eachAgentSetting(given, func(flag string, field reflect.StructField, value reflect.Value) {
		usage := strings.TrimSuffix(field.Tag.Get("doc"), ".")
		if !strings.HasPrefix(usage, "URL") {
			usage = strings.ToLower(usage[:1]) + usage[1:]
		}
		switch to := value.Addr().Interface().(type) {
		case *string:
			flags.StringVar(to, flag, "", usage)
		case *[]string:
			flags.StringSliceVar(to, flag, nil, usage+"; repeatable")
		case *bool:
			flags.BoolVar(to, flag, false, usage)
		case *time.Duration:
			flags.Var((*agentDuration)(to), flag, usage)
		case *secret.Text:
			flags.Func(flag, usage+"; as a flag this `string` shows in ps", func(text string) error { return to.UnmarshalText([]byte(text)) })
		}
	})
	return given
}

// An agentDuration is written as in the file.
type agentDuration time.Duration

func (d *agentDuration) String() string { return time.Duration(*d).String() }
func (d *agentDuration) Type() string   { return "duration" }

func (d *agentDuration) Set(text string) error {
	parsed, err := yamlfile.ParseDuration(text)
	*d = agentDuration(parsed)
	return err
}

func agentSettings(path string, given *agent.Settings, flags *pflag.FlagSet) (agent.Settings, error) {
	settings, data := agent.Settings{}, []byte("{}")
	if path != "" {
		var err error
		if data, err = yamlfile.Read(path); err != nil {
			return settings, err
		}
	}
	file := yamlfile.Decode(path, data, &settings)
	eachAgentSetting(&settings, func(flag string, field reflect.StructField, value reflect.Value) {
		if flags.Changed(flag) {
			value.Set(reflect.ValueOf(given).Elem().FieldByIndex(field.Index))
		}
	})
	var mistakes []error
	settings.Check(func(key, mistake string) {
		if flag := agentFlag(key); flags.Changed(flag) {
			mistakes = append(mistakes, fmt.Errorf("--%s: %s", flag, mistake))
		} else {
			file.Root().Key(key).Errorf("%s", mistake)
		}
	})
	return settings, errors.Join(append(mistakes, file.Err())...)
}

func runAgent(cmd *cobra.Command, settings agent.Settings) error {
	// Nearly all of the heap is the SDK's tables, which by default would be given as much again to grow into.
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	// Each further processor would have caches of its own, and no work.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	ctx := cmd.Context()
	accounts, err := awsAccounts(ctx)
	if err != nil {
		return err
	}
	config := accounts.Base()
	endpoint, err := metadataEndpoint(config)
	if err != nil {
		return usageError(err)
	}
	if _, err := os.Stat("/var/lib/ecs"); err == nil && settings.ECSAgentURL == "" {
		settings.ECSAgentURL = "http://127.0.0.1:51678"
	}
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has one
	a := agent.New(agent.Options{
		Settings: settings, AWS: config, MetadataEndpoint: endpoint,
		Log: logger(cmd), Output: cmd.ErrOrStderr(), BootID: strings.TrimSpace(string(bootID)),
		Ready: sdnotify.Ready, Alive: sdnotify.Watchdog(),
	})
	a.ObeySignals(ctx)
	if settings.HealthListen != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.HealthListen)
		if err != nil {
			return fmt.Errorf("serve the health endpoint: %w", err)
		}
		server := &http.Server{Handler: a, ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
		go func() { _ = server.Serve(listener) }() // ends on Close
		defer server.Close()
		a.Log.Info("serving the health endpoint", "address", "http://"+listener.Addr().String())
	}
	unmapStartupCode()
	a.Run(ctx)
	return nil
}

// metadataEndpoint follows the SDK's settings, except that an endpoint given outright beats AWS_EC2_METADATA_DISABLED.
func metadataEndpoint(config aws.Config) (string, error) {
	endpoint, disabled := "http://169.254.169.254", false
	for _, source := range config.ConfigSources {
		var explicit string
		var mode imds.EndpointModeState
		switch s := source.(type) {
		case awsconfig.EnvConfig:
			explicit, mode, disabled = s.EC2IMDSEndpoint, s.EC2IMDSEndpointMode, s.EC2IMDSClientEnableState == imds.ClientDisabled
		case awsconfig.SharedConfig:
			explicit, mode = s.EC2IMDSEndpoint, s.EC2IMDSEndpointMode
		}
		switch {
		case agent.IsURL(explicit):
			return explicit, nil
		case explicit != "":
			return "", fmt.Errorf("the metadata endpoint %q is not a URL; write it like http://127.0.0.1:1338", explicit)
		case mode == imds.EndpointModeStateIPv6:
			endpoint = "http://[fd00:ec2::254]"
		}
	}
	if disabled {
		return "", errors.New("the agent needs instance metadata; unset AWS_EC2_METADATA_DISABLED, or set AWS_EC2_METADATA_SERVICE_ENDPOINT")
	}
	return endpoint, nil
}
