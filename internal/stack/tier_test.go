package stack

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/agent"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/yamlfile"
	"github.com/spillway/spillway/packaging/systemd"
)

func example(t *testing.T, name string) *config.WebTier {
	t.Helper()
	for _, file := range []string{"web-tier.yaml", "web-tier-variants.yaml"} {
		c, err := config.Parse(file, read(t, "../../examples/"+file))
		if err != nil {
			t.Fatal(err)
		}
		for _, tier := range c.WebTiers {
			if tier.Name == name {
				return &tier
			}
		}
	}
	t.Fatalf("no example has a tier %s", name)
	return nil
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func render(t *testing.T, tier *config.WebTier) []byte {
	t.Helper()
	template, err := WebTier(tier)
	if err != nil {
		t.Fatal(err)
	}
	data, err := template.JSON()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// lookup returns the compact JSON at a dotted path below Resources, or "null".
func lookup(t *testing.T, template []byte, path string) string {
	t.Helper()
	var node any
	if err := json.Unmarshal(template, &node); err != nil {
		t.Fatal(err)
	}
	for key := range strings.SplitSeq("Resources."+strings.Replace(path, "/", ".Properties.", 1), ".") {
		if i, err := strconv.Atoi(key); err == nil {
			node = node.([]any)[i]
		} else {
			section, _ := node.(map[string]any)
			node = section[key]
		}
	}
	data, _ := json.Marshal(node)
	return string(data)
}

// These include all that moto skips or drops when it creates the stack.
func TestTemplates(t *testing.T) {
	const (
		hook   = `[{"DefaultResult":"CONTINUE","HeartbeatTimeout":180,"LifecycleHookName":"spillway-drain","LifecycleTransition":"autoscaling:EC2_INSTANCE_TERMINATING"}]`
		fromLB = `"IpProtocol":"tcp","SourceSecurityGroupId":{"Ref":"LoadBalancerSecurityGroup"}`
	)
	for name, wants := range map[string][][2]string{
		"shop": {
			{"LoadBalancer/Type", `"application"`},
			{"Listener/Protocol", `"HTTPS"`},
			{"RedirectListener/DefaultActions.0.RedirectConfig.Port", `"443"`},
			{"TargetGroup/TargetGroupAttributes", `{"Key":"deregistration_delay.timeout_seconds","Value":"90"},{"Key":"load_balancing.cross_zone.enabled","Value":"true"},{"Key":"load_balancing.algorithm.type","Value":"least_outstanding_requests"}`},
			{"TargetGroup/HealthCheckPort", `"8099"`},
			{"TargetGroup/HealthCheckIntervalSeconds", `5`},
			{"TargetGroup/HealthyThresholdCount", `2`},
			{"OnDemandGroup/MinSize", `"2"`},
			{"OnDemandGroup/DesiredCapacity", `null`},
			{"OnDemandGroup/MixedInstancesPolicy.InstancesDistribution", `"OnDemandPercentageAboveBaseCapacity":100`},
			{"OnDemandGroup/LifecycleHookSpecificationList", hook},
			{"Spot1Group/LifecycleHookSpecificationList", hook},
			{"Spot1Group/CapacityRebalance", `true`},
			{"Spot1Group/MixedInstancesPolicy.InstancesDistribution", `{"OnDemandPercentageAboveBaseCapacity":0,"SpotAllocationStrategy":"price-capacity-optimized"}`},
			{"Spot1ScaleOutAlarm/Threshold", `75`},
			{"Spot1ScaleOutAlarm/AlarmActions", `[{"Ref":"Spot1ScaleOut"}]`},
			{"Spot1ScaleOut/StepAdjustments", `[{"MetricIntervalLowerBound":0,"ScalingAdjustment":30}]`},
			{"Spot1ScaleInAlarm/Threshold", `25`},
			{"Spot1ScaleIn/StepAdjustments", `[{"MetricIntervalUpperBound":0,"ScalingAdjustment":-10}]`},
			{"OnDemandScaleOutAlarm/Threshold", `85`},
			{"OnDemandScaleOutAlarm/Dimensions", `{"Ref":"OnDemandGroup"}`},
			{"LaunchTemplate/LaunchTemplateData.MetadataOptions.HttpTokens", `"required"`},
			{"LaunchTemplate/LaunchTemplateData.ImageId", `x86_64}}`},
			{"SessionTable.DeletionPolicy", `"Retain`},
			{"SessionTable/TimeToLiveSpecification", `{"AttributeName":"expires","Enabled":true}`},
			{"SessionTable/SSESpecification", `{"SSEEnabled":true}`},
			{"InstanceSecurityGroup/SecurityGroupIngress", `[{"FromPort":8080,` + fromLB + `,"ToPort":8080},{"FromPort":8099,` + fromLB + `,"ToPort":8099}]`},
			{"InstanceRole/Policies", `s3:::example-releases/spillway-linux-amd64"`},
		},
		"network": {
			{"Listener/Protocol", `"TLS"`},
			{"RedirectListener", `null`},
			{"LoadBalancer/LoadBalancerAttributes", `{"Key":"load_balancing.cross_zone.enabled","Value":"true"}`},
			{"TargetGroup/TargetGroupAttributes", `{"Key":"target_health_state.unhealthy.connection_termination.enabled","Value":"false"}`},
			{"Spot2Group/MixedInstancesPolicy.InstancesDistribution.SpotMaxPrice", `"0.05"`},
			{"Spot2Group/MixedInstancesPolicy.LaunchTemplate.Overrides", `[{"InstanceType":"c7g.large"},{"InstanceType":"c6g.large"}]`},
			{"Spot2ScaleOutAlarm/Threshold", `60`},
		},
		"classic": {
			{"LoadBalancer/CrossZone", `true`},
			{"LoadBalancer/ConnectionDrainingPolicy", `{"Enabled":true,"Timeout":90}`},
			{"LoadBalancer/HealthCheck.Target", `"HTTP:8099/healthz"`},
			{"Spot1Group/LoadBalancerNames", `[{"Ref":"LoadBalancer"}]`},
			{"InstanceRole/Policies", `DeregisterInstancesFromLoadBalancer`},
		},
		"intranet": {
			{"LoadBalancer/Scheme", `"internal"`},
			{"LoadBalancerSecurityGroup/SecurityGroupIngress", `[{"CidrIp":"10.0.0.0/8","FromPort":80,"IpProtocol":"tcp","ToPort":80}]`},
			{"TargetGroup/TargetGroupAttributes", `{"Key":"stickiness.enabled","Value":"true"}`},
		},
		"joined": {
			{"LoadBalancer", `null`},
			{"Spot1Group/TargetGroupARNs", `targetgroup/joined/`},
			{"InstanceSecurityGroup/SecurityGroupIngress.0.SourceSecurityGroupId", `"sg-0123456789abcdef0"`},
		},
	} {
		template := render(t, example(t, name))
		for _, want := range wants {
			if got := lookup(t, template, want[0]); !strings.Contains(got, want[1]) || want[1] == "null" && got != "null" {
				t.Errorf("%s: %s is %s, want %s", name, want[0], got, want[1])
			}
		}
	}
}

func TestInstanceRoleChangesOnlyTheStacksResources(t *testing.T) {
	template, err := WebTier(example(t, "shop"))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range template.Resources["InstanceRole"].Properties.(role).Policies[0].PolicyDocument.Statement {
		resources, _ := json.Marshal(s.Resource)
		if len(s.Action) == 0 {
			t.Errorf("a statement for %s has no action", resources)
		}
		for _, action := range s.Action {
			if strings.Contains(string(resources), `*"`) && s.Condition == nil && !strings.Contains(action, ":Describe") {
				t.Errorf("%s is allowed on %s", action, resources)
			}
		}
	}
}

const awkward = "${HOME} ${!x} ${AWS::Region} {{resolve:ssm:/x}} 'é' \"日本\" `id` $(id) \\ \r\nEOF\n"

// boot runs a tier's user data under a scratch root, and returns that root.
func boot(t *testing.T, served, expected string) (root string, err error) {
	if runtime.GOOS != "linux" {
		t.Skip("user data is for Linux")
	} else if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("user data needs curl")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, served) }))
	defer server.Close()
	root, tier := t.TempDir(), example(t, "shop")
	tier.Agent.URL, tier.Agent.SHA256, tier.Agent.FlushCommand = server.URL+"/spillway", fmt.Sprintf("%x", sha256.Sum256([]byte(expected))), awkward
	tier.StartupScript = "#!/bin/sh\necho \"startup $SPILLWAY_SESSION_TABLE\" >>log\nexit\n" + awkward

	var script string
	if err := json.Unmarshal([]byte(lookup(t, render(t, tier), "LaunchTemplate/LaunchTemplateData.UserData.Fn::Base64.Fn::Sub")), &script); err != nil {
		t.Fatal(err)
	}
	script = strings.NewReplacer("${AWS::Region}", "eu-west-1", "${SessionTable}", "sessions", " /etc/", " ./etc/", ">/etc/", ">./etc/", " /usr/", " ./usr/").Replace(script)
	if strings.Contains(script, "${") {
		t.Fatalf("Fn::Sub would replace more of:\n%s", script)
	}
	cmd := exec.Command("sh", "-c", "mkdir -p usr/bin etc/systemd/system; systemctl() { echo \"$*\" >>log; }\n"+script)
	cmd.Dir, cmd.Env = root, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + root}
	if out, err := cmd.CombinedOutput(); err != nil {
		return root, fmt.Errorf("%w: %s", err, out)
	}
	if got := string(read(t, filepath.Join(root, "etc/spillway/startup"))); got != tier.StartupScript {
		t.Errorf("the start-up script became %q", got)
	}
	return root, nil
}

