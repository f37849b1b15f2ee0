package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/faketier"
	"github.com/spillway/spillway/internal/wire"
)

type setup string

const (
	allOnDemand  setup = "all On-Demand"
	nativeOnly   setup = "native policies alone"
	withBackfill setup = "Spillway"
)

// Every setting that matters is the default.
const tierEntry = `
- name: shop%d
  vpcId: vpc-0123456789abcdef0
  subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  loadBalancer: {plainHttp: true}
  agent: {url: "s3://releases/spillway", sha256: "%064d"}
  onDemand: {instanceTypes: [m7i.large], min: 2, max: %d}
  spot: [{instanceTypes: [m7i.large], min: 2, max: %d}]
`

func configure(t *testing.T, tiers, spotMax int) ([]byte, *config.Config) {
	file := []byte("webTiers:")
	for i := range tiers {
		file = fmt.Appendf(file, tierEntry, i, 0, spotMax+2, spotMax)
	}
	c, err := config.Parse("tier", file)
	if err != nil {
		t.Fatal(err)
	}
	return file, c
}

type result struct {
	short, cost float64
	// shortInNotice is the part of short that comes within a notice, while replacements boot.
	shortInNotice float64
	outages       []timeline
}

// A timeline is the first time of each event of one outage.
type timeline struct {
	serving, lost                                      int
	noticed, deregistered, failed, requested, replaced time.Time
	steady, handedBack                                 time.Time
}

func play(t *testing.T, d day, s setup) (r result) {
	file, c := configure(t, 1, int(2*d.peak))
	aws, spec, start := sandbox.NewAWS(), &c.WebTiers[0], time.Now()
	tier := faketier.NewCloud(aws).Add(spec, faketier.Usual, max(2, int(math.Ceil(d.load(0)/0.6))-2))
	load := func() float64 { return d.load(time.Since(start)) }

	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	loops.Go(func() { tier.Serve(ctx, load) })
	if s == withBackfill {
		loops.Go(func() { control(ctx, t, aws, file) })
	}

	// All On-Demand is the same groups and policies, at the other price and with no outage.
	spotPrice, outages := faketier.SpotPrice, d.outages
	if s == allOnDemand {
		spotPrice, outages = onDemandPrice, nil
	}
	time.Sleep(time.Second / 2) // between the events, which come on whole seconds
	for second := time.Duration(0); second < length; second += time.Second {
		spot, onDemand := tier.Census()
		short := max(0, load()-float64(spot.Serving+onDemand.Serving))
		if r.short += short; len(r.outages) > 0 && time.Since(r.outages[len(r.outages)-1].noticed) <= faketier.Usual.Notice {
			r.shortInNotice += short
		}
		r.cost += (float64(spot.Billed)*spotPrice + float64(onDemand.Billed)*onDemandPrice) / 3600
		for _, o := range outages {
			switch second {
			case o.start:
				kept := int(o.kept * float64(spot.Serving))
				tier.Pools[0].SetCapacity(kept)
				r.outages = append(r.outages, timeline{serving: spot.Serving + onDemand.Serving, lost: spot.Serving - kept, noticed: time.Now()})
			case o.start + o.length:
				tier.Pools[0].SetCapacity(fakeasg.Unlimited)
			}
		}
		if n := len(r.outages); n > 0 {
			r.outages[n-1].observe(spot, onDemand, spec.OnDemand.Min)
		}
		time.Sleep(time.Second)
	}
	return r
}

// control is `spillway run`.
func control(ctx context.Context, t *testing.T, aws *sandbox.AWS, file []byte) {
	d, err := daemon.New(ctx, daemon.Options{
		File:    daemon.File{Name: "tier", Read: func(context.Context) ([]byte, error) { return file, nil }},
		Builder: &wire.Builder{Accounts: cloud.NewAccounts(aws.Config()), Log: slog.New(slog.DiscardHandler)},
	})
	if err != nil {
		t.Error(err)
		return
	}
	time.Sleep(time.Second / 4) // out of step with the sandbox, whose events come on whole seconds
	d.Run(ctx)
}

func (l *timeline) observe(spot, onDemand fakeasg.Census, floor int) {
	mark := func(event *time.Time, after time.Time, happened bool) {
		if event.IsZero() && !after.IsZero() && happened {
			*event = time.Now()
		}
	}
	serving := spot.Serving + onDemand.Serving
	mark(&l.deregistered, l.noticed, serving < l.serving)
	if l.failed.IsZero() && spot.LastFailure.After(l.noticed) {
		l.failed = spot.LastFailure
	}
	mark(&l.requested, l.failed, onDemand.Min > floor)
	mark(&l.replaced, l.deregistered, serving >= l.serving)
	mark(&l.steady, l.replaced, spot.Serving >= spot.Desired)
	mark(&l.handedBack, l.steady, onDemand.Min == floor)
}

func span(from, to time.Time) string {
	if from.IsZero() || to.IsZero() {
		return "never"
	}
	return fmt.Sprintf("%.0f s", to.Sub(from).Seconds())
}

func clock(at time.Duration) string { return time.Time{}.Add(at).Format("15:04") }
