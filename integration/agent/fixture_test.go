package agent_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/google/go-cmp/cmp"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
)

// mockAddress is the private address of the metadata mock's instance.
const mockAddress = "172.16.34.43"

// A host is one of two instances of a group in moto, behind a Classic load balancer and a target group.
type host struct {
	*testing.T
	binary, moto string
	classic      *elb.Client
	v2           *elbv2.Client
	groups       *autoscaling.Client

	name, vpc, targetGroup string
	id, other              string
	dir, port              string
	mock, agent            *harness.Process
}

// must is for calls to moto that only set the scene or look at it.
func must[T any](out T, err error) T {
	if err != nil {
		panic(err)
	}
	return out
}

func newHost(t *testing.T, binary, moto string) *host {
	config, ctx := sandbox.Config(moto), t.Context()
	h := &host{
		T: t, binary: binary, moto: moto, name: filepath.Base(t.Name()), dir: t.TempDir(), port: programs.FreePort(t),
		classic: elb.NewFromConfig(config), v2: elbv2.NewFromConfig(config), groups: autoscaling.NewFromConfig(config),
	}
	zones := []string{sandbox.Region + "a"}
	must(h.classic.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: &h.name, AvailabilityZones: zones,
		Listeners: []elbtypes.Listener{{Protocol: new("HTTP"), LoadBalancerPort: 80, InstancePort: new(int32(80))}},
	}))
	must(h.classic.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerName:       &h.name,
		LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: true, Timeout: new(int32(300))}},
	}))
	h.vpc = *must(h.classic.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{h.name}})).LoadBalancerDescriptions[0].VPCId
	h.targetGroup = h.addTargetGroup(elbv2types.TargetTypeEnumInstance)
	must(h.groups.CreateLaunchConfiguration(ctx, &autoscaling.CreateLaunchConfigurationInput{
		LaunchConfigurationName: &h.name, ImageId: new("ami-12c6146b"), InstanceType: new("t3.small"),
	}))
	must(h.groups.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &h.name, LaunchConfigurationName: &h.name, AvailabilityZones: zones,
		MinSize: new(int32(2)), MaxSize: new(int32(4)), LoadBalancerNames: []string{h.name}, TargetGroupARNs: []string{h.targetGroup},
	}))
	members := h.members()
	h.id, h.other = members[0], members[1]
	return h
}

// byHand is for a drain that does not detach, since moto never deregisters what a group has registered
// with a Classic load balancer. It registers the instance directly, and returns flags that name both balancers.
func (h *host) byHand(flags ...string) []string {
	must(h.groups.DetachLoadBalancers(h.Context(), &autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: &h.name, LoadBalancerNames: []string{h.name}}))
	must(h.classic.RegisterInstancesWithLoadBalancer(h.Context(), &elb.RegisterInstancesWithLoadBalancerInput{
		LoadBalancerName: &h.name, Instances: []elbtypes.Instance{{InstanceId: &h.id}, {InstanceId: &h.other}},
	}))
	return append(flags, "--load-balancer-name="+h.name, "--target-group-arn="+h.targetGroup)
}

func (h *host) addTargetGroup(kind elbv2types.TargetTypeEnum) (arn string) {
	return *must(h.v2.CreateTargetGroup(h.Context(), &elbv2.CreateTargetGroupInput{
		Name: new(h.name + "-" + string(kind)), TargetType: kind, VpcId: &h.vpc, Protocol: elbv2types.ProtocolEnumHttp, Port: new(int32(80)),
	})).TargetGroups[0].TargetGroupArn
}

func (h *host) members() (ids []string) {
	out := must(h.groups.DescribeAutoScalingGroups(h.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{h.name}}))
	for _, i := range out.AutoScalingGroups[0].Instances {
		ids = append(ids, *i.InstanceId)
	}
	return ids
}

func (h *host) targets(arn string) (ids []string) {
	for _, d := range must(h.v2.DescribeTargetHealth(h.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})).TargetHealthDescriptions {
		if d.TargetHealth.Reason != elbv2types.TargetHealthReasonEnumNotRegistered {
			ids = append(ids, *d.Target.Id)
		}
	}
	return ids
}

// A place is where an instance is listed.
type place struct{ Group, Classic, TargetGroup bool }

var everywhere = place{true, true, true}

func (h *host) place(id string) place {
	classic := must(h.classic.DescribeLoadBalancers(h.Context(), &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{h.name}})).LoadBalancerDescriptions[0]
	return place{
		Group:       slices.Contains(h.members(), id),
		Classic:     slices.ContainsFunc(classic.Instances, func(i elbtypes.Instance) bool { return aws.ToString(i.InstanceId) == id }),
		TargetGroup: slices.Contains(h.targets(h.targetGroup), id),
	}
}

// metadata starts AWS's mock with tokens required, in place of any earlier one, whose tokens it does not know.
// Only a flag that shortens one of the delays makes it give a signal.
func (h *host) metadata(args ...string) {
	if h.mock != nil {
		h.mock.Stop()
	}
	file := filepath.Join(h.dir, "mock.json")
	if err := os.WriteFile(file, fmt.Appendf(nil, `{"metadata": {"values": {"instance-id": %q, "mac-vpc-id": %q}}}`, h.id, h.vpc), 0o600); err != nil {
		h.Fatal(err)
	}
	h.mock = programs.Start(h, exec.Command(programs.Find(h, "ec2-metadata-mock"), append([]string{
		"--hostname=127.0.0.1", "--port=" + h.port, "--imdsv2", "--config-file=" + file,
		"--mock-delay-sec=9999", "--rebalance-delay-sec=9999", "--asg-termination-delay-sec=9999",
	}, args...)...))
	programs.AwaitPort(h, h.port)
}

// command is the agent, with commands that leave a trace. The region comes from the mock.
func (h *host) command(flags ...string) *exec.Cmd {
	cmd := harness.Agent(h.binary, h.moto, "http://127.0.0.1:"+h.port, append([]string{
		`--flush-command=echo "flush $SPILLWAY_PHASE $SPILLWAY_CAUSE" >>trace`,
		"--stop-command=echo stop >>trace", "--start-command=echo start >>trace", "--rebalance-command=echo rebalance >>trace",
		"--late-request-window=1", "--state-file=state.json",
	}, flags...)...)
	cmd.Dir, cmd.Env = h.dir, append(cmd.Env, "AWS_REGION=")
	return cmd
}

// start returns once the agent has looked around a quiet instance, and has changed nothing.
func (h *host) start(cmd *exec.Cmd) {
	h.Helper()
	h.metadata()
	h.agent = programs.Start(h, cmd)
	h.await("ready to drain")
	equal(h, "the instance before any signal", h.place(h.id), everywhere)
	if strings.Contains(h.agent.Output(), "WARN") {
		h.Error("the agent warned of a sound setup")
	}
}

func (h *host) await(message string) {
	h.Helper()
	programs.Await(h, message, func() bool { return strings.Contains(h.agent.Output(), message) })
}

func (h *host) wantTrace(lines ...string) {
	h.Helper()
	data, _ := os.ReadFile(filepath.Join(h.dir, "trace")) // absent until a command runs
	equal(h, "commands", strings.TrimSpace(string(data)), strings.Join(lines, "\n"))
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
