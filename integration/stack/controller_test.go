package stack_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox"
)

// everything has each kind of grant, and a name that both IAM and CloudFormation must take literally.
const everything = `
brokerConfig:
  msgVpnName: prod
  activeMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:1", username: monitor, passwordFrom: {secretsManager: broker}}
ecsServiceConfig:
- ecsCluster: prod
  ecsService: orders-spot
  fallbackService: orders
  queues: [solace: {queueName: orders}, sqs: {queueUrl: "http://127.0.0.1:1/123456789012/orders"}]
  scalerBehaviorConfig: {minReplicaCount: 1, maxReplicaCount: 9, maxMessageWait: 30s}
webTiers:
- {name: old, onDemand: {groupName: "web ${x}*"}, spot: [{groupName: web-spot}]}
- {name: far, roleArn: "arn:aws:iam::210987654321:role/spillway", onDemand: {groupName: web}, spot: [{groupName: web-spot}]}
`

func controllerTemplate(t *testing.T, file string, flags ...string) string {
	name := filepath.Join(t.TempDir(), "spillway.yaml")
	if err := os.WriteFile(name, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return stack(t, append(flags, "--controller", "--config-file="+name)...)
}

func TestControllerPassesLint(t *testing.T) {
	lint(t, map[string]string{
		"ssm":  controllerTemplate(t, everything, "--stored-at=ssm:/spillway/config"),
		"wide": controllerTemplate(t, everything, "--stored-at=s3://bucket/spillway.yaml", "--wide"),
	})
}

func (m moto) callJSON(service, target, payload string) string {
	m.Helper()
	return m.post(service, payload, http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {target}})
}

func (m moto) create(name, template string, parameters ...string) {
	m.Helper()
	m.call("cloudformation", "CreateStack", append(parameters, "StackName", name, "TemplateBody", template, "Capabilities.member.1", "CAPABILITY_IAM")...)
	if status := m.field("StackStatus", m.call("cloudformation", "DescribeStacks", "StackName", name)); status != "CREATE_COMPLETE" {
		m.Fatalf("the stack %s is %s", name, status)
	}
}

// No container engine is needed: the test runs the task's own command and health check.
func TestTheControllersTaskTakesOverATiersBackfill(t *testing.T) {
	m := moto{t, programs.Moto(t)}
	ids := m.account()
	example, err := os.ReadFile("../../examples/web-tier.yaml")
	if err != nil {
		t.Fatal(err)
	}
	file := string(example) + "  backfill: {interval: 1s, steadyFor: 1s, stepInterval: 1s}\n"
	stored, _ := json.Marshal(map[string]string{"Name": "/spillway/config", "Type": "String", "Value": file})
	m.callJSON("ssm", "AmazonSSM.PutParameter", string(stored))
	m.create("shop", ids.Replace(templates(t)["shop"]))
	template := controllerTemplate(t, file, "--stored-at=ssm:/spillway/config")
	m.create("spillway", template,
		"Parameters.member.1.ParameterKey", "Image", "Parameters.member.1.ParameterValue", "spillway",
		"Parameters.member.2.ParameterKey", "VpcId", "Parameters.member.2.ParameterValue", ids.Replace("vpc-0123456789abcdef0"),
		"Parameters.member.3.ParameterKey", "Subnets", "Parameters.member.3.ParameterValue", ids.Replace("subnet-0123456789abcdef0,subnet-0123456789abcdef1"))

	// What an earlier leader left behind: two instances of backfill.
	m.call("autoscaling", "CreateOrUpdateTags", "Tags.member.1.ResourceId", "shop-on-demand", "Tags.member.1.ResourceType", "auto-scaling-group",
		"Tags.member.1.Key", "spillway:backfill", "Tags.member.1.Value", "v1 floor=2 min=4 was=2", "Tags.member.1.PropagateAtLaunch", "false")
	m.call("autoscaling", "UpdateAutoScalingGroup", "AutoScalingGroupName", "shop-on-demand", "MinSize", "4", "DesiredCapacity", "4")

	const api = "AmazonEC2ContainerServiceV20141113."
	arn := regexp.MustCompile(`arn:[^"]*`).FindString(m.callJSON("ecs", api+"ListTaskDefinitions", "{}"))
	var task struct {
		TaskDefinition struct {
			ContainerDefinitions []struct {
				Command     []string
				HealthCheck struct{ Command []string }
			}
		}
	}
	if err := json.Unmarshal([]byte(m.callJSON("ecs", api+"DescribeTaskDefinition", `{"taskDefinition": "`+arn+`"}`)), &task); err != nil {
		t.Fatal(err)
	}
	container, binary, port := task.TaskDefinition.ContainerDefinitions[0], programs.Spillway(t), programs.FreePort(t)
	onLoopback := strings.NewReplacer("=:8080", "=127.0.0.1:"+port, ":8080", ":"+port)
	command := func(args []string) *exec.Cmd {
		cmd := exec.Command(binary, strings.Fields(onLoopback.Replace(strings.Join(args, " ")))...)
		cmd.Dir, cmd.Env = t.TempDir(), sandbox.Environ(m.url)
		return cmd
	}
	process := programs.Start(t, command(container.Command))
	programs.AwaitPort(t, port)
	if out, err := command(container.HealthCheck.Command[2:]).CombinedOutput(); err != nil {
		t.Errorf("the health check: %v: %s", err, out)
	}
	programs.Await(t, "a hand-back that leaves no trace", func() bool {
		group := m.call("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", "shop-on-demand")
		return m.field("MinSize", group) == "2" && m.field("DesiredCapacity", group) == "2" && !strings.Contains(group, "spillway:backfill")
	})
	if status, log := process.Stop(), process.Output(); status != 0 || strings.Contains(log, `"level":"WARN"`) || strings.Contains(log, `"level":"ERROR"`) {
		t.Errorf("exit status %d, or a problem in the log", status)
	}
}
