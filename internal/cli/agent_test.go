package cli

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/spillway/spillway/internal/agent"
)

func agentFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "agent.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAgentRefusesMistakesAtStart(t *testing.T) {
	// Should a mistake go unnoticed, this one still ends the agent before it makes any call.
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "127.0.0.1:1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for flag, want := range map[string]string{
		"--keep-in-group":                                      `the metadata endpoint "127.0.0.1:1" is not a URL`,
		"--target-group-arn=web":                               `--target-group-arn: "web" is not one target group's ARN`,
		"--load-balancer-name=app/web/1":                       "for an ALB or NLB, name its target group",
		"--flush-timeout=0":                                    "--flush-timeout: must be more than 0",
		"--flush-url=localhost:8081":                           "--flush-url: is not a URL",
		"--webhook-url=hooks/SECRET":                           "--webhook-url: is not a URL",
		"--health-listen=8099":                                 "write it like :8099",
		"--app-health-url=http://127.0.0.1:1":                  "has no effect",
		"--stop-command=systemctl\u00a0stop":                   "holds a no-break space",
		`--flush-command=echo "a`:                              "--flush-command: cannot be run: ",
		"--config-file=" + agentFile(t, "stopCommand: if a\n"): "line 1: stopCommand: cannot be run: ",
		"--config-file=" + agentFile(t, "flush-command: a\n"):  "did you mean flushCommand?",
	} {
		var out strings.Builder
		status := Main(ctx, []string{"agent", flag}, nil, &out, &out)
		if status != exitUsage || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "SECRET") {
			t.Errorf("%s: got status %d and %q, want %q", flag, status, &out, want)
		}
	}
}

func TestAgentFlagsOverrideItsFile(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace")
	want := agent.DefaultSettings()
	want.LoadBalancerNames, want.FlushCommand = []string{"a", "b", "c"}, "touch '"+trace+"'"
	want.FlushTimeout, want.StopTimeout = 5*time.Second, time.Minute

	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	given := addAgentFlags(flags)
	if err := flags.Parse([]string{"--load-balancer-name=a,b", "--load-balancer-name=c", "--flush-timeout=5", "--keep-in-group=false"}); err != nil {
		t.Fatal(err)
	}
	// As Notepad saves it.
	file := agentFile(t, "\ufeffloadBalancerNames: [old]\r\nflushTimeout: 9\r\nstopTimeout: 1m\r\nkeepInGroup: yes\r\nflushCommand: "+want.FlushCommand+"\r\n")
	if got, err := agentSettings(file, given, flags); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if _, err := os.Stat(trace); err == nil {
		t.Error("checking the flush command ran it")
	}
	if _, err := agentSettings("../../packaging/agent.yaml", given, flags); err != nil {
		t.Error(err)
	}
}

func TestAgentPageNamesEverySettingAndPermission(t *testing.T) {
	page, err := os.ReadFile("../../docs/agent.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for field := range reflect.TypeFor[agent.Settings]().Fields() {
		names = append(names, strings.TrimSuffix(field.Tag.Get("yaml"), ",omitempty"))
	}
	for _, p := range agent.Permissions() {
		names = append(names, strings.Split(p.Action, ":")...)
	}
	for _, name := range names {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/agent.md lacks %s", name)
		}
	}
}
