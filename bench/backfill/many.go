package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/faketier"
)

// loseAll takes Spot from tiers that share one request budget, and says how long the last waits for its cover.
func loseAll(t *testing.T, count int) string {
	file, c := configure(t, count, 40)
	aws := sandbox.NewAWS()
	services := faketier.NewCloud(aws)
	var tiers []*faketier.Tier
	for i := range c.WebTiers {
		tiers = append(tiers, services.Add(&c.WebTiers[i], faketier.Usual, 10))
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
	defer stop()
	running.Go(func() { control(ctx, t, aws, file) })
	time.Sleep(time.Minute)
	for _, tier := range tiers {
		tier.Pools[0].SetCapacity(0)
	}
	failed := time.Now().Add(faketier.Usual.Detach + faketier.Usual.Reaction)
	for i, tier := range tiers {
		for tier.OnDemand.Census().Min == c.WebTiers[i].OnDemand.Min {
			if time.Sleep(time.Second / 10); ctx.Err() != nil {
				return "never"
			}
		}
	}
	return span(failed, time.Now())
}
