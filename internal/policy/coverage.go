package policy

import "time"

// coverage tracks how long the service has been watched without a break, so
// that a restart or an outage is not mistaken for calm.
type coverage struct {
	since, last  time.Time // the ends of the present run of complete readings
	quietSince   time.Time // zero while there is work
	unknownSince time.Time // zero while readings are complete
	received     Value
	window       time.Duration // the scale-in window at the last complete reading
}

func (p *Policy) interval(r *Reading) time.Duration { return max(p.Interval, r.Interval) }

// missing names a signal that the policy needs and the reading lacks.
func (p *Policy) missing(r *Reading) Signal {
	if r.Partial {
		return "part of the backlog"
	}
	if !r.MessageCount.Known && !p.Queueless && p.MaxWait > 0 {
		return MessageCount
	}
	for _, t := range p.Targets {
		// A service with no tasks has no CPU to report.
		if !r.Get(t.Signal).Known && (!t.Signal.averaged() || r.Desired > 0) {
			return t.Signal
		}
	}
	return ""
}

func (p *Policy) cover(c coverage, r *Reading, complete bool) coverage {
	gap, interval := r.Time.Sub(c.last), p.interval(r)
	if !complete {
		if c.unknownSince.IsZero() {
			c.unknownSince = r.Time
		}
		// One failed poll is forgiven, or a flaky source would never allow a scale-in.
		if gap > interval*3/2 {
			c.since, c.quietSince = time.Time{}, time.Time{}
		}
		return c
	}
	if c.since.IsZero() || gap < 0 || gap > max(3*interval, min(p.In.Window, time.Minute)) {
		c.since = r.Time
	}
	// Peaks from before the old window are forgotten, so a reload that lengthens it must watch the rest.
	if kept := c.last.Add(-c.window); p.inWindow(r) > c.window && kept.After(c.since) && gap >= 0 {
		c.since = kept
	}
	c.window = p.inWindow(r)
	switch {
	case !p.idle(r) || c.received.Known && r.MessagesReceived.Known && r.MessagesReceived != c.received:
		c.quietSince = time.Time{}
	case c.quietSince.IsZero() || gap < 0 || gap > max(3*interval, min(p.QuietPeriod/2, time.Minute)):
		c.quietSince = r.Time
	}
	c.last, c.unknownSince, c.received = r.Time, time.Time{}, r.MessagesReceived
	return c
}

// hasNewSignal reports whether the policy scales on something of which the state has no history, as after a reload.
func (p *Policy) hasNewSignal(s *State, r *Reading) bool {
	for _, t := range p.Targets {
		if r.Get(t.Signal).Known && len(s.peaksOf(t.Signal)) == 0 {
			return true
		}
	}
	return p.MaxWait > 0 && r.MessageCount.Known && s.waiting.last.at.IsZero()
}

// idle reports whether the reading proves that there is no work.
func (p *Policy) idle(r *Reading) bool {
	for _, t := range p.Targets {
		if !t.Signal.averaged() && r.Get(t.Signal).N > 0 {
			return false
		}
	}
	// A broker's average rate trails the last message, so the running total is believed first.
	return (r.MessageCount.Known || p.Queueless) && !r.hasWork() && (r.MessagesReceived.Known || r.MessageReceiveRate.N == 0)
}

func (r *Reading) hasWork() bool { return r.MessageCount.N > 0 || r.Unacknowledged.N > 0 }

// settleTime is how long approximate counts may take to become true.
const settleTime = time.Minute

// inWindow is the time that a low reading must last before it is believed.
func (p *Policy) inWindow(r *Reading) time.Duration {
	if r.Approximate {
		return max(p.In.Window, settleTime)
	}
	return p.In.Window
}

func (c coverage) watched(now time.Time) time.Duration { return lasted(c.since, now) }
func (c coverage) quiet(now time.Time) time.Duration   { return lasted(c.quietSince, now) }

// lasted is negative for something that has not begun, so it falls short even of a zero setting.
func lasted(since, now time.Time) time.Duration {
	if since.IsZero() {
		return -1
	}
	return now.Sub(since)
}
