// Package statustest runs a real controller and its status handler on queues and services that a test sets.
package statustest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/status"
)

// Every service starts with one task and 5 messages, and wants a task for each PerTask messages.
const (
	PerTask  = 10
	MaxTasks = 20
)

// Hostile is a name that is markup, a quoted label, a path, a query, a terminal command and right-to-left text at once.
const Hostile = "../<img src=x onerror=alert(1)>\"'\\}&id=#%2F\n\x1b[2J\t\u202e__proto__"

// A Setup describes a Rig.
type Setup struct {
	Services, Tiers []string
	Source          string        // "broker" if empty
	Interval        time.Duration // a second if zero
	DryRun          bool
	Leader          controller.Leader // if set, the rig stands by
	Store           controller.Store
	status.Options
}

// A Rig runs until its test ends.
type Rig struct {
	Controller *controller.Controller
	Handler    http.Handler
	// StepDown ends the controller's term.
	StepDown func()

	mu      sync.Mutex
	backlog map[string]float64
	desired map[string]int
	fault   error
	tier    controller.TierStatus
}

// Names returns prod/worker-0000 and so on.
func Names(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("prod/worker-%04d", i)
	}
	return names
}

// Start returns once the controller is ready.
func Start(t testing.TB, setup Setup) *Rig {
	r := &Rig{backlog: map[string]float64{}, desired: map[string]int{}}
	r.tier = controller.TierStatus{SpotWanted: 8, SpotReady: 8, OnDemandWanted: 2, OnDemandReady: 2, Reason: "Spot has what is wanted"}
	history := status.NewHistory()
	options := controller.Options{
		Log: slog.New(slog.DiscardHandler), DryRun: setup.DryRun,
		Observers: []func(controller.Event){history.Observe}, TierObservers: []func(controller.TierStatus){history.ObserveTier},
	}
	if setup.Leader.Name != "" {
		options.Election = func() (controller.Leader, error) { return setup.Leader, nil }
	}
	r.Controller = controller.New(r.plan(setup), options)
	r.Handler = status.Handler(r.Controller, history, setup.Options)
	if setup.Leader.Name != "" {
		return r
	}
	ctx, cancel := context.WithCancel(t.Context())
	var leading sync.WaitGroup
	leading.Go(func() { r.Controller.Lead(ctx, func() bool { return true }, setup.Store) })
	r.StepDown = func() { cancel(); leading.Wait() }
	t.Cleanup(r.StepDown)
	for !r.Controller.Ready() {
		time.Sleep(time.Millisecond)
	}
	return r
}

func (r *Rig) plan(setup Setup) *controller.Plan {
	feed := &controller.Feed{Name: cmp.Or(setup.Source, "broker"), Source: source{r}, Interval: cmp.Or(setup.Interval, time.Second)}
	rule := &policy.Policy{
		Bounds: policy.Bounds{Min: 1, Max: MaxTasks}, Interval: feed.Interval, ScaleInFactor: 1,
		Targets: []policy.Target{{Signal: policy.MessageCount, PerTask: PerTask}},
	}
	plan := &controller.Plan{Feeds: []*controller.Feed{feed}}
	for _, id := range setup.Services {
		r.backlog[id], r.desired[id] = 5, 1
		plan.Services = append(plan.Services, controller.Service{ID: id, Policy: rule, Inputs: []controller.Input{{Feed: feed, Key: id}}, Target: target{r, id}})
	}
	for _, name := range setup.Tiers {
		plan.Tiers = append(plan.Tiers, controller.Tier{Name: name, Interval: feed.Interval, Step: func(context.Context, func() bool) (s controller.TierStatus, _ error) {
			r.locked(func() { s = r.tier })
			return s, nil
		}})
	}
	return plan
}

func (r *Rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// SetBacklog sets the messages in a service's queue.
func (r *Rig) SetBacklog(id string, messages float64) { r.locked(func() { r.backlog[id] = messages }) }

// DeleteQueue makes one service's queue unreadable.
func (r *Rig) DeleteQueue(id string) { r.locked(func() { delete(r.backlog, id) }) }

// Break makes the whole source fail, until it is called with nil.
func (r *Rig) Break(err error) { r.locked(func() { r.fault = err }) }

// SetTier sets what every tier reports.
func (r *Rig) SetTier(s controller.TierStatus) { r.locked(func() { r.tier = s }) }

// Desired is a service's count.
func (r *Rig) Desired(id string) (n int) {
	r.locked(func() { n = r.desired[id] })
	return n
}

type source struct{ *Rig }

func (s source) Read(_ context.Context, keys []string, emit func(controller.Sample)) (err error) {
	if s.locked(func() { err = s.fault }); err != nil {
		return err
	}
	for _, key := range keys {
		sample := controller.Sample{Key: key, Err: errors.New("no such queue")}
		s.locked(func() {
			if messages, ok := s.backlog[key]; ok {
				sample.Queue.MessageCount, sample.Err = policy.Known(messages), nil
			}
		})
		emit(sample)
	}
	return nil
}

type target struct {
	*Rig
	id string
}

func (t target) Counts() controller.Counts {
	n := t.Desired(t.id)
	return controller.Counts{Known: true, Desired: n, Running: n}
}

func (t target) Refresh(context.Context, budget.Priority) (controller.Counts, error) {
	return t.Counts(), nil
}

func (target) Reserve(context.Context, budget.Priority) error { return nil }

func (t target) Set(_ context.Context, desired int) error {
	t.locked(func() { t.desired[t.id] = desired })
	return nil
}
