package cli

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/sandbox/fakevault"
)

// A scalerStage is one service with a backlog, in a region that only AWS_DEFAULT_REGION names.
type scalerStage struct {
	aws     *sandbox.AWS
	broker  *fakesemp.Broker
	service *fakeecs.Service
	file    string
}

func newScalerStage(t *testing.T) *scalerStage {
	s := &scalerStage{aws: sandbox.NewAWS(), broker: fakesemp.New("shop")}
	s.service = fakeecs.New(s.aws).Add(fakeecs.Spec{Region: "eu-west-1", Cluster: "prod", Name: "orders", Desired: 1})
	s.broker.Set("orders/eu", fakesemp.Queue{Messages: 70})
	aws, broker := httptest.NewServer(s.aws), httptest.NewServer(s.broker)
	t.Cleanup(aws.Close)
	t.Cleanup(broker.Close)
	for _, variable := range append(sandbox.Environ(aws.URL), "AWS_PROFILE=", "AWS_REGION=", "AWS_DEFAULT_REGION=eu-west-1") {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, value)
		}
	}
	s.file = fmt.Sprintf(`brokerConfig:
  activeMsgVpnSempConfig: {brokerSempUrl: %q, username: %s, password: %s}
  msgVpnName: shop
ecsServiceConfig:
- {ecsCluster: prod, ecsService: orders, queueName: orders/eu, scalerBehaviorConfig: {maxReplicaCount: 9, messageCountTarget: 10}}
`, broker.URL, fakesemp.Username, fakesemp.Password)
	t.Chdir(t.TempDir())
	s.save(t)
	return s
}

func (s *scalerStage) save(t *testing.T) {
	if err := os.WriteFile("spillway.yaml", []byte(s.file), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantOutput(t *testing.T, status int, pattern string, args ...string) {
	t.Helper()
	var out strings.Builder
	if got := Main(t.Context(), args, nil, &out, &out); got != status || !regexp.MustCompile(pattern).MatchString(out.String()) {
		t.Errorf("%v exited %d with:\n%s\nwant %d with %s", args, got, &out, status, pattern)
	}
}

func TestTheOldScalersFlagRunsAFileFromAnyPlace(t *testing.T) {
	for _, location := range []string{"spillway.yaml", "ssm:/prod/spillway", "s3://bucket/a b/spillway.yaml"} {
		t.Run(location, func(t *testing.T) {
			s := newScalerStage(t)
			vault := fakevault.New(s.aws)
			vault.SetParameter("/prod/spillway", s.file)
			vault.SetObject("bucket", "a b/spillway.yaml", s.file)
			ctx, stop := context.WithCancel(t.Context())
			go func() {
				harness.Await(time.Minute, func() bool { return s.service.Desired() == 7 })
				stop()
			}()
			var log strings.Builder
			if status := Main(ctx, []string{"--config-file=" + location}, nil, nil, &log); status != 0 || s.service.Desired() != 7 {
				t.Errorf("exit status %d at %d tasks:\n%s", status, s.service.Desired(), &log)
			}
		})
	}
}

func TestABadFileExits2AndChangesNothing(t *testing.T) {
	s := newScalerStage(t)
	s.file += "- {ecsCluster: prod, ecsService: mail, queueNam: mail, scalerBehaviorConfig: {maxReplicaCount: -1, messageCountTarget: 1}}\n"
	s.save(t)
	for _, command := range []string{"check", "run"} {
		wantOutput(t, 2, `(?s)2 mistakes.*line 6.*did you mean queueName.*line 6.*is negative`, command, "--config-file=spillway.yaml")
		wantOutput(t, 2, `no such file`, command, "--config-file=absent.yaml")
		wantOutput(t, 2, `config-file`, command)
	}
	if n := s.broker.Load().Requests + s.aws.Calls("ecs:DescribeServices"); n > 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestOneServiceUnderTwoSpellingsIsRefused(t *testing.T) {
	s := newScalerStage(t)
	s.file += "- {ecsCluster: prod, ecsService: orders, region: eu-west-1, queueName: b, scalerBehaviorConfig: {maxReplicaCount: 2, messageCountTarget: 1}}\n"
	s.save(t)
	wantOutput(t, 2, `listed twice, since the default region is eu-west-1`, "run", "--config-file=spillway.yaml")
}

func TestCheckLive(t *testing.T) {
	s := newScalerStage(t)
	wantOutput(t, 0, `(?s)ok +VPN shop.*ok +solace: orders/eu +70 messages.*ok +service prod/orders +1 desired, 1 running`, "check", "--live", "--config-file=spillway.yaml")
	s.broker.Delete("orders/eu")
	s.service.Change(func(c *fakeecs.Conditions) { c.Daemon = true })
	wantOutput(t, 1, `(?s)FAILED +solace: orders/eu +the VPN has no such queue.*FAILED +service prod/orders +a DAEMON.*2 checks failed`, "check", "--live", "--config-file=spillway.yaml")
	if n := s.aws.Calls("ecs:UpdateService"); n > 0 {
		t.Errorf("%d changes were made", n)
	}
}
