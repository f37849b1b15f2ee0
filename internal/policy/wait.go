package policy

import "time"

// forWait is the wait-time rule. The count rises when the allowed wait is at risk and
// falls when the queue is about to run dry. In between it stays, and the queue takes up the noise.
func (d *draft) forWait() need {
	p, r, w := d.policy, &d.reading, &d.state.waiting
	if !r.MessageCount.Known {
		return w.whileBlind(p, r)
	}
	if w.last.at.IsZero() {
		w.recall(&d.state.Memo)
	}
	w.observe(p, r, d.state.proposed.from != r.Desired)
	o := w.outlook(p, r)
	o.keepIn(&d.state.Memo)

	margin := o.margin()
	n := need{out: o.scaleOut(margin), in: o.scaleIn(margin)}
	if d.quietLongEnough() {
		n.in = 0
	}
	n.out, n.in = min(n.out, w.ceiling.most()), min(n.in, w.ceiling.most())
	n.out = windowed(&w.out, n.out, p.Out.Window, r.Time)
	n.in = windowed(&w.in, n.in, p.inWindow(r), r.Time)

	d.ExpectedWait = o.expectedWait()
	n.whyOut = o.explain(d.ExpectedWait, max(n.in, n.out))
	n.whyIn = n.whyOut
	d.concern = o.concern()
	return n
}

// whileBlind covers the arrivals last seen. The count may have been left a little short, to let the queue fill.
func (w *waiting) whileBlind(p *Policy, r *Reading) need {
	o := w.outlook(p, r)
	if !o.rateSure() || r.Time.Sub(w.last.at).Seconds() < o.lead {
		return need{}
	}
	count := min(ceil(w.forecast.level/o.perTask), w.ceiling.most(), w.last.feeds)
	if count <= r.Desired || r.Desired == 0 {
		return need{}
	}
	return need{out: count, whyOut: "last seen " + o.arrivals() + " at " + number(o.perTask) + "/s a task: needs " + tasks(count)}
}

// windowed is the largest count asked for within a stabilization window.
func windowed(l *peakList, count int, span time.Duration, now time.Time) int {
	if span <= 0 {
		return count
	}
	*l = l.with(point{now, float64(count)}, span)
	return int(l.within(span, now).N)
}

// A need too close to the present count is not worth a change.
const (
	slackOut   = 0.011 // of the count
	slackIn    = 0.057
	slackTasks = 0.02
	slackDoubt = 0.34 // of the forecast's error, on scale-in
	// extraDoubt is the part of that error that a change adds, so that the next comes later.
	extraDoubt = 0.098
)

const (
	// hoardGrowth is the most tasks, over those that the arrivals need, while new ones can get only new messages.
	hoardGrowth = 2.0
	// guessEvidence is the number of finished messages below which a rate is still a guess.
	guessEvidence = 16.0
	// A queue may be chance until it has lasted chanceWait of the wait, or is chanceQueue times what is in hand.
	chanceWait  = 0.25
	chanceQueue = 3.0
	// The very first reading starts tasks if there are at most coldTasks, with over coldQueue messages for each.
	coldTasks = 4.0
	coldQueue = 100.0
)

// scaleOut is the count to rise to, or 0.
func (o *outlook) scaleOut(margin float64) int {
	if o.backlog == 0 || !o.rateSure() && !o.plainlyShort() {
		return 0
	}
	out := o.onTime(margin)
	if out <= o.count()*(1+slackOut)+slackTasks {
		return 0
	}
	out += extraDoubt * o.doubtInTasks()
	if !o.rateKnown || o.counted && o.rate.busy.finished < guessEvidence {
		// A guess is worth one doubling a start-up, and no more tasks than messages.
		return ceil(min(out, 2*o.running+4, o.backlog))
	}
	if o.last.hoarded {
		out = min(out, hoardGrowth*o.forecast.level/o.perTask)
	}
	return ceil(min(out, o.feedable()))
}

// plainlyShort reports whether a queue shows the tasks to be too few, whatever their rate.
func (o *outlook) plainlyShort() bool {
	switch {
	case o.count() == 0:
		return true
	case o.forecast.watched == 0:
		// One reading cannot tell a healthy queue from a growing one. A guess is made only where it is cheap.
		return o.count() <= coldTasks && o.backlog > coldQueue*max(o.unacknowledged, o.count())
	case !o.last.busy && !o.last.hoarded:
		return false
	}
	return o.counted || o.drain.busySeconds > o.wait*chanceWait || o.backlog > chanceQueue*max(o.held, o.count())
}

const (
	// holdDoubt is how many leads of the forecast's error a scale-in must leave room for, on top of the margin.
	holdDoubt = 0.76
	// warmUp is how long, in leads, a service is watched before its first scale-in.
	warmUp = 0.27
)

// scaleIn is the count to fall to, or the present one.
func (o *outlook) scaleIn(margin float64) int {
	count := o.count()
	in := max(o.keptBusy(margin)-slackTasks, o.forQueued(), o.onTime(margin+holdDoubt*o.forecast.doubt()*o.lead))
	in = min(in, o.feedable()+max(margin, 0))
	if in > 0 && in >= count*(1-slackIn)-slackDoubt*o.doubtInTasks() {
		in = count
	} else {
		in += extraDoubt * o.doubtInTasks()
	}
	switch {
	case o.forecast.watched < warmUp*o.lead:
		in = count
	case !o.everBusy():
		in = o.probe(probeCalm * o.lead)
	case !o.counted:
		in = min(in, o.probe(o.lead))
	case o.rate.stale:
		in = min(in, o.probe(recentMemory*o.lead))
	}
	if o.job() > longestStop.Seconds() {
		in = max(in, o.backlog) // a job cut short starts again from nothing
	}
	return ceil(clamp(in, 0, count))
}

// longestStop is the most time that ECS gives a stopped task to end its job.
const longestStop = 2 * time.Minute

const (
	// probeCalm is how long, in leads, no message must have waited before a step down.
	probeCalm = 0.12
	// probeWait is the part of the allowed wait that a step too far may use up while the tasks start again.
	probeWait = 0.38
)

// probe steps down in search of a queue, since only a queue shows the rate per task.
func (o *outlook) probe(afterCalm float64) float64 {
	count := o.count()
	// Stopped tasks go on with their jobs, so a step shows only after one job's time.
	if o.calm < max(afterCalm, min(o.unacknowledged*o.job()/max(o.running, 1), o.wait)) {
		return count
	}
	in := min(count-1, count*(1-probeWait*o.wait/(o.wait+o.lead)))
	if o.forecast.level*o.lead >= 1 {
		in = max(in, 1)
	}
	return max(in, o.drain.load)
}
