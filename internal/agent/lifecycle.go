package agent

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/cloud"
)

// askForReplacement has the group launch now, and not when it finds the instance dead.
// Detaching does that, but it also deregisters. So an instance that stays in service
// raises the desired capacity first, and takes that back when it detaches.
func (d *drain) askForReplacement(ctx context.Context, why cause) {
	select {
	case <-d.holding.Done():
	case <-d.released.Done():
	}
	name, g, err := d.describeGroup(ctx)
	d.report(ctx, "cannot ask for a replacement", err)
	raised, weight := d.snapshot().Progress.RaisedFrom > 0, shortfall(g, d.id)
	switch {
	case err != nil || name == "":
		return
	case weight == 0 && !raised:
		d.Log.Info("the group is already replacing this instance", "group", name)
		return
	case why == spotStop && !d.save():
		// After the stop, nothing would know that this instance had a group.
		d.Log.Warn("staying in the group: a stop needs a state file", "group", name)
		return
	}
	if !raised && await.Time(&d.released, turn(g, d.id)) {
		d.report(ctx, "cannot raise the group's desired capacity", d.raise(ctx, name, aws.ToInt32(g.DesiredCapacity), weight), "group", name)
	}
	if !await.Signal(ctx, d.released.Done()) {
		return
	}
	from := d.snapshot().Progress.RaisedFrom
	if d.detach(ctx, name, from > 0); from > 0 {
		d.report(ctx, "cannot check the group's desired capacity", d.keepAtLeast(ctx, name, from), "group", name)
	}
}

func (d *drain) raise(ctx context.Context, name string, from, weight int32) error {
	var g types.AutoScalingGroup
	err := persist(ctx, func(ctx context.Context) (err error) {
		g, err = d.api.describe(ctx, name, false)
		return err
	})
	desired := aws.ToInt32(g.DesiredCapacity) + weight
	if err != nil || desired > aws.ToInt32(g.MaxSize) || d.released.Err() != nil {
		return err
	}
	if err = persist(ctx, func(ctx context.Context) error { return d.api.resize(ctx, name, desired) }); err == nil {
		d.update(func(s *state) { s.Progress.RaisedFrom = from })
		d.Log.Info("asked the group for a replacement", "group", name, "desired", desired)
	}
	return err
}

// keepAtLeast makes up for raises that overwrote each other, each of which has been taken back.
func (d *drain) keepAtLeast(ctx context.Context, name string, least int32) error {
	return persist(ctx, func(ctx context.Context) error {
		g, err := d.api.describe(ctx, name, false)
		if err != nil || aws.ToInt32(g.DesiredCapacity) >= least {
			return err
		}
		return d.api.resize(ctx, name, least)
	})
}

func (d *drain) describeGroup(ctx context.Context) (name string, g types.AutoScalingGroup, err error) {
	err = persist(ctx, func(ctx context.Context) (err error) {
		if name, _, err = d.api.membership(ctx, d.id); err == nil && name != "" {
			g, err = d.api.describe(ctx, name, true)
		}
		return err
	})
	return name, g, err
}

func (d *drain) detach(ctx context.Context, name string, decrement bool) {
	d.update(func(s *state) { s.DetachedFrom = name })
	unanswered := false
	call := func(ctx context.Context) error {
		err := d.api.detach(ctx, name, d.id, decrement)
		unanswered = unanswered || err != nil && !refused(err) && !cloud.Throttled(err)
		return err
	}
	err := persist(ctx, call)
	if refused(err) && decrement {
		decrement = false // a scaling policy has lowered the capacity to its minimum since
		err = persist(ctx, call)
	}
	if err == nil {
		d.Log.Info("detached, so the group replaces it", "group", name)
		return
	}
	d.report(ctx, "cannot detach from the group", err, "group", name)
	if !unanswered {
		d.update(func(s *state) { s.DetachedFrom = "" })
	}
}

// holdHook keeps the termination hook alive until the drain is finished, then completes it.
// The hook may not be active yet: the group first waits for its load balancers.
func (d *drain) holdHook(ctx context.Context) {
	if d.known().group.name == "" {
		d.report(ctx, "cannot find the group", persist(ctx, d.learnGroup))
	}
	if g := d.known().group; g.name != "" && g.hook.name == "" {
		d.report(ctx, "cannot find the lifecycle hook", persist(ctx, d.learnHook))
	}
	g := d.known().group
	if g.hook.name == "" {
		return
	}
	for await.Time(&d.finished, jitter(min(g.hook.timeout/3, time.Minute))) {
		if err := briefly(&d.finished, func(ctx context.Context) error { return d.api.heartbeat(ctx, g, d.id) }); !inactive(err) {
			d.report(&d.finished, "cannot extend the lifecycle hook", err, "hook", g.hook.name)
		}
	}
	for pause := time.Second; ctx.Err() == nil; pause = min(2*pause, 10*time.Second) {
		switch err := persist(ctx, func(ctx context.Context) error { return d.api.complete(ctx, g, d.id) }); {
		case err == nil:
			d.Log.Info("completed the lifecycle hook", "hook", g.hook.name)
			return
		case !inactive(err):
			d.report(ctx, "cannot complete the lifecycle hook", err, "hook", g.hook.name)
			return
		case d.pastHooks(ctx):
			return
		}
		await.Time(ctx, jitter(pause))
	}
}

// inactive reports the answer that means too early, or already done.
func inactive(err error) bool {
	return cloud.Code(err) == "ValidationError" && strings.Contains(err.Error(), "No active Lifecycle Action")
}

func (d *drain) pastHooks(ctx context.Context) (past bool) {
	_ = within(ctx, callTimeout, func(ctx context.Context) error { // in doubt, the caller tries again
		_, lifecycle, err := d.api.membership(ctx, d.id)
		ahead := lifecycle == "InService" || strings.HasSuffix(lifecycle, "Terminating") || strings.HasSuffix(lifecycle, "Pending") || strings.HasSuffix(lifecycle, ":Wait")
		past = err == nil && !ahead
		return err
	})
	return past
}
