package agent

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/yamlfile"
)

// Settings is the agent's file. Each key is also a flag.
type Settings struct {
	TargetGroupARNs   []string `yaml:"targetGroupArns,omitempty" doc:"A target group to leave, in place of those of the Auto Scaling group."`
	LoadBalancerNames []string `yaml:"loadBalancerNames,omitempty" doc:"A Classic load balancer to leave, in place of those of the Auto Scaling group."`

	FlushCommand string        `yaml:"flushCommand,omitempty" doc:"Shell command that saves what the application holds in memory."`
	FlushURL     string        `yaml:"flushUrl,omitempty" doc:"URL whose POST saves what the application holds in memory."`
	FlushTimeout time.Duration `yaml:"flushTimeout,omitempty" default:"20s" doc:"Time limit of each flush."`
	StopCommand  string        `yaml:"stopCommand,omitempty" doc:"Shell command that stops the application after the final flush."`
	StopTimeout  time.Duration `yaml:"stopTimeout,omitempty" default:"15s" doc:"Time limit of the stop command."`
	StartCommand string        `yaml:"startCommand,omitempty" doc:"Shell command that undoes the stop command when the instance returns to service without a reboot."`

	HealthListen string `yaml:"healthListen,omitempty" doc:"Address of the agent's own health endpoint, such as :8099."`
	AppHealthURL string `yaml:"appHealthUrl,omitempty" doc:"The application's health check, which the agent's health endpoint mirrors."`

	LateRequestWindow time.Duration `yaml:"lateRequestWindow,omitempty" default:"30s" doc:"How long new requests may still arrive after deregistration. Four times this for an NLB."`
	DrainTimeout      time.Duration `yaml:"drainTimeout,omitempty" default:"6m" doc:"Time allowed for a drain that is not a Spot interruption."`
	RebalanceCommand  string        `yaml:"rebalanceCommand,omitempty" doc:"Shell command to run on a rebalance recommendation."`
	DrainOnRebalance  bool          `yaml:"drainOnRebalance,omitempty" doc:"Drain on a rebalance recommendation too."`
	KeepInGroup       bool          `yaml:"keepInGroup,omitempty" doc:"Do not ask the Auto Scaling group for an early replacement."`
	LifecycleHookName string        `yaml:"lifecycleHookName,omitempty" doc:"The termination hook to complete, if the agent cannot tell which is its own."`

	WebhookURL  secret.Text `yaml:"webhookUrl,omitempty" doc:"URL that gets one message when a drain begins."`
	ECSAgentURL string      `yaml:"ecsAgentUrl,omitempty" doc:"The ECS agent's introspection API. Found without this where /var/lib/ecs exists."`
	StateFile   string      `yaml:"stateFile,omitempty" doc:"File that carries a drain across a restart or a stop."`
}

// DefaultSettings are those of an empty file.
func DefaultSettings() Settings {
	var s Settings
	yamlfile.Decode("", []byte("{}"), &s)
	return s
}

// Check reports each mistake with the key that holds it. It quotes no URL, which may hold a secret.
func (s Settings) Check(report func(key, mistake string)) {
	for _, group := range s.TargetGroupARNs {
		if parsed, err := arn.Parse(group); err != nil || !strings.HasPrefix(parsed.Resource, "targetgroup/") || strings.ContainsAny(group, ", \t") {
			report("targetGroupArns", fmt.Sprintf("%q is not one target group's ARN; write it like arn:aws:elasticloadbalancing:REGION:ACCOUNT:targetgroup/NAME/ID", group))
		}
	}
	for _, name := range s.LoadBalancerNames {
		if name == "" || strings.ContainsAny(name, ":/., \t") {
			report("loadBalancerNames", fmt.Sprintf("%q is not one Classic load balancer's name; for an ALB or NLB, name its target group", name))
		}
	}
	for _, u := range [][2]string{{"flushUrl", s.FlushURL}, {"appHealthUrl", s.AppHealthURL}, {"webhookUrl", s.WebhookURL.Reveal()}, {"ecsAgentUrl", s.ECSAgentURL}} {
		if u[1] != "" && !IsURL(u[1]) {
			report(u[0], "is not a URL; write it like http://127.0.0.1:8080/path")
		}
	}
	// A slip in a command would otherwise show only during an interruption. With -n nothing is run.
	for _, c := range [][2]string{{"flushCommand", s.FlushCommand}, {"stopCommand", s.StopCommand}, {"startCommand", s.StartCommand}, {"rebalanceCommand", s.RebalanceCommand}} {
		if c[1] == "" {
			continue
		}
		if strings.ContainsRune(c[1], '\u00a0') {
			report(c[0], "holds a no-break space, which the shell takes for a letter; retype its spaces")
		} else if out, err := exec.Command("sh", "-n", "-c", c[1]).CombinedOutput(); err != nil {
			report(c[0], "cannot be run: "+cmp.Or(strings.TrimSpace(string(out)), err.Error()))
		}
	}
	if s.HealthListen != "" {
		_, port, _ := net.SplitHostPort(s.HealthListen)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			report("healthListen", "is not an address; write it like :8099 or 10.0.0.5:8099")
		}
	} else if s.AppHealthURL != "" {
		report("appHealthUrl", "has no effect without an address for the health endpoint to listen on")
	}
	for _, limit := range []struct {
		key   string
		value time.Duration
	}{{"flushTimeout", s.FlushTimeout}, {"stopTimeout", s.StopTimeout}, {"drainTimeout", s.DrainTimeout}} {
		if limit.value <= 0 {
			report(limit.key, "must be more than 0")
		}
	}
}

// IsURL reports whether the agent could send a request to text.
func IsURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Hostname() != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
