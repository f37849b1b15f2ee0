package agent

import (
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/await"
)

// A departure leaves one balancer, and waits until that has no more work for the instance.
type departure struct {
	*drain
	ref      ref
	balancer balancer
	standing
	handled []target // deregistered, or refused
	left    time.Time
}

func (d *drain) depart(r ref) {
	released, quiet := d.released.add(), d.quiet.add()
	p := &departure{drain: d, ref: r, balancer: d.api.balancer(r)}
	d.remember(func(s *state) { p.left = s.exit(r).Left })
	d.job.run(func(ctx context.Context) {
		defer quiet()
		defer released()
		sure := p.lookFirst(ctx)
		if p.cuts {
			d.cutsOff.Store(true)
		}
		if !await.Signal(ctx, d.headStart.Done()) {
			return
		}
		if sure && p.gone() && p.left.IsZero() {
			released()
			p.makeSure(ctx)
			return
		}
		if p.last() && p.lastCall.Err() == nil {
			p.look(&p.lastCall, time.Second) // the first look may have timed out, and left an old view
		}
		for last := p.last(); ; last = true {
			if last {
				p.hold()
			}
			if p.leaveUnlessLast(ctx, released) {
				break
			}
		}
		released()
		p.wait(ctx, sure)
	})
}

// lookFirst updates the survey's view within the flush's head start. It reports whether it could.
func (p *departure) lookFirst(ctx context.Context) (sure bool) {
	var surveyed bool
	limit := headStart
	if p.standing, surveyed = p.known().balancers[p.ref]; !surveyed {
		limit = time.Second
		_ = within(ctx, limit, func(ctx context.Context) error { // the defaults are safe
			_ = p.learnAddresses(ctx)
			return p.balancer.describe(ctx, &p.traits)
		})
	}
	if sure = p.look(ctx, limit); !sure && p.gone() {
		p.active = p.ref.presumed(p.id)
	}
	return sure
}

func (p *departure) look(ctx context.Context, limit time.Duration) bool {
	return within(ctx, limit, func(ctx context.Context) error { return p.refresh(ctx, p.balancer, &p.standing) }) == nil
}

// makeSure is for an instance that the balancer does not list. A listing can lag,
// and one that someone has just deregistered still gets late requests.
func (p *departure) makeSure(ctx context.Context) {
	if p.ref.Kind == kindCluster {
		return
	}
	_ = briefly(ctx, func(ctx context.Context) error { return p.balancer.leave(ctx, p.ref.presumed(p.id)) }) // a refusal agrees with the listing
	window, _ := quietAfter(p.traits, p.LateRequestWindow)
	await.Time(&p.closing, window)
}

// hold keeps the last healthy target in service until another is healthy or time runs out.
func (p *departure) hold() {
	if p.lastCall.Err() != nil {
		return
	}
	p.Log.Warn("staying in service: no other target is healthy", "balancer", p.ref.Name)
	p.holding.arrive()
	for len(p.active) > 0 && p.others == 0 && await.Time(&p.lastCall, jitter(pace(p.size))) {
		p.look(&p.lastCall, callTimeout)
	}
}

// leaveUnlessLast leaves, and registers again if that turns out to have emptied the balancer:
// instances that are reclaimed together each see the others healthy. Only a prompt answer counts,
// because release lets the health endpoint fail and the group take the instance out.
func (p *departure) leaveUnlessLast(ctx context.Context, release func()) (left bool) {
	targets, relied := p.active, p.healthy && p.others > 0
	timer := time.AfterFunc(time.Second, release)
	defer timer.Stop()
	prompt, cancel := context.WithTimeout(&p.lastCall, time.Second)
	defer cancel()
	p.leave(ctx)
	if !relied || !p.look(prompt, time.Second) || p.others > 0 || len(p.active) > 0 || !timer.Stop() {
		return true
	}
	if p.message("").Cause == scaleIn {
		return true // the group has chosen to run no instance
	}
	if err := briefly(&p.lastCall, func(ctx context.Context) error { return p.balancer.join(ctx, targets) }); err != nil {
		p.report(&p.lastCall, "cannot register again", err, "balancer", p.ref.Name)
	}
	// Even a call that failed may have registered them, so they are left once more.
	p.active, p.view.draining, p.handled = targets, nil, nil
	return false
}

// leave deregisters every target in view that it has not tried yet.
func (p *departure) leave(ctx context.Context) {
	unhandled := func(targets []target) []target {
		return slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return slices.Contains(p.handled, t) })
	}
	// Someone else deregistered these: the group, or this agent before a restart.
	leaving, active := unhandled(p.view.draining), unhandled(p.active)
	if len(active)+len(leaving) == 0 {
		return
	}
	p.handled = slices.Concat(p.handled, active, leaving)
	p.record(slices.Concat(active, leaving))
	if len(active) > 0 {
		// A balancer that is deregistered from too late still stops sending to a dead instance sooner.
		if p.insist(ctx, "cannot leave", func(ctx context.Context) error { return p.balancer.leave(ctx, active) }, "balancer", p.ref.Name) != nil {
			p.left, p.delayKnown = wallClock(), false // only a look can now show that the instance is out
			return
		}
		p.Log.Info("left the "+string(p.ref.Kind), "balancer", p.ref.Name, "targets", len(active))
	}
	if len(active) > 0 || p.left.IsZero() {
		p.left = wallClock()
	}
	p.update(func(s *state) { s.exit(p.ref).Left = p.left })
}

// record notes the targets to register again on a return to service.
func (p *departure) record(targets []target) {
	p.remember(func(s *state) {
		e := s.exit(p.ref)
		for _, t := range targets {
			if !slices.Contains(e.Targets, t) {
				// A real target replaces the presumed one, which may not be of the group's type.
				e.Targets = append(slices.DeleteFunc(slices.Clone(e.Targets), func(old target) bool { return old.Port == 0 }), t)
			}
		}
	})
	p.tasks.Go(func() { p.save() })
}

// wait ends once late requests have stopped, and the balancer is done with the instance or its delay is over.
// Each look also catches targets that the first one missed.
func (p *departure) wait(ctx context.Context, sure bool) {
	if !sure && p.size == 0 && p.look(&p.closing, callTimeout) {
		p.leave(ctx)
	}
	for {
		earliest, latest := quietAfter(p.traits, p.LateRequestWindow)
		if p.ref.Kind == kindCluster {
			earliest = 0 // ECS drains each task's own targets before it stops the task
		}
		if p.gone() {
			latest = earliest
		}
		remaining := time.Until(p.left.Add(latest))
		if remaining <= 0 || !await.Time(&p.closing, min(remaining, jitter(pace(p.size)))) {
			return
		}
		p.look(&p.closing, callTimeout)
		p.leave(ctx)
	}
}
