package controller

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/policy"
)

// A service is what the controller knows of a Service. It has no goroutine of its
// own: feeds decide as they deliver, and start an action only for a change.
type service struct {
	mu      sync.Mutex
	spec    *Service
	run     *run // nil while nothing may act
	samples []sample
	// before is the state that preceded the last reading, so that the decision on
	// it can be made again with fresher counts.
	before, state policy.State
	status        ServiceStatus
	pending       bool // the last decision is not final, and the observers have not seen it
	action        *action
	failure       error          // of the last change
	unconfirmed   *ServiceStatus // a change that failed in a way that it may have been made
	wouldScale    [2]int         // from and to, as a dry run last logged them
}

func (s *service) adopt(spec *Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spec, s.samples, s.action = spec, make([]sample, len(spec.Inputs)), nil
	s.status.ID, s.status.Feeds, s.status.MaxWait = spec.ID, nil, spec.Policy.MaxWait
	for _, in := range spec.Inputs {
		if !slices.Contains(s.status.Feeds, in.Feed.Name) {
			s.status.Feeds = append(s.status.Feeds, in.Feed.Name)
		}
	}
}

func (s *service) snapshot() ServiceStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

func (s *service) receive(input int, next sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.samples[input]
	next.unused, next.resets = true, last.resets
	if total := next.Queue.MessagesReceived; total.Known && total.N < last.Queue.MessagesReceived.N {
		next.resets++
	}
	s.samples[input] = next
	// A slower input waits for the next reading. One that comes round again has waited long enough for its peers.
	interval := s.spec.Inputs[input].Feed.Interval
	if s.run != nil && interval <= s.spec.Policy.Interval && (last.unused || s.allFresh(interval)) {
		s.step(next.at)
	}
}

// allFresh reports whether every input that is read at this interval has a new sample.
func (s *service) allFresh(interval time.Duration) bool {
	for i, in := range s.spec.Inputs {
		if !s.samples[i].unused && in.Feed.Interval == interval {
			return false
		}
	}
	return true
}

// step decides on a new reading.
func (s *service) step(now time.Time) {
	s.finish()
	for i := range s.samples {
		s.samples[i].unused = false
	}
	if pause := s.status.Pause; pause != nil && pause.over(now) {
		s.status.Pause = nil
		s.run.Log.Info("the pause has ended", "service", s.spec.ID)
		await.Nudge(s.run.changed)
	}
	s.before, s.status.Reading, s.pending = s.state, combine(s.spec, s.samples, now), true
	s.reconsider()
}

// reconsider decides on the last reading with the counts at hand, and starts or drops an action to match.
func (s *service) reconsider() {
	if s.action != nil && s.action.committed {
		s.action.overtaken = true
	}
	counts := s.spec.Target.Counts()
	s.confirm(counts)
	s.decide(counts)
	from, to := s.status.Reading.Desired, s.status.Decision.Desired
	switch {
	case !counts.Known && len(counts.Problems) == 0:
		s.learnCounts()
	case !counts.Known || to == from:
		s.failure, s.wouldScale = nil, [2]int{}
		s.dropAction()
		s.report(counts)
		s.finish()
	case s.run.DryRun:
		if change := [2]int{from, to}; change != s.wouldScale {
			s.wouldScale = change
			s.run.Log.Info("would scale", "service", s.spec.ID, "from", from, "to", to, "reason", s.status.Decision.Reason)
		}
		s.report(counts)
		s.finish()
	default:
		s.report(counts)
		// A service whose changes fail must not hold up the others.
		s.act(budget.Priority(to > from && s.failure == nil), s.change)
	}
}

// decide may be called many times for one reading. The last call counts.
func (s *service) decide(counts Counts) {
	r := &s.status.Reading
	r.Desired, r.Running, r.Deploying, r.LateCounts = counts.Desired, counts.Running, counts.Deploying, counts.Late
	r.Pause = s.status.Pause.hold()
	s.state, s.status.Decision, s.status.Decided = s.before, policy.Decision{}, counts.Known
	if counts.Known {
		s.state, s.status.Decision = s.spec.Policy.Decide(s.before, *r)
	}
}

// finish makes the last decision final.
func (s *service) finish() {
	if !s.pending {
		return
	}
	s.pending = false
	for _, observe := range s.run.Observers {
		observe(Event{ServiceStatus: s.status})
	}
}

// report works out the service's problems afresh.
func (s *service) report(counts Counts) {
	problems := slices.Clone(counts.Problems)
	trouble, explained, doubted := s.status.Decision.Trouble, false, false
	for i, in := range s.spec.Inputs {
		sample := &s.samples[i]
		doubted = doubted || sample.Queue.Partial // its source says why
		switch err := sample.fault(s.status.Reading.Time); {
		case errors.Is(err, errUnread):
			explained = true
		case err != nil && (in.Signal == "" || trouble == policy.TroubleUnknown): // a service at zero has no CPU to report
			explained = true
			problems = append(problems, Problem{Kind: ProblemSource, Message: in.Feed.Name + ": " + in.Key + ": " + err.Error(), Shared: sample.shared})
		case egressOff(sample.Queue) && !egressOff(s.status.Reading.Queue):
			problems = append(problems, Problem{Kind: ProblemKind(policy.TroubleEgressOff), Message: "the egress of " + in.Key + " is off, so its backlog is not counted"})
		}
	}
	if trouble != "" && (trouble != policy.TroubleUnknown || !explained) {
		problems = append(problems, Problem{Kind: ProblemKind(trouble), Message: s.status.Decision.Reason, Shared: doubted && trouble == policy.TroubleUnknown})
	}
	if s.failure != nil {
		problems = append(problems, Problem{Kind: ProblemChange, Message: s.failure.Error()})
	}
	s.status.Problems = s.run.track(s.status.Problems, problems, "service", s.spec.ID)
}
