package controller

import (
	"context"
	"errors"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/budget"
)

// An action is the I/O that a decision calls for. A service has one at a time.
type action struct {
	ctx      context.Context
	cancel   context.CancelFunc
	run      *run
	target   Target
	priority budget.Priority
	// committed marks an action that has spent its budget, and so is left to finish.
	committed bool
	// overtaken marks one during which a reading or a pause came too late to count.
	overtaken bool
}

// act starts do, unless an action of the right priority is under way.
func (s *service) act(priority budget.Priority, do func(*action)) {
	if s.action != nil && s.action.priority != priority {
		s.dropAction()
	}
	if s.action != nil {
		return
	}
	a := &action{run: s.run, target: s.spec.Target, priority: priority}
	a.ctx, a.cancel = context.WithCancel(a.run.ctx)
	s.action = a
	a.run.actions.Add(1)
	a.run.group.Go(func() {
		defer a.run.actions.Add(-1)
		defer a.cancel()
		do(a)
	})
}

func (s *service) dropAction() {
	if s.action != nil && !s.action.committed {
		s.action.cancel()
		s.action = nil
	}
}

// within runs f under the lock, unless the action has been dropped. It reports whether f ran and returned true.
func (s *service) within(a *action, f func() bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.action == a && s.run == a.run && f()
}

// manyActions is where services stop waiting for their first counts, and look again at their next reading.
const manyActions = 200

// learnCounts gets the first counts, ahead of other services' if the load is more than the minimum can carry.
func (s *service) learnCounts() {
	p, guess := s.spec.Policy, s.status.Reading
	guess.Desired, guess.Running = p.Min, p.Min
	_, decision := p.Decide(s.before, guess)
	urgent := decision.Desired > p.Min
	if !urgent && s.run.actions.Load() >= manyActions {
		return
	}
	s.act(budget.Priority(urgent), func(a *action) {
		counts, _ := a.target.Refresh(a.ctx, a.priority) // a failure is among the counts' problems
		s.within(a, func() bool {
			if s.action = nil; counts.Known || len(counts.Problems) > 0 {
				s.reconsider()
			}
			return true
		})
	})
}

// retries are the pauses between attempts at a change. After the last, the next reading tries again.
var retries = [...]time.Duration{250 * time.Millisecond, time.Second}

// change sets the count that a fresh read of the target calls for.
func (s *service) change(a *action) {
	for attempt := 0; ; attempt++ {
		err := s.attempt(a)
		again := s.within(a, func() bool {
			if err != nil && attempt < len(retries) && s.failure == nil {
				a.committed, a.overtaken = false, false
				return true
			}
			if s.action, s.failure = nil, err; err != nil {
				s.status.FailedChanges++
			} else if a.overtaken {
				s.reconsider()
				return false
			}
			s.report(a.target.Counts())
			s.finish()
			return false
		})
		if !again || !await.Time(a.ctx, retries[attempt]) {
			return
		}
	}
}

func (s *service) attempt(a *action) error {
	// The budget comes first: waiting for it would age the counts.
	if err := a.target.Reserve(a.ctx, a.priority); err != nil {
		return err
	}
	counts, err := a.target.Refresh(a.ctx, a.priority)
	if err != nil {
		return err
	}
	var decided ServiceStatus
	wanted := s.within(a, func() bool {
		if s.confirm(counts) && !s.pending && s.status.Pause == nil {
			return false // this reading has had its step
		}
		s.decide(counts)
		decided, a.committed = s.status, true
		return counts.Known && decided.Decision.Desired != counts.Desired
	})
	if !wanted || !a.run.mayWrite() {
		return nil
	}
	err = a.target.Set(a.ctx, decided.Decision.Desired)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.scaled(a.run, decided)
	} else if _, refused := errors.AsType[Refusal](err); !refused {
		s.unconfirmed = &decided
	}
	return err
}

// confirm reports whether the counts show that a change was made although its reply was lost.
func (s *service) confirm(counts Counts) bool {
	tried := s.unconfirmed
	if tried == nil || !counts.Known || counts.Desired == tried.Reading.Desired {
		return false
	}
	if s.unconfirmed = nil; counts.Desired != tried.Decision.Desired {
		return false
	}
	s.scaled(s.run, *tried)
	return true
}

// scaled takes note of a change that has been made. Readings may have come while it was on its way.
func (s *service) scaled(r *run, decided ServiceStatus) {
	at, from, to := decided.Reading.Time, decided.Reading.Desired, decided.Decision.Desired
	// The policy would learn of the cooldown from the next reading, but a failover may come first.
	if to > from {
		s.state.LastOut = at
		s.status.ScaleOuts++
	} else {
		s.state.LastIn = at
		s.status.ScaleIns++
	}
	// Deciding on this reading again, as a pause does, must not forget the change.
	s.before.Memo, s.unconfirmed = s.state.Memo, nil
	newest := s.status.Reading.Time.Equal(at)
	if newest {
		s.status.Reading, s.status.Decision, s.pending = decided.Reading, decided.Decision, false
	}
	r.Log.Info("scaled", "service", s.spec.ID, "from", from, "to", to, "reason", decided.Decision.Reason)
	for _, observe := range r.Observers {
		observe(Event{ServiceStatus: decided, Changed: true, Overtaken: !newest})
	}
	await.Nudge(r.changed)
}
