package asg

import (
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/controller"
)

// A follower sizes the Spot groups during a shortage. It does so through their desired capacity, which
// keeps what is wanted across a restart, and has Spot launch the right amount when it is back.
type follower struct {
	demand  backfill.Demand
	history []census // a CPU average arrives minutes after the instances that it is of
	read    time.Time
	problem *controller.Problem // of the last attempt
}

type census struct {
	time  time.Time
	ready []int // by group
	idle  bool
}

const (
	cpuMaxAge = 7 * time.Minute // basic monitoring reports every five
	saturated = 95
)

func (t *Tier) follow(ctx context.Context, v *view, shortage bool, own int, mayWrite func() bool) {
	f := &t.load
	f.remember(v)
	if !shortage {
		f.demand, f.problem = backfill.Demand{}, nil
		return
	}
	if v.time.Sub(f.read) >= t.metricsInterval {
		f.read, f.problem = v.time, t.resizeSpot(ctx, v, own, mayWrite)
	}
	if f.problem != nil {
		v.problems = append(v.problems, *f.problem)
	}
}

func (t *Tier) resizeSpot(ctx context.Context, v *view, own int, mayWrite func() bool) *controller.Problem {
	f := &t.load
	points, err := t.api.cpu(ctx, t.names)
	load, known := loadOf(points, f.history)
	if err != nil {
		f.demand = backfill.Demand{}
		return &controller.Problem{Kind: controller.ProblemSource, Message: err.Error() + "; backfill does not follow the load"}
	} else if !known || v.blind {
		f.demand = backfill.Demand{}
		return nil
	}
	before := 0
	for _, g := range v.spot {
		before += g.desired
	}
	load.Own = own
	var wanted int
	f.demand, wanted = f.demand.Follow(before, load, t.settings.TargetCPU)
	for i, desired := range spread(v.spot, wanted-before) {
		if desired != v.spot[i].desired {
			if err := t.api.setDesired(ctx, v.spot[i].name, desired, mayWrite); err != nil {
				return &controller.Problem{Kind: controller.ProblemChange, Message: err.Error()}
			}
		}
	}
	return nil
}

func (f *follower) remember(v *view) {
	now := census{time: v.time}
	for _, g := range v.groups() {
		now.ready, now.idle = append(now.ready, g.ready), now.idle || g.idle
	}
	for len(f.history) > 0 && v.time.Sub(f.history[0].time) > cpuMaxAge+2*time.Minute {
		f.history = f.history[1:]
	}
	f.history = append(f.history, now)
}

// loadOf multiplies each group's average by the fewest instances that were ready in its minute.
// A sum would count the CPU that booting takes as load, and so feed on its own launches.
func loadOf(points []metrics.Point, history []census) (load backfill.Load, known bool) {
	for _, p := range points {
		if p.Err == nil && p.Time.After(load.Time) {
			load.Time = p.Time
		}
	}
	if load.Time.Before(history[0].time) {
		return load, false
	}
	for i, p := range points {
		if p.Err != nil || p.Time.Before(history[0].time) {
			p = metrics.Point{Time: load.Time, Value: -1}
		}
		// From the last census before the point's minute to the first after the newest minute.
		from := slices.IndexFunc(history, func(c census) bool { return c.time.After(p.Time) })
		if from < 0 {
			return load, false
		}
		fewest, latest := history[from-1].ready[i], 0
		for _, c := range history[from-1:] {
			fewest, latest = min(fewest, c.ready[i]), c.ready[i]
			if c.time.After(load.Time) {
				load.AtLeast = load.AtLeast || c.idle
			}
			if c.time.Sub(load.Time) >= time.Minute {
				break
			}
		}
		load.CPU += max(0, p.Value) * float64(fewest)
		load.AtLeast = load.AtLeast || latest > 0 && (p.Value < 0 || p.Value >= saturated || fewest != latest)
	}
	return load, true
}

// spread returns the groups' desired capacities after a change in their sum. More goes first to
// groups that can launch. Less comes only out of gaps, so that no Spot instance is ended.
func spread(groups []group, change int) []int {
	desired := make([]int, len(groups))
	for i, g := range groups {
		desired[i] = g.desired
	}
	for _, short := range []bool{false, true} {
		for i, g := range groups {
			if g.gap() > 0 != short || g.suspension("AlarmNotification") != "" { // its owner has turned scaling off
				continue
			}
			// A group at zero would have no shortage to follow the load in.
			least := min(g.desired, max(g.min, 1, g.desired-g.gap()))
			desired[i] = max(least, min(g.max, g.desired+change))
			change -= desired[i] - g.desired
		}
	}
	return desired
}
