package asg

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/spillway/spillway/internal/backfill"
)

// A group is an Auto Scaling group's capacity, with each instance counted by its weight.
type group struct {
	name, unit        string
	min, max, desired int
	ready, starting   int
	idle              bool // it has instances that report CPU and take no requests
	stalled           bool // instances have been starting for too long, and no longer count as on their way
	failure           string
	suspended         []types.SuspendedProcess
	tag               string
}

func (g *group) gap() int { return max(0, g.desired-g.ready-g.starting) }

// suspension describes the first of the processes that is suspended.
func (g *group) suspension(processes ...string) string {
	for _, p := range g.suspended {
		if name := aws.ToString(p.ProcessName); slices.Contains(processes, name) {
			return fmt.Sprintf("the %s process of group %s is suspended (%s); resume it", name, g.name, aws.ToString(p.SuspensionReason))
		}
	}
	return ""
}

// A watch is what one reading of a group cannot show: a load balancer calls an
// instance unhealthy both while it boots and after it has failed.
type watch struct {
	ready   map[string]bool // instances that have been ready, and whether they were at the last reading
	waiting time.Time       // since when instances have been starting with none becoming ready
}

// leastStartLimit stands in for a health check grace period that is too short to boot in, such as the API's default of 0.
const leastStartLimit = 5 * time.Minute

// survey counts a group's instances. With no health, they stay as they were last seen.
func survey(d *types.AutoScalingGroup, h health, before watch, now time.Time) (group, watch) {
	g := group{
		name: aws.ToString(d.AutoScalingGroupName), unit: cmp.Or(aws.ToString(d.DesiredCapacityType), "units"), suspended: d.SuspendedProcesses,
		min: int(aws.ToInt32(d.MinSize)), max: int(aws.ToInt32(d.MaxSize)), desired: int(aws.ToInt32(d.DesiredCapacity)),
	}
	for _, tag := range d.Tags {
		if aws.ToString(tag.Key) == Tag {
			g.tag = aws.ToString(tag.Value)
		}
	}
	after, balancers := watch{ready: map[string]bool{}, waiting: before.waiting}, balancersOf(d)
	for _, i := range d.Instances {
		id := aws.ToString(i.InstanceId)
		weight, _ := strconv.Atoi(cmp.Or(aws.ToString(i.WeightedCapacity), "1")) // AWS allows only 1 to 999
		ready, hasBeen := before.ready[id]
		leaving := false
		if h != nil {
			ready, leaving = h.of(id, balancers)
		}
		inService := i.LifecycleState == types.LifecycleStateInService
		leaving = leaving || strings.EqualFold(aws.ToString(i.HealthStatus), "Unhealthy") || !inService && !strings.HasPrefix(string(i.LifecycleState), "Pending")
		switch ready = ready && inService && !leaving; {
		case ready:
			if g.ready, after.ready[id] = g.ready+weight, true; !hasBeen {
				after.waiting = time.Time{}
			}
		case hasBeen:
			after.ready[id] = false
		case !leaving:
			g.starting += weight
		}
		g.idle = g.idle || !ready
	}

	switch limit := max(leastStartLimit, time.Duration(aws.ToInt32(d.HealthCheckGracePeriod))*time.Second); {
	case h == nil, g.ready >= g.desired, g.starting == 0 && !g.idle: // an instance that is being replaced keeps the clock running
		after.waiting = time.Time{}
	case g.starting == 0:
	case after.waiting.IsZero():
		after.waiting = now
	case now.Sub(after.waiting) > limit:
		g.stalled, g.starting, g.failure = true, 0, backfill.NeverHealthy
	}
	return g, after
}

// A balancer is a target group's ARN or a Classic load balancer's name.
type balancer string

func (b balancer) classic() bool { return !strings.HasPrefix(string(b), "arn:") }

func balancersOf(d *types.AutoScalingGroup) []balancer {
	var all []balancer
	for _, name := range slices.Concat(d.TargetGroupARNs, d.LoadBalancerNames) {
		all = append(all, balancer(name))
	}
	return all
}

// A standing is what a balancer makes of an instance. A greater one is worse.
type standing int

const (
	healthy standing = iota + 1
	unproven
	draining
)

// health is the standing of each instance with each balancer.
type health map[balancer]map[string]standing

func (h health) of(id string, balancers []balancer) (ready, leaving bool) {
	worst := healthy
	for _, b := range balancers {
		worst = max(worst, cmp.Or(h[b][id], unproven))
	}
	return worst == healthy, worst == draining
}

// launchBatch is how close in time the launches of one attempt are.
const launchBatch = 10 * time.Second

// lastFailure is the message of a failed launch in a group's newest attempt.
func lastFailure(activities []types.Activity, since time.Time) string {
	var newest, failed time.Time
	var message string
	for _, a := range activities {
		start := aws.ToTime(a.StartTime)
		if start.Before(since) || !strings.HasPrefix(aws.ToString(a.Description), "Launching") {
			continue
		}
		if start.After(newest) {
			newest = start
		}
		if (a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled) && start.After(failed) {
			failed, message = start, cmp.Or(aws.ToString(a.StatusMessage), "a launch failed")
		}
	}
	if newest.Sub(failed) > launchBatch {
		return ""
	}
	return message
}
