// Package faketier simulates a whole web tier under load: the groups and policies
// that `spillway stack` would create, their CPU in CloudWatch, and the agent's detach.
package faketier

import (
	"context"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
)

// Delays are how long things take.
type Delays struct {
	Notice   time.Duration // from an interruption notice to the instance's end
	Detach   time.Duration // from the notice until the agent has left the group and the load balancer
	Reaction time.Duration // from a gap in a group to its launch
	Retry    time.Duration // between failed launches
	Boot     time.Duration // from a launch to the first request
}

// Usual are the delays that the tests and the benchmark assume. Only Notice is promised by AWS.
var Usual = Delays{Notice: 2 * time.Minute, Detach: 2 * time.Second, Reaction: 5 * time.Second, Retry: time.Minute, Boot: 90 * time.Second}

// SpotPrice is what each pool starts at, in dollars an instance-hour.
const SpotPrice = 0.035

// A Cloud is the services that tiers are made of.
type Cloud struct {
	Scaling    *fakeasg.Service
	Balancing  *fakeelb.Service
	CloudWatch *fakecloudwatch.CloudWatch
}

// NewCloud adds the services to aws.
func NewCloud(aws *sandbox.AWS) Cloud {
	return Cloud{fakeasg.New(aws), fakeelb.New(aws), fakecloudwatch.New(aws)}
}

// A Tier is the groups of one tier. Each Spot group has a pool of its own.
type Tier struct {
	Balancer *fakeelb.Balancer
	OnDemand *fakeasg.Group
	Spot     []*fakeasg.Group
	Pools    []*fakeasg.Pool

	mu  sync.Mutex
	cpu map[minute]average
}

type minute struct {
	group *fakeasg.Group
	start int64
}

type average struct{ sum, samples float64 }

// Add creates a tier with its On-Demand floor, and this many instances in each Spot group.
func (c Cloud) Add(spec *config.WebTier, delays Delays, spot int) *Tier {
	t := &Tier{cpu: map[minute]average{}}
	t.Balancer = c.Balancing.Add(fakeelb.Spec{Name: spec.Name, Classic: spec.LoadBalancer.Type == config.Classic, Delay: spec.LoadBalancer.Draining})
	add := func(g config.Group, s config.Scaling, base fakeasg.Spec) (group *fakeasg.Group) {
		base.Name, base.Max, base.Balancers = g.GroupName, g.Max, []*fakeelb.Balancer{t.Balancer}
		base.Boot, base.Reaction, base.Retry = delays.Boot, delays.Reaction, delays.Retry
		base.OnNotice = func(id string) { time.AfterFunc(delays.Detach, func() { group.Detach(id) }) }
		base.Policies = fakeasg.Policies{
			Out:    fakeasg.Step{CPU: s.OutCPU, Minutes: int(s.OutAfter.Minutes()), Percent: s.OutPercent},
			In:     fakeasg.Step{CPU: s.InCPU, Minutes: int(s.InAfter.Minutes()), Percent: s.InPercent},
			Warmup: spec.App.Warmup,
		}
		group = c.Scaling.Add(base)
		c.CloudWatch.Set(metrics.Query{Namespace: "AWS/EC2", Name: "CPUUtilization", Dimensions: []metrics.Dimension{{Name: "AutoScalingGroupName", Value: g.GroupName}}},
			func(start time.Time) (float64, bool) { return t.point(group, start) })
		return group
	}
	t.OnDemand = add(spec.OnDemand.Group, config.Scaling(spec.OnDemand.Scaling), fakeasg.Spec{Min: spec.OnDemand.Min, Desired: spec.OnDemand.Min})
	for _, s := range spec.Spot {
		pool := c.Scaling.AddPool(SpotPrice, delays.Notice)
		t.Pools = append(t.Pools, pool)
		t.Spot = append(t.Spot, add(s.Group, s.Scaling, fakeasg.Spec{Min: s.Min, Desired: spot, Pool: pool, MaxPrice: s.MaxPrice}))
	}
	return t
}

// metricLag is the time from the end of a minute until CloudWatch and its alarms have the point.
const metricLag = time.Minute

func (t *Tier) point(g *fakeasg.Group, start time.Time) (cpu float64, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.cpu[minute{g, start.Unix()}]
	return a.sum / max(1, a.samples), a.samples > 0 && time.Since(start) >= time.Minute+metricLag
}

// Census sums the Spot groups, and gives the On-Demand group beside them.
func (t *Tier) Census() (spot, onDemand fakeasg.Census) {
	for _, g := range t.Spot {
		c := g.Census()
		spot.Desired, spot.Serving, spot.Billed = spot.Desired+c.Desired, spot.Serving+c.Serving, spot.Billed+c.Billed
		if c.LastFailure.After(spot.LastFailure) {
			spot.LastFailure = c.LastFailure
		}
	}
	return spot, t.OnDemand.Census()
}

// Serve spreads a load over the serving instances each second, until ctx ends. A load of 1 keeps one instance fully busy.
func (t *Tier) Serve(ctx context.Context, load func() float64) {
	groups, observed := append([]*fakeasg.Group{t.OnDemand}, t.Spot...), time.Time{}
	for tick := time.Tick(time.Second); ; {
		spot, onDemand := t.Census()
		cpu, start := 100*min(1, load()/float64(max(1, spot.Serving+onDemand.Serving))), time.Now().Truncate(time.Minute)
		for _, g := range groups {
			if g.Census().Serving > 0 {
				t.mu.Lock()
				a := t.cpu[minute{g, start.Unix()}]
				t.cpu[minute{g, start.Unix()}] = average{a.sum + cpu, a.samples + 1}
				t.mu.Unlock()
			}
			if average, ok := t.point(g, start.Add(-time.Minute-metricLag)); ok && start.After(observed) {
				g.Observe(average)
			}
		}
		observed = start
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
