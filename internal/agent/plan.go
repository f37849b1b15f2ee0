package agent

import "time"

const (
	// The first flush runs this long before deregistration, so that a rerouted user finds their session.
	headStart = 200 * time.Millisecond
	// Even when the deadline has passed, deregistration gets this long before the application is stopped.
	leastWait = time.Second
)

// A plan holds the two moments that a deadline fixes.
type plan struct {
	leaveBy time.Time // the last healthy target stays in service until then
	closeAt time.Time // the wait for the load balancers ends, and the final flush begins
}

// planFor works backwards from the deadline: a margin, the stop command, the final flush, late requests.
func planFor(e event, s Settings) plan {
	span := max(0, e.Deadline.Sub(e.Seen))
	var closing time.Duration
	if s.flushes() {
		closing += s.FlushTimeout
	}
	if s.StopCommand != "" {
		closing += s.StopTimeout
	}
	// Generous time limits must not squeeze out the wait: they are seldom used in full.
	wait := max(leastWait, span-min(span/20, 5*time.Second)-min(closing, span/2))
	return plan{leaveBy: e.Seen.Add(max(0, wait-s.LateRequestWindow)), closeAt: e.Seen.Add(wait)}
}

func (s Settings) flushes() bool { return s.FlushCommand != "" || s.FlushURL != "" }

// quietAfter is how long after deregistration a balancer may first be done with a target,
// and how long until it surely is.
func quietAfter(t traits, window time.Duration) (earliest, latest time.Duration) {
	const never = 24 * time.Hour
	if t.network {
		window *= 4 // users report two minutes, against an ALB's 10 to 25 seconds
	}
	if !t.delayKnown {
		return window, never
	}
	return window, max(window, t.delay)
}

// pace is how often one of size targets may poll, so that all of them together
// leave most of the account's ten calls a second to deregistration.
func pace(size int) time.Duration {
	return max(2*time.Second, time.Duration(size)*time.Second/2)
}
