package controller

import (
	"slices"
	"time"
)

type tier struct {
	Tier
	status TierStatus // under the controller's lock
}

func adoptTiers(plan *Plan, old []*tier) []*tier {
	tiers := make([]*tier, len(plan.Tiers))
	for i, t := range plan.Tiers {
		tiers[i] = &tier{t, TierStatus{Name: t.Name}}
		if j := slices.IndexFunc(old, func(o *tier) bool { return o.Name == t.Name }); j >= 0 {
			tiers[i].status = old[j].status
		}
	}
	return tiers
}

func (r *run) tend(t *tier) {
	every(r.ctx, t.Interval, func() {
		status, err := t.Step(r.ctx, r.mayWrite)
		if r.ctx.Err() != nil {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		status.Name, status.Time = t.Name, time.Now()
		if err != nil {
			status = t.status
			status.Problems = []Problem{{Kind: ProblemTier, Message: err.Error()}}
		}
		if status.Backfill != t.status.Backfill {
			message := "backfill"
			if r.DryRun {
				message = "would backfill"
			}
			r.Log.Info(message, "tier", t.Name, "from", t.status.Backfill, "to", status.Backfill, "reason", status.Reason)
		}
		status.Problems = r.track(t.status.Problems, slices.Clone(status.Problems), "tier", t.Name)
		t.status = status
		if err == nil {
			for _, observe := range r.TierObservers {
				observe(status)
			}
		}
	})
}
