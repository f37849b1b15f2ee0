// Package controller reads sources, asks the policy, and acts on targets.
// It declares what it needs of each and knows no back end.
package controller

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/policy"
)

// A Plan is one configuration, wired to its back ends. Building one makes no call.
type Plan struct {
	Feeds    []*Feed
	Services []Service
	Tiers    []Tier
	// Jobs run for as long as the plan is in force and this replica leads.
	Jobs []func(context.Context)
}

// A Source reads from one place, such as a broker's VPN.
type Source interface {
	// Read emits a sample for each key as soon as it has it, from any goroutine, and
	// none after it returns. Every call that it makes has a deadline. A fault of one
	// key goes in that key's sample; keys that are left out get the returned error.
	Read(ctx context.Context, keys []string, emit func(Sample)) error
}

// A Sample is one reading of a queue or a metric.
type Sample struct {
	Key    string
	Queue  policy.Queue
	Metric policy.Value
	// Err says why there is no reading. It is shown to operators, so it holds no secret.
	Err error
}

// A Feed is a source and how often to read it.
type Feed struct {
	Name     string // unique, and fit for a log or a label
	Source   Source
	Interval time.Duration
}

// An Input is one key of a feed.
type Input struct {
	Feed *Feed
	Key  string
	// Signal is the name of a metric, and empty for a queue. MessageReceiveRate is that of the queue before it.
	Signal policy.Signal
}

// Keys lists what the plan's services need of each feed, each key once.
func (p *Plan) Keys() map[*Feed][]string {
	keys, seen := map[*Feed][]string{}, map[Input]bool{}
	for _, s := range p.Services {
		for _, in := range s.Inputs {
			if in.Signal = ""; !seen[in] {
				seen[in], keys[in.Feed] = true, append(keys[in.Feed], in.Key)
			}
		}
	}
	return keys
}

// A Service is something to scale.
type Service struct {
	ID     string
	Policy *policy.Policy
	Inputs []Input
	Target Target
}

// A Target is the task count of one service.
type Target interface {
	// Counts returns what was last read, at once.
	Counts() Counts
	// Refresh reads the counts again.
	Refresh(context.Context, budget.Priority) (Counts, error)
	// Reserve waits until the request budget allows one Set.
	Reserve(context.Context, budget.Priority) error
	// Set makes one attempt to set the desired count. After any error but a Refusal, the count may have been set.
	Set(ctx context.Context, desired int) error
}

// A Refusal is an error from Target.Set that surely changed nothing.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Counts are a service's tasks.
type Counts struct {
	// Known is false before the first read, and for a service that cannot be scaled.
	Known            bool
	Desired, Running int
	Deploying        bool
	Late             bool // see policy.Reading.LateCounts
	Problems         []Problem
}

// A Tier is capacity on Spot whose shortages are covered with On-Demand.
type Tier struct {
	Name     string
	Interval time.Duration
	// Step reads the tier and acts on it. It asks mayWrite just before each
	// write: that is false in a dry run, and once the lease has ended.
	Step func(ctx context.Context, mayWrite func() bool) (TierStatus, error)
}
