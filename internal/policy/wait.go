package policy

import "time"

const (
	leadWait   = 0.097
	leadPoll   = 2.4
	deadOut    = 0.018
	roundOut   = 0.15
	deadIn     = 0.078
	roundIn    = 0.076
	noiseIn    = 0.061
	probeShare = 0.27
	probeWait  = 0.42
	probeCalm  = 0.21
	warmUp     = 0.38
	inHandWait = 0.4
)

// longestStop is the most time that ECS gives a stopped task to end its job.
const longestStop = 2 * time.Minute

// forWait is the wait-time rule. The count rises when the allowed wait is at risk and
// falls when the queue is about to run dry. In between it stays, and the queue takes up the noise.
func (d *draft) forWait() need {
	p, r, w := d.policy, &d.reading, &d.state.waiting
	if !r.MessageCount.Known {
		return need{}
	}
	if w.last.at.IsZero() {
		w.recall(&d.state.Memo)
	}
	w.observe(p, r, d.state.proposed.from != r.Desired)
	o := w.outlook(p, r)
	o.keepIn(&d.state.Memo)

	n := need{out: o.scaleOut(), in: o.scaleIn()}
	if d.quietLongEnough() {
		n.in = 0
	}
	n.out, n.in = min(n.out, w.ceiling.most()), min(n.in, w.ceiling.most())
	n.out = windowed(&w.out, n.out, p.Out.Window, r.Time)
	n.in = windowed(&w.in, n.in, p.inWindow(r), r.Time)

	d.ExpectedWait = Known(o.expectedWait())
	n.whyOut = o.explain(d.ExpectedWait.N, max(n.in, n.out))
	n.whyIn = n.whyOut
	d.concern = o.concern()
	return n
}

// windowed is the largest count asked for within a stabilization window.
func windowed(l *peakList, count int, span time.Duration, now time.Time) int {
	if span <= 0 {
		return count
	}
	*l = l.with(point{now, float64(count)}, span)
	return int(l.within(span, now).N)
}

// scaleOut is the count to rise to, or 0.
func (o *outlook) scaleOut() int {
	count := o.running + o.pending
	switch {
	case o.backlog == 0:
		return 0
	case !o.rateKnown && (!o.last.busy || o.forecast.watched == 0 && count > 0):
		return 0 // nothing shows yet that the tasks are too few
	}
	out := o.least(o.margin(), 1)
	if out <= count*(1+deadOut)+roundOut {
		return 0
	}
	out += outExtra * o.forecast.doubt() / o.perTask
	if !o.rateKnown {
		out = min(out, 2*o.running+4) // a guess is worth one doubling a start-up
	}
	// A task with no message does nothing for the wait.
	return ceil(min(out, o.backlog+o.forecast.arrivals(o.startUp, o.lead)))
}

// scaleIn is the count to fall to, or the present one.
func (o *outlook) scaleIn() int {
	count, margin := o.running+o.pending, o.margin()
	in := max(o.useful(margin)-roundIn, o.least(margin+cautionIn*o.forecast.doubt()*o.lead, inStretch))
	in = min(in, o.backlog+o.forecast.arrivals(o.startUp, o.lead)+max(margin, 0))
	switch {
	case o.forecast.watched < warmUp*o.lead:
		in = count
	case o.everBusy():
	case o.calm < probeCalm*o.lead:
		in = count
	default:
		// Only a queue shows the rate. Step down to one, by no more than the wait can absorb while tasks start again.
		in = min(count-1, count*(1-min(probeShare, probeWait*o.wait/(o.wait+o.lead))))
		if o.forecast.level*o.lead >= 1 {
			in = max(in, 1)
		}
	}
	if o.job() > longestStop.Seconds() {
		in = max(in, o.backlog) // a job cut short starts again from nothing
	}
	if in >= count*(1-deadIn)-noiseIn*o.forecast.doubt()/o.perTask && in > 0 {
		return int(count)
	}
	return ceil(clamp(in, 0, count))
}