func TestACommandThatWouldStopTheAgentIsRefused(t *testing.T) {
	tier := example(t, "shop")
	tier.Agent.FlushCommand, tier.Agent.StopCommand = `echo "saving`, "systemctl\u00a0stop shop"
	_, err := WebTier(tier)
	for _, want := range []string{"agent.flushCommand: cannot be run", "agent.stopCommand: holds a no-break space"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUserDataStartsTheAgentThenTheScript(t *testing.T) {
	root, err := boot(t, "binary", "binary")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"log":                  "daemon-reload\nenable --now spillway-agent.service\nstartup sessions\n",
		"usr/bin/spillway":     "binary",
		"etc/spillway/app.env": "AWS_REGION=eu-west-1\nSPILLWAY_SESSION_TABLE=sessions\n",
		"etc/systemd/system/spillway-agent.service": systemd.AgentUnit,
	} {
		if got := string(read(t, filepath.Join(root, path))); got != want {
			t.Errorf("%s holds %q, want %q", path, got, want)
		}
	}
	var settings agent.Settings
	if err := yamlfile.Decode("agent.yaml", read(t, filepath.Join(root, "etc/spillway/agent.yaml")), &settings).Err(); err != nil {
		t.Fatal(err)
	}
	settings.Check(func(key, mistake string) { t.Errorf("%s %s", key, mistake) })
	if settings.FlushCommand != awkward || settings.HealthListen != ":8099" || settings.AppHealthURL != "http://127.0.0.1:8080/" {
		t.Errorf("the agent's settings are %+v", settings)
	}
}

func TestUserDataStopsAtAWrongChecksum(t *testing.T) {
	root, err := boot(t, "tampered", "binary")
	if err == nil || !strings.Contains(err.Error(), "FAILED") {
		t.Errorf("got %v, want a failed checksum", err)
	}
	for _, path := range []string{"usr/bin/spillway", "log"} {
		if _, err := os.Stat(filepath.Join(root, path)); err == nil {
			t.Errorf("%s exists", path)
		}
	}
}

func TestTheLargestTierFitsInline(t *testing.T) {
	tier := example(t, "shop")
	for len(tier.Spot) < 10 {
		tier.Spot = append(tier.Spot, tier.Spot[0])
	}
	tier.StartupScript = strings.Repeat("x", 20_000)
	_, err := WebTier(tier)
	var excess int
	if _, scanErr := fmt.Sscanf(fmt.Sprint(err), "startupScript is %d bytes too long", &excess); scanErr != nil {
		t.Fatalf("got %v, want a refusal", err)
	}
	if tier.StartupScript = tier.StartupScript[excess:]; len(tier.StartupScript) < 10_000 {
		t.Errorf("only %d bytes are left for the script", len(tier.StartupScript))
	}
	if size := len(render(t, tier)); size > MaxBytes {
		t.Errorf("the template takes %d bytes", size)
	}
}
