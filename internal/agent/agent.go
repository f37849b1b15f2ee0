// Package agent watches one instance for the notices that end it, and drains it in time.
//
// One goroutine turns readings of instance metadata into events (event.go) and starts
// or ends the drain. The drain (drain.go) runs to a plan made from the deadline (plan.go).
package agent

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Options connect an Agent to its surroundings.
type Options struct {
	Settings
	AWS              aws.Config // without a region, the instance's own is used
	MetadataEndpoint string
	Log              *slog.Logger

	// The rest is optional.
	Transport http.RoundTripper // for every request that is not to an AWS API
	Output    io.Writer         // gets what commands print
	BootID    string            // differs after a reboot
	Ready     func()            // called once, when the agent has begun to watch
	Alive     func()            // called after every poll, failed or not
}

// An Agent drains the instance that it runs on.
type Agent struct {
	Options
	id       string
	metadata *metadata
	api      *clients
	direct   http.RoundTripper // for this instance's own services: never through a proxy
	requests chan func(context.Context)
	tasks    sync.WaitGroup
	failing  atomic.Bool // the health endpoint

	// Only Run's goroutine touches these.
	signals signals
	faulty  map[string]bool // by path
	drain   *drain
	job     *job // the drain, or the return to service

	saving sync.Mutex
	mu     sync.Mutex
	state  state
	site   site
}

// New returns an Agent that has not yet touched anything.
func New(o Options) *Agent {
	a := &Agent{Options: o, direct: o.Transport, faulty: map[string]bool{}, requests: make(chan func(context.Context), 8)}
	if o.Transport == nil {
		a.direct, a.Transport = &http.Transport{DisableCompression: true, IdleConnTimeout: time.Minute}, http.DefaultTransport
	}
	a.metadata = &metadata{endpoint: strings.TrimRight(o.MetadataEndpoint, "/"), transport: a.direct}
	return a
}

// Run watches until ctx ends. That starts no drain, and one under way is left for the next run.
func (a *Agent) Run(ctx context.Context) {
	if !a.identify(ctx) {
		return
	}
	a.loadState()
	defer a.tasks.Wait()
	defer a.endJob()

	readings := make(chan reading)
	a.tasks.Go(func() { a.watch(ctx, spotPoll, spotFeed(), readings) })
	a.tasks.Go(func() { a.watch(ctx, otherPoll, otherFeeds(), readings) })
	a.tasks.Go(func() { a.keepFresh(ctx) })
	a.Log.Info("watching for notices", "instance", a.id, "region", a.AWS.Region)
	if a.Ready != nil {
		a.Ready()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-a.requests:
			request(ctx)
		case r := <-readings:
			if ctx.Err() == nil {
				a.take(r)
				a.step(ctx)
			}
			if a.Alive != nil {
				a.Alive()
			}
		}
	}
}

// Drain is an operator's request to drain.
func (a *Agent) Drain() {
	a.request(func(ctx context.Context) { a.heed(ctx, a.voluntary(operator)) })
}

// Resume ends a drain that an operator or a rebalance recommendation began.
func (a *Agent) Resume() {
	a.request(func(ctx context.Context) {
		events := slices.DeleteFunc(slices.Clone(a.snapshot().Events), func(e event) bool { return e.Cause.voluntary() })
		if len(events) > 0 {
			a.Log.Warn("cannot return to service yet", "cause", urgent(events).Cause)
			a.update(func(s *state) { s.Events = events })
		} else if a.draining() {
			a.endDrain()
			a.step(ctx)
		}
	})
}

func (a *Agent) request(f func(context.Context)) {
	select {
	case a.requests <- f:
	default: // Run is not reading yet, and has enough to catch up on
	}
}

func (a *Agent) voluntary(c cause) event {
	now := wallClock()
	return event{c, now, now.Add(a.DrainTimeout)}
}

// wallClock drops the monotonic reading, which stands still during hibernation.
func wallClock() time.Time { return time.Now().Round(0) }

