package fakeasg

import "time"

// Policies are a group's two step scaling policies on average CPU, with their alarms.
type Policies struct {
	Out, In Step
	// Warmup is how long a new instance counts as on its way.
	Warmup time.Duration
}

// A Step changes a group by a percentage, and at least one instance, each
// minute that CPU has been past a threshold for a number of minutes.
type Step struct {
	CPU              float64
	Minutes, Percent int
}

func (s Step) of(capacity int) int { return max(1, capacity*s.Percent/100) }

// Observe gives the alarms one minute's average CPU. An empty group has none, so they do nothing.
func (g *Group) Observe(cpu float64) {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	p, warming := g.spec.Policies, 0
	for _, i := range g.live() {
		if time.Since(i.launched) < p.Warmup {
			warming++
		}
	}
	if g.high++; cpu < p.Out.CPU {
		g.high = 0
	}
	if g.low++; cpu > p.In.CPU {
		g.low = 0
	}
	switch desired := g.spec.Desired; {
	case p.Out.Minutes > 0 && g.high >= p.Out.Minutes:
		// Instances that are warming up count towards the step.
		warm := desired - warming
		g.spec.Desired = min(g.spec.Max, max(desired, warm+p.Out.of(warm)))
		if g.spec.Desired == desired {
			return
		}
	case p.In.Minutes > 0 && g.low >= p.In.Minutes && warming == 0 && desired > g.spec.Min:
		g.spec.Desired = max(g.spec.Min, desired-p.In.of(desired))
	default:
		return
	}
	g.reconcile()
}
