package policy

import "math"

// The constants here and in forecast.go are ratios without units. docs/wait-time.md says how they were chosen.

// Tasks launched now must have caught up soon after they start, and must keep up until far after.
const (
	soonStartUps = 0.36
	soonWait     = 0.065
	soonCredit   = 0.33 // more start-ups, as credit allows a short spell of lateness
	farStartUps  = 0.62
	farWait      = 0.47
)

// onTime is the least count that finishes each message by its deadline, with margin messages to spare.
func (o *outlook) onTime(margin float64) float64 {
	soon := o.startUp*(soonStartUps+soonCredit*math.Log1p(max(o.credit(), 0))) + o.wait*soonWait
	span, more := farStartUps*o.startUp+farWait*o.wait, math.Inf(-1)
	for _, part := range [...]float64{0, 1.0 / 9, 4.0 / 9, 1} {
		worked := soon + part*span
		t := o.startUp + worked
		short := (o.due(t)+margin)/o.perTask - o.running*t - o.pending*(t-o.ready()) // task-seconds
		// An added task works only once it has started. A stopped one is missed from now on.
		more = max(more, short/worked, short/t)
	}
	return o.count() + more
}

// forQueued is the least count that finishes the messages already queued in time. It looks
// at deadlines that come before a new task could help, which a stop could still miss.
func (o *outlook) forQueued() float64 {
	const steps = 8
	least, step := 0.0, o.wait/steps
	for i := 1.0; i < steps; i++ {
		least = max(least, o.due((i+1)*step)/o.perTask/(i*step))
	}
	return least
}

// A stop costs a start-up if the task is needed again, so the queue is left to drain over more than that.
const (
	drainStartUps = 0.85
	drainWait     = 0.86
	// drainTrend is how many leads ahead a rising trend keeps tasks from being stopped.
	drainTrend = 4.1
	// The queue that is kept to feed tasks through a lull: a part of what the wait
	// leaves after several margins, and some leads of the forecast's error.
	standingWait    = 0.15
	standingMargins = 2.9
	standingDoubt   = 0.64
)

// keptBusy is the most tasks that the queue and the coming arrivals keep busy.
func (o *outlook) keptBusy(margin float64) float64 {
	f := &o.forecast
	// Of what threads hold, a little is let go, in case it is a prefetch buffer.
	atWork := max(min(o.held, o.running), 0.9*o.held)
	standing := atWork + standingWait*max(0, f.level*o.wait-standingMargins*margin) + standingDoubt*f.doubt()*o.lead
	drain := (o.backlog - standing) / (drainStartUps*o.startUp + drainWait*o.wait)
	return (f.level + drainTrend*f.trend*o.lead + drain) / o.perTask
}

const (
	// rateError is the part of the doubt in the rate per task that the margin covers.
	rateError = 0.11
	// Arrivals are a risk for about a start-up, less the part of the wait for which they can queue.
	blindStartUps = 1.1
	blindWait     = 0.54

	// The margin in standard deviations, and what credit, debt and a peak in the traffic do to it.
	deviations      = 1.6
	deviationCredit = 0.65
	deviationDebt   = 0.2
	deviationPeak   = 0.098

	// One reading and a part of the wait are kept back until credit has been earned.
	unprovenWait   = 0.03
	unprovenCredit = 7.1
)

// margin is how many messages ahead of their deadlines to plan for. It covers the noise
// that was measured, and shrinks while fewer messages are late than the promise allows.
func (o *outlook) margin() float64 {
	level, credit, debt := o.forecast.level, max(o.credit(), 0), max(-o.credit(), 0)
	flow := max(level, o.running*o.perTask) * o.startUp
	blind := max(0, blindStartUps*o.startUp-blindWait*o.wait)
	noise := math.Sqrt(flow + square(rateError*flow*o.rateDoubt) + square(o.forecast.doubt()*blind))

	// A late minute at a peak costs more messages than one in a trough.
	peak := math.Log(level/(o.ledger.usual+tiny) + 0.05)
	z := deviations - deviationCredit*math.Log1p(credit) + deviationDebt*debt + deviationPeak*peak
	margin := z*noise + level*(o.interval+unprovenWait*o.wait)/(1+unprovenCredit*credit)
	return max(margin, 0) + o.reserve()
}

const (
	// jobReserve is how many usual jobs longer an unlucky message's may be.
	jobReserve = 2.0
	// roughReserve is the part of the wait kept back where the age of the queue is only inferred.
	roughReserve = 0.1
	// bufferReserve is how many times longer than the mean the fullest prefetch buffer may be.
	bufferReserve = 6.0
)

// reserve allows for the messages that consumers hold. They are not finished in order, and no new task can take them.
func (o *outlook) reserve() float64 {
	room := o.forecast.level * o.wait
	reserve := min(jobReserve*o.held, max(0, room-min(o.held, o.running))/2)
	if !o.counted {
		reserve += roughReserve * room
	}
	if o.hoards {
		reserve += min(bufferReserve*(o.unacknowledged-o.held), room/2)
	}
	return reserve
}

// credit is how many leads of traffic may yet be late. Below zero it is a debt.
func (o *outlook) credit() float64 {
	return o.ledger.credit / (max(o.ledger.usual, o.forecast.level)*o.lead + 1)
}
