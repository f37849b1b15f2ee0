// Package asg covers the Spot shortages of a web tier's Auto Scaling groups with On-Demand instances.
package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
)

// ProblemSuspended is a group with a suspended process that backfill depends on.
const ProblemSuspended = controller.ProblemKind(backfill.TroubleSuspended)

// A Tier is one web tier. One goroutine at a time may use it.
type Tier struct {
	api             *api
	names           []string // the On-Demand group first
	settings        config.Backfill
	metricsInterval time.Duration
	memory
}

// memory is what steps pass on. All that must outlive it is in the groups themselves.
type memory struct {
	stepped time.Time
	rule    backfill.State
	watches map[string]watch // by group
	ledger  ledger
	load    follower
}

// New makes no call.
func New(accounts *cloud.Accounts, tier *config.WebTier, settings config.AWS) (*Tier, error) {
	api, err := newAPI(accounts, cloud.Identity(tier.Account), settings.RequestTimeout)
	return &Tier{api: api, names: tier.GroupNames(), settings: tier.Backfill, metricsInterval: settings.MetricsInterval}, err
}

// forgetAfter is a silence in which another replica may have led, and Spot may have come and gone.
const forgetAfter = 20 * time.Second

// Step reads the tier and acts on it. It is the Step of a controller.Tier.
func (t *Tier) Step(ctx context.Context, mayWrite func() bool) (controller.TierStatus, error) {
	if time.Since(t.stepped) > forgetAfter+t.settings.Interval {
		t.memory = memory{watches: map[string]watch{}}
	}
	defer func() { t.stepped = time.Now() }()
	v, err := t.read(ctx)
	if err != nil {
		return controller.TierStatus{}, err
	}
	share, err := t.ledger.open(&v.onDemand)
	if err != nil {
		return controller.TierStatus{}, err
	}

	r := v.reading(share)
	var d backfill.Decision
	if t.rule, d = t.settings.Rule().Decide(t.rule, r); v.blind && d.Backfill < r.Backfill {
		d = backfill.Decision{Backfill: r.Backfill, Reason: "no hand-back while the load balancer cannot be read"}
	}
	if d.Trouble != "" {
		v.report(controller.ProblemKind(d.Trouble), d.Reason)
	}
	if err := t.ledger.apply(ctx, t.api, &v.onDemand, share, d.Backfill, mayWrite); err != nil {
		v.report(controller.ProblemChange, err.Error())
		d.Backfill = share.backfill
	}

	// More Spot is no answer to a launch that fails everywhere.
	shortage := r.Shortfall() > 0 && d.Backfill > 0 && d.Trouble != backfill.TroubleLaunch && d.Trouble != backfill.TroubleBlocked
	t.follow(ctx, v, shortage, share.own, mayWrite)
	return controller.TierStatus{
		SpotWanted: r.Wanted, SpotReady: r.Ready, OnDemandWanted: share.own + d.Backfill, OnDemandReady: v.onDemand.ready,
		Backfill: d.Backfill, Reason: d.Reason, Problems: v.problems,
	}, nil
}

// Check tries every read that a step may need, and describes the tier. It changes nothing.
func (t *Tier) Check(ctx context.Context) (string, error) {
	t.memory = memory{watches: map[string]watch{}}
	v, err := t.read(ctx)
	if err != nil {
		return "", err
	}
	share, badTag := t.ledger.open(&v.onDemand)
	_, activities := t.api.lastFailure(ctx, t.names[0])
	_, cpu := t.api.cpu(ctx, t.names)
	errs := []error{badTag, activities, cpu}
	for _, p := range v.problems {
		errs = append(errs, errors.New(p.Message))
	}
	r := v.reading(share)
	return fmt.Sprintf("%d of %d ready on Spot; room to cover %d with On-Demand", r.Ready, r.Wanted, r.Room), errors.Join(errs...)
}

// A view is a tier at one moment.
type view struct {
	time     time.Time
	onDemand group
	spot     []group
	blind    bool // a load balancer could not be read
	problems []controller.Problem
}

func (v *view) report(kind controller.ProblemKind, message string) {
	v.problems = append(v.problems, controller.Problem{Kind: kind, Message: message})
}

// read fails only without the groups themselves: a shortage is covered with whatever else is missing.
func (t *Tier) read(ctx context.Context) (*view, error) {
	described, err := t.api.groups(ctx, t.names)
	if err != nil {
		return nil, err
	}
	v := &view{time: time.Now()}
	health, err := t.api.health(ctx, described)
	if v.blind = err != nil; v.blind {
		v.report(controller.ProblemCounts, err.Error())
	}
	groups := make([]group, len(described))
	for i := range described {
		g := &groups[i]
		*g, t.watches[t.names[i]] = survey(&described[i], health, t.watches[t.names[i]], v.time)
		if g.unit != groups[0].unit {
			return nil, fmt.Errorf("group %s counts its capacity in %s and %s in %s; make them agree", g.name, g.unit, groups[0].name, groups[0].unit)
		}
		if why := g.suspension("Launch", "AddToLoadBalancer", "Terminate"); why != "" {
			v.report(ProblemSuspended, why)
		}
		if g.gap() > 0 && !g.stalled {
			if g.failure, err = t.api.lastFailure(ctx, g.name); err != nil {
				v.report(controller.ProblemCounts, err.Error())
			}
		}
	}
	v.onDemand, v.spot = groups[0], groups[1:]
	if v.onDemand.stalled {
		v.report(controller.ProblemKind(backfill.TroubleLaunch), "group "+v.onDemand.name+": "+backfill.NeverHealthy)
	}
	return v, nil
}

func (v *view) reading(s share) backfill.Reading {
	onDemand := &v.onDemand
	r := backfill.Reading{
		Time: v.time, Backfill: s.backfill, Room: onDemand.max - s.own, Arriving: onDemand.ready < onDemand.desired,
		Blocked: onDemand.suspension("Launch", "AddToLoadBalancer"),
	}
	for _, g := range v.spot {
		// One group's surplus is on its way out, so it fills no other's gap.
		ready := min(g.ready, g.desired)
		r.Wanted, r.Ready, r.Starting = r.Wanted+g.desired, r.Ready+ready, r.Starting+min(g.starting, g.desired-ready)
		if g.gap() == 0 || g.failure == "" {
			continue
		}
		if backfill.Classify(g.failure) != backfill.Shared {
			r.Refused += g.gap()
		}
		// A fault in one group must not hold up the cover for another's shortage.
		if r.Failure == "" || backfill.Classify(r.Failure) == backfill.Shared {
			r.Failure = g.failure
		}
	}
	// One stuck On-Demand instance is no reason to leave a real shortage uncovered.
	if !onDemand.stalled || backfill.Classify(r.Failure) == backfill.Shared {
		r.Blocked = cmp.Or(r.Blocked, onDemand.failure)
	}
	return r
}

func (v *view) groups() []group { return slices.Concat([]group{v.onDemand}, v.spot) }