func (a *Agent) draining() bool { return len(a.snapshot().Events) > 0 }

// step brings the drain into line with the signals.
func (a *Agent) step(ctx context.Context) {
	now, s := wallClock(), a.snapshot()
	// A Spot notice supersedes a voluntary drain, which would keep a survivor out of its group for ever.
	reclaimed := slices.ContainsFunc(s.Events, func(e event) bool { return e.Cause.spot() })
	threatens := func(e event) bool {
		return (!reclaimed || !e.Cause.voluntary()) && !a.signals.passed(e, s.Progress.Finished, now, a.DrainTimeout)
	}
	if len(s.Events) > 0 && !slices.ContainsFunc(s.Events, threatens) {
		if reclaimed {
			a.remember(func(s *state) { s.Outlived = a.signals.spot })
		}
		a.endDrain()
		s = a.snapshot()
	}
	for _, e := range a.signals.events(now, a.DrainTimeout, s.Outlived) {
		a.heed(ctx, e)
	}
	if a.signals.rebalance != "" && s.Rebalance == "" {
		a.recommend(ctx)
	} else if a.signals.rebalanceKnown && a.signals.rebalance == "" && s.Rebalance != "" {
		a.update(func(s *state) { s.Rebalance = "" })
	}
	// What a saved state calls for depends on the notices, so those are read first.
	if a.job != nil || !a.signals.spotKnown && !a.faulty[spotPath] {
		return
	}
	if s = a.snapshot(); len(s.Events) > 0 {
		a.heed(ctx, s.Events[0])
	} else if s.owes() && a.signals.spotKnown && a.signals.lifecycleKnown && !a.signals.warmed() {
		a.job = newJob(ctx)
		a.job.run(a.restore)
	}
}

// heed starts the drain, or tells the one under way of an event that is news to it.
func (a *Agent) heed(ctx context.Context, e event) {
	before := a.snapshot().Events
	events, news := merge(before, e)
	if a.drain != nil && !news {
		return
	}
	a.remember(func(s *state) { s.Events = events })
	if a.drain == nil {
		a.endJob()
		message := "drain begins"
		if len(before) > 0 {
			message = "drain resumes"
		}
		a.Log.Warn(message, "cause", urgent(events).Cause, "deadline", urgent(events).Deadline)
		a.job = newJob(ctx)
		a.drain = startDrain(a, a.job)
	} else {
		a.Log.Warn("another event joins the drain", "cause", e.Cause, "deadline", e.Deadline)
	}
	for _, e := range events {
		a.drain.heed(e)
	}
	a.tasks.Go(func() { a.save() })
}

func (a *Agent) recommend(ctx context.Context) {
	a.Log.Warn("rebalance recommended: this instance is at raised risk of interruption")
	a.remember(func(s *state) { s.Rebalance = a.signals.rebalance })
	e := a.voluntary(rebalance)
	if a.DrainOnRebalance {
		a.heed(ctx, e)
	}
	a.tasks.Go(func() {
		a.save()
		a.runHook(ctx, "rebalance command", a.RebalanceCommand, a.DrainTimeout, message{Cause: rebalance, InstanceID: a.id})
	})
}

func (a *Agent) endDrain() {
	a.endJob()
	a.update((*state).endDrain)
	a.Log.Info("the drain's cause has passed")
	if s := a.snapshot(); !s.owes() {
		a.failing.Store(false)
	}
}

func (a *Agent) endJob() {
	if a.job != nil {
		a.job.cancel()
		a.job.running.Wait()
	}
	a.job, a.drain = nil, nil
}

// A job is a set of goroutines that end together.
type job struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newJob(ctx context.Context) *job {
	j := &job{}
	j.ctx, j.cancel = context.WithCancel(ctx)
	return j
}

func (j *job) run(f func(context.Context)) { j.running.Go(func() { f(j.ctx) }) }
