// Package backfill decides how much On-Demand capacity stands in for missing Spot
// capacity. It is pure, and serves Auto Scaling groups and ECS services alike.
package backfill

import (
	"fmt"
	"time"
)

// A Rule covers a Spot shortfall quickly and hands it back slowly.
type Rule struct {
	// Grace is how long a gap with no explanation is left alone.
	Grace time.Duration
	// SteadyFor is how long Spot capacity must be ready before it takes over.
	SteadyFor time.Duration
	// StepInterval is the time between steps of a hand-back.
	StepInterval time.Duration
}

const (
	maxDoublings = 2                // of SteadyFor, so that a hand-back still ends within ten minutes
	forgetAfter  = 30 * time.Minute // a relapse this old no longer slows a hand-back
	steps        = 5                // in a whole hand-back
	smallestStep = 2
)

// A Reading is both sides at one moment, in instances or tasks.
type Reading struct {
	Time time.Time

	Wanted   int // on Spot
	Ready    int // on Spot, in service and healthy
	Starting int // on Spot, launched and not yet ready
	// Refused is the part of the gap for which a launch has failed, and Failure is that launch's message.
	Refused int
	Failure string

	// Backfill is the On-Demand capacity that has been asked for in Spot's place.
	Backfill int
	// Room is the most that Backfill may be.
	Room int
	// Arriving marks On-Demand capacity that has been asked for and is not ready.
	Arriving bool
	// Blocked is why On-Demand cannot launch, if it cannot.
	Blocked string
}

// Shortfall is the Spot capacity that is wanted and not on its way.
func (r Reading) Shortfall() int { return max(0, r.Wanted-r.Ready-r.Starting) }

// A Decision is an amount of backfill and the reason for it.
type Decision struct {
	Backfill int
	Reason   string
	// Trouble is set when a shortfall is left uncovered for a cause that an operator must remove.
	Trouble Trouble
}

// Trouble is a cause that more On-Demand capacity cannot cure.
type Trouble string

// The kinds of trouble.
const (
	TroubleAtMaximum Trouble = "backfill-at-maximum"
	TroubleBlocked   Trouble = "backfill-blocked"
	TroubleLaunch    Trouble = "launch-failing"
	TroubleSuspended Trouble = "process-suspended"
)

// State is what the rule remembers. It holds only timers: with the zero State
// the rule keeps the backfill it finds, and waits out each delay again.
type State struct {
	gap, ready level
	launched   int // Ready plus Starting at the last reading
	stepped    time.Time

	recovering bool // Spot has been covered for, and has since come back
	relapses   int
	relapsed   time.Time
}

// Decide returns the next state and the backfill to ask for.
func (rule Rule) Decide(s State, r Reading) (State, Decision) {
	s = s.observe(r)
	shortfall := r.Shortfall()
	due := s.gap.heldFor(rule.Grace, r.Time)
	if Classify(r.Failure) != Shared {
		due = max(due, min(r.Refused, shortfall))
	}
	if due > r.Backfill {
		return s, cover(r, due)
	}

	// Only Spot that has stayed ready is trusted to take over.
	wait := rule.SteadyFor << min(s.relapses, maxDoublings)
	needed := max(0, r.Wanted-s.ready.heldFor(wait, r.Time))
	switch {
	case r.Backfill > r.Wanted:
		return s, Decision{Backfill: r.Wanted, Reason: fmt.Sprintf("only %d wanted in all", r.Wanted)}
	case r.Backfill > needed:
		keep := r.Backfill
		if r.Time.Sub(s.stepped) >= rule.StepInterval {
			s.stepped = r.Time
			keep = max(needed, r.Backfill-max(smallestStep, (r.Wanted+steps-1)/steps))
		}
		if shortfall == needed && shortfall > 0 {
			return s, Decision{Backfill: keep, Reason: "less is needed: " + describe(r)}
		}
		return s, Decision{Backfill: keep, Reason: fmt.Sprintf("handing back: %d of %d ready on Spot", r.Ready, r.Wanted)}
	case shortfall > r.Backfill:
		return s, Decision{Backfill: r.Backfill, Reason: describe(r) + fmt.Sprintf("; covered if it lasts %s", rule.Grace)}
	case r.Backfill > shortfall:
		return s, Decision{Backfill: r.Backfill, Reason: fmt.Sprintf("%d of %d ready on Spot; each takes over once it has been ready for %s", r.Ready, r.Wanted, wait)}
	case shortfall > 0:
		return s, hold(r)
	}
	return s, Decision{Reason: "Spot has what is wanted"}
}

func (s State) observe(r Reading) State {
	launched, shortfall := r.Ready+r.Starting, r.Shortfall()
	switch {
	case launched > s.launched:
		s.gap = nil // a large scale-out takes a while, and is no shortage while it moves
		s.recovering = s.recovering || r.Backfill > 0 && s.ready != nil
	case launched < s.launched && shortfall > 0 && s.recovering:
		s.recovering, s.relapses, s.relapsed = false, s.relapses+1, r.Time
	}
	if r.Time.Sub(s.relapsed) > forgetAfter {
		s.relapses = 0
	}
	if r.Backfill == 0 && r.Time.Sub(s.stepped) > forgetAfter {
		s.recovering = false
	}
	s.launched, s.gap, s.ready = launched, s.gap.with(shortfall, r.Time), s.ready.with(r.Ready, r.Time)
	return s
}

// cover raises the backfill to due, as far as that can help.
func cover(r Reading, due int) Decision {
	d := hold(r)
	switch {
	case d.Trouble == TroubleBlocked:
	case d.Trouble == TroubleLaunch && r.Backfill == 0:
		// Messages are free text, so one launch tests whether On-Demand shares the fault.
		d.Backfill = min(1, r.Room)
	case d.Trouble == TroubleLaunch && r.Arriving:
	case due > r.Room:
		d.Backfill, d.Trouble = max(r.Backfill, r.Room), TroubleAtMaximum
		d.Reason += fmt.Sprintf("; the On-Demand maximum leaves room for %d", d.Backfill)
	default:
		d.Backfill = due
	}
	return d
}

// hold keeps the backfill, and says what is wrong.
func hold(r Reading) Decision {
	d := Decision{Backfill: r.Backfill, Reason: describe(r)}
	if r.Blocked != "" {
		d.Trouble, d.Reason = TroubleBlocked, d.Reason+"; On-Demand cannot launch either: "+r.Blocked
	} else if Classify(r.Failure) == Shared {
		d.Trouble = TroubleLaunch
	}
	return d
}

func describe(r Reading) string {
	text := fmt.Sprintf("Spot is %d short of %d", r.Shortfall(), r.Wanted)
	if r.Failure != "" {
		text += ": " + r.Failure
	}
	return text
}
