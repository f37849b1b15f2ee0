package agent

import (
	"slices"
	"strings"
	"time"
)

// A cause is why an instance is drained. Hooks receive it as it is spelt here.
type cause string

const (
	spotTerminate cause = "spot-terminate"
	spotStop      cause = "spot-stop"
	spotHibernate cause = "spot-hibernate"
	scaleIn       cause = "scale-in"
	retirement    cause = "retirement"
	rebalance     cause = "rebalance"
	operator      cause = "operator"
)

func (c cause) spot() bool { return strings.HasPrefix(string(c), "spot-") }

// voluntary reports a cause that takes nothing away.
func (c cause) voluntary() bool { return c == operator || c == rebalance }

const (
	spotWarning = 2 * time.Minute
	// An instance that still runs this long after its notice's time has survived it.
	outlivedAfter = 5 * time.Minute
)

// An event calls for a drain.
type event struct {
	Cause    cause     `json:"cause"`
	Seen     time.Time `json:"seen"`
	Deadline time.Time `json:"deadline"`
}

// A notice is a Spot instance-action. The zero value is none.
type notice struct {
	Cause cause     `json:"cause"`
	Time  time.Time `json:"time"` // zero if it could not be read
}

func (n notice) same(other notice) bool { return n.Cause == other.Cause && n.Time.Equal(other.Time) }

// event trusts the notice's time only as far as AWS's promise goes, since our clock may be slow.
func (n notice) event(now time.Time) event {
	deadline := now.Add(spotWarning)
	if n.Cause == spotHibernate {
		deadline = now
	}
	if !n.Time.IsZero() && n.Time.Before(deadline) {
		deadline = n.Time
	}
	return event{n.Cause, now, deadline}
}

// signals is what instance metadata last said. A read that fails leaves its part as it was.
type signals struct {
	spot       notice
	retirement time.Time // of the next one
	lifecycle  string
	served     bool   // lifecycle has been InService
	rebalance  string // when the recommendation was issued

	spotKnown, retirementKnown, lifecycleKnown, rebalanceKnown bool
}

// events lists what calls for a drain now, apart from a notice that the instance has outlived.
func (s signals) events(now time.Time, drainTimeout time.Duration, outlived notice) []event {
	var events []event
	if s.spot.Cause != "" && !s.spot.same(outlived) {
		events = append(events, s.spot.event(now))
	}
	// Warmed is also how an instance of a warm pool starts its life.
	if strings.HasSuffix(s.lifecycle, "Terminated") || s.served && s.warmed() {
		events = append(events, event{scaleIn, now, now.Add(drainTimeout)})
	}
	if s.retiring(now, drainTimeout) {
		events = append(events, event{retirement, now, s.retirement})
	}
	return events
}

func (s signals) warmed() bool { return strings.HasPrefix(s.lifecycle, "Warmed:") }

func (s signals) retiring(now time.Time, drainTimeout time.Duration) bool {
	return !s.retirement.IsZero() && s.retirement.Sub(now) <= drainTimeout
}

// passed reports whether the instance is no longer threatened by e.
func (s signals) passed(e event, finished bool, now time.Time, drainTimeout time.Duration) bool {
	since := now.Sub(later(e.Seen, e.Deadline))
	switch {
	case e.Cause == scaleIn:
		return s.lifecycle == "InService"
	case e.Cause == rebalance:
		return s.rebalanceKnown && s.rebalance == ""
	case e.Cause == retirement:
		return s.retirementKnown && !s.retiring(now, drainTimeout)
	case !e.Cause.spot() || !s.spotKnown:
		return false
	case s.spot.Cause != "":
		return since > outlivedAfter && now.Sub(s.spot.Time) > outlivedAfter
	case e.Cause == spotTerminate:
		return since > time.Minute // the time is approximate
	}
	return finished || since > 10*time.Second
}

// merge adds e to a drain's events, and reports whether it is news: another cause or an earlier deadline.
func merge(events []event, e event) ([]event, bool) {
	i := slices.IndexFunc(events, func(old event) bool { return old.Cause == e.Cause })
	switch {
	case i < 0:
		return append(slices.Clone(events), e), true
	case e.Deadline.Before(events[i].Deadline):
		return slices.Replace(slices.Clone(events), i, i+1, e), true
	}
	return events, false
}

// urgent is the event whose deadline governs the drain.
func urgent(events []event) event {
	return slices.MinFunc(events, func(a, b event) int { return a.Deadline.Compare(b.Deadline) })
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
