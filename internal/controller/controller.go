package controller

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/spillway/spillway/internal/await"
)

// Options are a controller's settings. Only Log is needed.
type Options struct {
	Log    *slog.Logger
	DryRun bool
	// Observers get every final decision, in order for each service. They must be quick, and not call the controller's methods on services.
	Observers []func(Event)
	// TierObservers get each tier after a step that succeeded. They must be quick, and not call the controller.
	TierObservers []func(TierStatus)
	// Election, if there is one, names the replica that leads.
	Election func() (Leader, error)
}

// A Controller scales the services of a plan. What it has learned outlives the plan.
type Controller struct {
	Options
	replanned chan struct{}
	changed   chan struct{} // there is something to save soon
	actions   atomic.Int64

	mu       sync.Mutex // never held while a service's lock is taken
	next     *Plan
	term     *term // nil while standing by
	services []*service
	byID     map[string]*service
	feeds    []*feed
	tiers    []*tier
	problems []Problem
}

// New returns a controller that stands by until Lead is called.
func New(plan *Plan, options Options) *Controller {
	c := &Controller{Options: options, next: plan, replanned: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	c.adopt()
	return c
}

// Use replaces the plan. Services that it still names keep their windows, learned rates and pauses.
func (c *Controller) Use(plan *Plan) {
	c.mu.Lock()
	c.next = plan
	c.mu.Unlock()
	await.Nudge(c.replanned)
}

// A term is one spell of leading.
type term struct {
	held   func() bool
	saving sync.Mutex
	store  Store // nil if nothing is kept
}

// Lead scales until ctx ends. held is asked just before each write. store may be nil.
func (c *Controller) Lead(ctx context.Context, held func() bool, store Store) {
	t := &term{held: held, store: store}
	plan := c.adopt()
	if !c.restore(ctx, store) {
		return
	}
	c.setTerm(t)
	defer c.setTerm(nil)
	var saver sync.WaitGroup
	defer saver.Wait()
	saver.Go(func() { c.keepSaving(ctx, t) })

	for ; ctx.Err() == nil; plan = c.adopt() {
		r := &run{Controller: c, held: held}
		r.start(ctx, plan)
		select {
		case <-c.replanned:
		case <-ctx.Done():
		}
		r.stop()
	}
}

func (c *Controller) setTerm(t *term) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.term = t
}

// adopt puts the newest plan in force. No loop is running.
func (c *Controller) adopt() *Plan {
	select {
	case <-c.replanned:
	default:
	}
	c.mu.Lock()
	plan, known := c.next, c.byID
	feeds, tiers := adoptFeeds(plan, c.feeds), adoptTiers(plan, c.tiers)
	c.mu.Unlock()

	byFeed := map[*Feed]*feed{}
	for _, f := range feeds {
		byFeed[f.Feed] = f
	}
	services, byID := make([]*service, len(plan.Services)), make(map[string]*service, len(plan.Services))
	for i := range plan.Services {
		spec := &plan.Services[i]
		s := known[spec.ID]
		if s == nil {
			s = &service{}
		}
		s.adopt(spec)
		for j, in := range spec.Inputs {
			f := byFeed[in.Feed]
			f.readers[in.Key] = append(f.readers[in.Key], reader{s, j})
		}
		services[i], byID[spec.ID] = s, s
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.services, c.byID, c.feeds, c.tiers = services, byID, feeds, tiers
	return plan
}

// A run is the loops of one plan during one term.
type run struct {
	*Controller
	held   func() bool
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
}

func (r *run) start(ctx context.Context, plan *Plan) {
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.attach(r)
	for _, job := range plan.Jobs {
		r.group.Go(func() { job(r.ctx) })
	}
	for _, f := range r.feeds {
		r.group.Go(func() { r.poll(f) })
	}
	for _, t := range r.tiers {
		r.group.Go(func() { r.tend(t) })
	}
}

func (r *run) stop() {
	r.attach(nil)
	r.cancel()
	r.group.Wait()
}

// attach tells the services which run may act on them.
func (c *Controller) attach(r *run) {
	for _, s := range c.services {
		s.mu.Lock()
		s.run = r
		s.mu.Unlock()
	}
}

func (r *run) mayWrite() bool { return !r.DryRun && r.ctx.Err() == nil && r.held() }
