package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// A group is the instance's Auto Scaling group. The zero value is none.
type group struct {
	name      string
	balancers []ref
	hook      hook
}

// A hook is the termination hook that the agent completes. The zero value is none.
type hook struct {
	name    string
	timeout time.Duration
}

func (a *Agent) learnGroup(ctx context.Context) error {
	name, _, err := a.api.membership(ctx, a.id)
	if err != nil {
		return err
	}
	var described types.AutoScalingGroup
	if name != "" && !a.named() {
		described, err = a.api.describe(ctx, name, false)
	}
	a.learn(func(s *site) {
		if name != s.group.name {
			s.group = group{name: name}
		}
		if err == nil {
			s.group.balancers, s.groupKnown = refsOf(described.TargetGroupARNs, described.LoadBalancerNames), true
		}
	})
	return err
}

func (a *Agent) learnHook(ctx context.Context) error {
	g := a.known().group
	out, err := a.api.groups.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &g.name})
	if err == nil {
		g.hook, err = ownHook(out.LifecycleHooks, a.LifecycleHookName)
	} else if g.hook.name == "" {
		g.hook = hook{a.LifecycleHookName, 30 * time.Second} // the shortest that AWS allows
	}
	a.learn(func(s *site) { s.group.hook = g.hook })
	return err
}

// ownHook picks the agent's hook. To complete another's would end the instance under its owner.
func ownHook(hooks []types.LifecycleHook, wanted string) (hook, error) {
	var names []string
	var marked, unclaimed []hook
	for _, h := range hooks {
		if aws.ToString(h.LifecycleTransition) != "autoscaling:EC2_INSTANCE_TERMINATING" {
			continue
		}
		found := hook{aws.ToString(h.LifecycleHookName), time.Duration(max(30, aws.ToInt32(h.HeartbeatTimeout))) * time.Second}
		names = append(names, found.name)
		if found.name == wanted || wanted == "" && strings.Contains(strings.ToLower(found.name), "spillway") {
			marked = append(marked, found)
		} else if wanted == "" && aws.ToString(h.NotificationTargetARN) == "" {
			unclaimed = append(unclaimed, found)
		}
	}
	switch {
	case len(marked) == 1:
		return marked[0], nil
	case len(marked) == 0 && len(unclaimed) == 1:
		return unclaimed[0], nil
	case len(names) == 0 && wanted == "":
		return hook{}, nil
	}
	return hook{}, mistake(fmt.Sprintf("no termination hook will be completed; set --lifecycle-hook-name to one of %q", names))
}

// shortfall returns the instance's weight if the group has yet to replace it, and otherwise 0.
// Capacity Rebalancing launches beyond the desired capacity, which shows here as a surplus.
func shortfall(g types.AutoScalingGroup, id string) int32 {
	var mine, others int32
	for _, i := range g.Instances {
		weight, _ := strconv.ParseInt(cmp.Or(aws.ToString(i.WeightedCapacity), "1"), 10, 32) // AWS allows only 1 to 999
		inService := i.LifecycleState == types.LifecycleStateInService
		switch {
		case strings.EqualFold(aws.ToString(i.HealthStatus), "Unhealthy"):
		case aws.ToString(i.InstanceId) == id && inService:
			mine = int32(weight)
		case aws.ToString(i.InstanceId) != id && (inService || strings.HasPrefix(string(i.LifecycleState), "Pending")):
			others += int32(weight)
		}
	}
	if others >= aws.ToInt32(g.DesiredCapacity) {
		return 0
	}
	return mine
}

// turn is how long an instance waits before it raises the desired capacity. AWS has no call that
// adds to that, so instances that are reclaimed together take turns, once all have read it.
func turn(g types.AutoScalingGroup, id string) time.Duration {
	var ids []string
	for _, i := range g.Instances {
		if i.LifecycleState == types.LifecycleStateInService {
			ids = append(ids, aws.ToString(i.InstanceId))
		}
	}
	if len(ids) < 2 {
		return 0
	}
	slices.Sort(ids)
	return time.Duration(1+slices.Index(ids, id)) * time.Second
}

// membership returns the instance's group and lifecycle state, or "" for both.
func (c *clients) membership(ctx context.Context, id string) (name, lifecycle string, err error) {
	out, err := c.groups.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: []string{id}})
	if err != nil {
		return "", "", err
	}
	for _, i := range out.AutoScalingInstances {
		if aws.ToString(i.InstanceId) == id && !slices.Contains([]string{"Detaching", "Detached"}, aws.ToString(i.LifecycleState)) {
			return aws.ToString(i.AutoScalingGroupName), aws.ToString(i.LifecycleState), nil
		}
	}
	return "", "", nil
}

func (c *clients) describe(ctx context.Context, name string, instances bool) (types.AutoScalingGroup, error) {
	out, err := c.groups.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}, IncludeInstances: &instances})
	if err != nil || len(out.AutoScalingGroups) == 0 {
		return types.AutoScalingGroup{}, err
	}
	return out.AutoScalingGroups[0], nil
}

func (c *clients) resize(ctx context.Context, name string, desired int32) error {
	_, err := c.groups.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &name, DesiredCapacity: &desired})
	return err
}

func (c *clients) detach(ctx context.Context, name, id string, decrement bool) error {
	_, err := c.groups.DetachInstances(ctx, &autoscaling.DetachInstancesInput{AutoScalingGroupName: &name, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: &decrement})
	return err
}

func (c *clients) attach(ctx context.Context, name string, ids ...string) error {
	_, err := c.groups.AttachInstances(ctx, &autoscaling.AttachInstancesInput{AutoScalingGroupName: &name, InstanceIds: ids})
	return err
}

func (c *clients) heartbeat(ctx context.Context, g group, id string) error {
	_, err := c.groups.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &g.name, LifecycleHookName: &g.hook.name, InstanceId: &id,
	})
	return err
}

// complete says CONTINUE, since ABANDON would skip the hooks of others.
func (c *clients) complete(ctx context.Context, g group, id string) error {
	_, err := c.groups.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &g.name, LifecycleHookName: &g.hook.name, InstanceId: &id, LifecycleActionResult: aws.String("CONTINUE"),
	})
	return err
}
