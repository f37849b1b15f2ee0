package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/await"
)

// A drain takes the instance out of service once, however many events call for it.
// Its parts run side by side, and meet at the moments below.
type drain struct {
	*Agent
	job *job

	headStart moment // the first flush is done, or has had its lead
	holding   moment // some balancer has no other healthy target
	lastCall  moment // the plan's leaveBy
	released  tally  // no balancer needs the instance any longer
	quiet     tally  // no balancer sends it anything any longer
	closing   moment // the plan's closeAt
	finished  moment

	cutsOff          atomic.Bool // some NLB would cut connections if the health check failed
	replace, release sync.Once
}

func startDrain(a *Agent, j *job) *drain {
	d := &drain{Agent: a, job: j}
	for _, m := range []*moment{&d.headStart, &d.holding, &d.lastCall, &d.released.moment, &d.quiet.moment, &d.closing, &d.finished} {
		m.Context, m.arrive = context.WithCancel(j.ctx)
	}
	if a.snapshot().Progress.Finished {
		a.failing.Store(true)
		d.released.arrive()
		d.finished.arrive()
		return d
	}
	released, quiet := d.released.add(), d.quiet.add()
	j.run(func(ctx context.Context) { d.leaveAll(ctx, released, quiet) })
	j.run(d.failHealth)
	j.run(d.announce)
	j.run(d.sequence)
	return d
}

// heed fits the drain to an event. Each one sets its own alarms, so the earliest deadline wins.
func (d *drain) heed(e event) {
	p := planFor(e, d.Settings)
	d.alarm(time.Until(p.leaveBy), &d.lastCall)
	d.alarm(time.Until(p.closeAt), &d.closing)
	if e.Cause.spot() && !d.KeepInGroup {
		d.replace.Do(func() { d.job.run(func(ctx context.Context) { d.askForReplacement(ctx, e.Cause) }) })
	}
	if e.Cause == scaleIn {
		d.release.Do(func() { d.job.run(d.holdHook) })
	}
}

func (d *drain) alarm(after time.Duration, m *moment) {
	d.job.run(func(context.Context) {
		await.Time(m, after)
		m.arrive()
	})
}

// sequence is the part that touches the application. No AWS call can hold it past the plan.
func (d *drain) sequence(ctx context.Context) {
	d.alarm(headStart, &d.headStart)
	d.flush(ctx, firstFlush)
	d.headStart.arrive()

	select {
	case <-d.quiet.Done():
	case <-d.closing.Done():
	}
	if ctx.Err() != nil {
		return
	}
	d.Log.Info("the wait for requests is over", "cutShort", d.quiet.Err() == nil)
	d.failing.Store(true)
	d.flush(ctx, finalFlush)
	d.stopApplication(ctx)
	if ctx.Err() == nil {
		d.update(func(s *state) { s.Progress.Finished = true })
		d.Log.Info("drain finished")
		d.finished.arrive()
	}
}

func (d *drain) stopApplication(ctx context.Context) {
	about := d.message("")
	// Hibernation keeps processes, and nothing would start this one again.
	if d.StopCommand == "" || ctx.Err() != nil || about.Cause == spotHibernate && d.StartCommand == "" {
		return
	}
	d.update(func(s *state) { s.Stopped = true })
	d.runHook(ctx, "stop command", d.StopCommand, d.StopTimeout, about)
}

func (d *drain) failHealth(ctx context.Context) {
	if await.Signal(ctx, d.headStart.Done()) && await.Signal(ctx, d.released.Done()) && !d.cutsOff.Load() {
		d.failing.Store(true)
	}
}

// leaveAll starts on the balancers that are known, and then looks for any that the survey has not reached.
func (d *drain) leaveAll(ctx context.Context, released, quiet func()) {
	defer released()
	var begun []ref
	begin := func(refs ...ref) {
		for _, r := range refs {
			if !slices.Contains(begun, r) {
				begun = append(begun, r)
				d.depart(r)
			}
		}
	}
	// After a detach the group no longer names them, so a restarted agent has only its saved list.
	for _, e := range d.snapshot().Exits {
		begin(e.ref)
	}
	begin(d.refs()...)
	known := d.known()
	// While AWS cannot be reached, the health endpoint is the only way out.
	defer time.AfterFunc(3*time.Second, released).Stop()
	if known.cluster == (ref{}) {
		d.report(ctx, "cannot find the ECS cluster", within(ctx, time.Second, d.learnCluster))
		begin(d.refs()...)
	}
	var err error
	if !known.groupKnown && !d.named() {
		err = d.insist(ctx, "cannot find the group's load balancers", d.learnGroup)
		begin(d.refs()...)
	}
	// Requests may be coming from a balancer that we do not know, and a reclaim gains nothing from haste.
	if len(begun) > 0 || err == nil && !d.message("").Cause.spot() {
		quiet()
	}
}

// report logs a step that failed. The drain goes on.
func (a *Agent) report(ctx context.Context, what string, err error, attributes ...any) {
	if err != nil && ctx.Err() == nil {
		a.Log.Error(what, append(attributes, "error", explain(err))...)
	}
}

// A moment is a context that ends when the moment arrives, or when the drain is called off.
type moment struct {
	context.Context
	arrive context.CancelFunc
}

// A tally is a moment that arrives when all that was added is done.
type tally struct {
	moment
	open atomic.Int32
}

func (t *tally) add() (done func()) {
	t.open.Add(1)
	return sync.OnceFunc(func() {
		if t.open.Add(-1) == 0 {
			t.arrive()
		}
	})
}
