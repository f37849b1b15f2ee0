package controller

import (
	"slices"
	"time"

	"github.com/spillway/spillway/internal/policy"
)

// A Snapshot is what the controller is doing, and why. It shares nothing that will change.
type Snapshot struct {
	Time     time.Time
	DryRun   bool
	Leading  bool
	Leader   Leader // who leads, when this replica stands by
	Problems []Problem
	Feeds    []FeedStatus
	Services []ServiceStatus // in the order of the configuration
	Tiers    []TierStatus
}

// A Leader is another replica.
type Leader struct{ Name, Address string }

// ServiceStatus is a service as of its last decision.
type ServiceStatus struct {
	ID      string
	Feeds   []string      // the names of those it reads
	MaxWait time.Duration // zero without a wait-time goal
	// Reading has a zero Time until the sources have been read.
	Reading policy.Reading
	// Decided is false while the task counts are unknown. Decision, and the counts in Reading, then mean nothing.
	Decided  bool
	Decision policy.Decision
	Pause    *Pause
	Problems []Problem

	ScaleOuts, ScaleIns, FailedChanges int // since the process started
}

// FeedStatus is the health of a source.
type FeedStatus struct {
	Name     string
	Interval time.Duration // longer than configured when a read takes longer
	Took     time.Duration // by the last read
	LastGood time.Time
	Problems []Problem

	Reads, Failures int // since the process started

	overran time.Time // when a read last took longer than the interval
}

// TierStatus is a tier as of its last step, in instances or tasks.
type TierStatus struct {
	Name string    // set by the controller
	Time time.Time // set by the controller; zero until a step has succeeded

	SpotWanted, SpotReady         int
	OnDemandWanted, OnDemandReady int // backfill included
	Backfill                      int
	Reason                        string
	Problems                      []Problem
}

// An Event is a decision, once it is final.
type Event struct {
	ServiceStatus
	// Changed marks a decision whose count was set.
	Changed bool
	// Overtaken marks a change that took until a later reading. The observers have had its decision once already.
	Overtaken bool
}

// A Problem is something that an operator should look at.
type Problem struct {
	Kind    ProblemKind
	Message string
	Since   time.Time // set by the controller
	// Shared marks the effect of a wider problem, which is logged once at its cause.
	Shared bool
}

// A ProblemKind is one of a small fixed set: those below, and each kind of trouble that the rules report.
type ProblemKind string

// The kinds of problem.
const (
	ProblemSource     ProblemKind = "source-unreadable"
	ProblemDoubtful   ProblemKind = "source-doubtful"
	ProblemStretched  ProblemKind = "interval-stretched"
	ProblemCounts     ProblemKind = "counts-unreadable"
	ProblemUnscalable ProblemKind = "service-unscalable"
	ProblemConflict   ProblemKind = "scaling-conflict"
	ProblemChange     ProblemKind = "change-failed"
	ProblemTier       ProblemKind = "tier-failed"
	ProblemReload     ProblemKind = "reload-failed"
	ProblemState      ProblemKind = "state-failed"
	ProblemSetAside   ProblemKind = "state-set-aside"
	ProblemLease      ProblemKind = "lease-failed"
	ProblemRecording  ProblemKind = "recording-failed"
)

// A Doubt is an error from Source.Read that leaves its samples usable, such as two brokers that both claim to be active.
type Doubt string

func (d Doubt) Error() string { return string(d) }

// Snapshot may be called at any time.
func (c *Controller) Snapshot() Snapshot {
	c.mu.Lock()
	s := Snapshot{Time: time.Now(), DryRun: c.DryRun, Leading: c.term != nil, Problems: c.problems}
	services := c.services
	for _, f := range c.feeds {
		s.Feeds = append(s.Feeds, f.status)
	}
	for _, t := range c.tiers {
		s.Tiers = append(s.Tiers, t.status)
	}
	c.mu.Unlock()

	if c.Election != nil {
		var err error
		if s.Leader, err = c.Election(); err != nil {
			s.Problems = append(slices.Clip(s.Problems), Problem{Kind: ProblemLease, Message: err.Error()})
		}
	}
	s.Services = make([]ServiceStatus, len(services))
	for i, service := range services {
		s.Services[i] = service.snapshot()
	}
	return s
}

// Service returns one entry of the Snapshot.
func (c *Controller) Service(id string) (ServiceStatus, bool) {
	c.mu.Lock()
	s := c.byID[id]
	c.mu.Unlock()
	if s == nil {
		return ServiceStatus{}, false
	}
	return s.snapshot(), true
}

// Leading reports whether this replica is the one that scales.
func (c *Controller) Leading() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term != nil
}

// stuckAfter is far beyond the deadline of any call.
const stuckAfter = 5 * time.Minute

// Alive reports whether every loop is turning. A source that is down does not stop its loop.
func (c *Controller) Alive() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term == nil || !slices.ContainsFunc(c.feeds, func(f *feed) bool {
		return !f.turned.IsZero() && time.Since(f.turned) > stuckAfter+3*f.status.Interval
	})
}

// Ready reports whether this replica has tried every source once, or stands by for a known leader.
func (c *Controller) Ready() bool {
	c.mu.Lock()
	leading := c.term != nil
	tried := !slices.ContainsFunc(c.feeds, func(f *feed) bool { return f.status.Reads == 0 })
	c.mu.Unlock()
	if !leading && c.Election != nil {
		leader, err := c.Election()
		return err == nil && leader.Name != ""
	}
	return leading && tried
}
