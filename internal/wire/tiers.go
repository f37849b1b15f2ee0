package wire

import (
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/target/asg"
	"github.com/spillway/spillway/internal/target/fallback"
)

func (w *build) tiers() error {
	for i := range w.config.WebTiers {
		spec := &w.config.WebTiers[i]
		tier, err := asg.New(w.Accounts, spec, w.config.AWS)
		if err != nil {
			return fmt.Errorf("tier %s: %w", spec.Name, err)
		}
		w.Tiers = append(w.Tiers, controller.Tier{Name: spec.Name, Interval: spec.Backfill.Interval, Step: tier.Step})
		w.Probes = append(w.Probes, Probe{What: "tier " + spec.Name, Try: tier.Check})
	}
	return nil
}

// target is what a service's count is set on. A service with a twin is also a tier, under its own ID.
func (w *build) target(s *config.Service, interval time.Duration) (controller.Target, error) {
	spot, err := w.ecsService(s, s.Service, interval)
	if err != nil || s.Fallback == "" {
		return spot, err
	}
	twin, err := w.ecsService(s, s.Fallback, interval)
	if err != nil {
		return nil, err
	}
	pair := fallback.New(spot, twin, config.DefaultBackfill().Rule())
	w.Tiers = append(w.Tiers, controller.Tier{Name: s.ID, Interval: fallback.Interval, Step: pair.Step})
	w.Probes = append(w.Probes, Probe{What: "fallbackService " + s.Cluster + "/" + s.Fallback, Try: pair.Check})
	return pair, nil
}
