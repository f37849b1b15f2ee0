package policy

import (
	"math"
	"time"
)

const (
	// staleCalm is how long, in leads, tasks that should be staleUse busy may go without a queue before their rate is learned anew.
	staleCalm = 5.0
	staleUse  = 0.85
	// recentMemory, in leads, smooths figures that should follow the present.
	recentMemory = 0.3
	// memoSlack is how far a learned figure may stray from the saved one. Each change is a write.
	memoSlack = 0.2
	// memoWeight is how many finished messages a saved rate counts for.
	memoWeight = 25.0
)

// waiting is what the wait-time mode has learned of a service.
type waiting struct {
	last     sample
	counted  bool // the source counts arrivals, so rate applies rather than drain
	forecast forecast
	ledger   ledger
	rate     taskRate
	hoards   bool    // consumers take more messages than they can finish in time
	swell    float64 // the backlog's recent growth
	drain    drain
	starts   startUp
	ceiling  ceiling
	calm     float64 // seconds at this count with no message waiting
	out, in  peakList
}

// recall starts from the saved figures, which new evidence soon outweighs.
func (w *waiting) recall(m *Memo) {
	if m.TaskRate > tiny && m.TaskRate < mostMessages {
		w.rate.busy, w.rate.settled, w.drain.proven = tally{memoWeight, memoWeight / m.TaskRate}, true, m.TaskRate
	}
	if m.StartUp > 0 && m.StartUp < creditMemory {
		w.starts.mean, w.starts.starts = m.StartUp, 1
	}
}

// keepIn brings the saved figures up to date.
func (o *outlook) keepIn(m *Memo) {
	update := func(saved *float64, learned float64) {
		if !(math.Abs(*saved-learned) <= memoSlack*learned) {
			*saved = significant(learned, 2)
		}
	}
	// The rate under a bottleneck is not the one to start from next time.
	if o.rateKnown && o.ceiling.tasks == 0 && o.rateDoubt < memoSlack/2 {
		update(&m.TaskRate, o.perTask)
	}
	if o.starts.starts > 0 {
		update(&m.StartUp, o.starts.mean)
	}
}

func (w *waiting) everBusy() bool {
	if w.counted {
		return w.rate.known()
	}
	return w.drain.proven > 0
}

// observe learns from the time since the last reading.
func (w *waiting) observe(p *Policy, r *Reading, countChanged bool) {
	last, gap := w.last, r.Time.Sub(w.last.at)
	if gap >= 0 && gap < max(p.Interval/4, time.Millisecond) && !last.at.IsZero() {
		return // too short a time to take a rate over
	}
	w.counted = r.countsArrivals()
	o := w.outlook(p, r)
	if w.last = sampleOf(r, o.inHand()); gap < 0 || last.at.IsZero() {
		return
	}
	longest := max(5*p.interval(r), time.Minute)
	f := w.last.since(&last, r.MessageReceiveRate, longest)
	if gap <= longest {
		w.starts.observe(last.running, r, f.seconds)
	}
	if !f.comparable {
		w.ledger.advance(w.forecast.level, f.seconds, o.wait)
		return
	}
	w.watchBuffers(&f, &last, &o)
	if f.counted {
		w.rate.observe(&f, min(last.backlog, w.last.backlog), o.wait, o.lead)
	} else {
		w.inferArrivals(&f, r, &o)
	}
	w.forecast.observe(f.arrived/f.seconds, f.seconds, o.lead)
	w.ledger.observe(&f, w.last.backlog, o.wait, o.lead)
	w.watchOutput(&f, &o)

	if w.calm += f.seconds; f.busy || w.last.hoarded || f.growth > 2*math.Sqrt(last.backlog+f.tasks) || countChanged {
		w.calm = 0
	}
	if w.calm > staleCalm*o.lead && w.forecast.level > staleUse*f.tasks*o.perTask {
		w.rate.stale = true
	}
}

// watchBuffers looks for a queue that has moved into the consumers' prefetch buffers.
func (w *waiting) watchBuffers(f *flow, last *sample, o *outlook) {
	now := &w.last
	switch {
	case now.hoarded && w.swell > 0:
		w.hoards = true
	case now.busy && now.held <= inHandWait*o.wait*o.perTask*f.tasks:
		w.hoards = false
	}
	// Buffers may be uneven, so only their growth shows that every task is at work.
	if (last.hoarded || last.busy) && (now.hoarded || now.busy) && (w.swell > 0 || !o.rateKnown) && !now.partial {
		f.busy = true
	}
	w.swell += share(f.seconds, recentMemory*o.lead) * (f.growth - w.swell)
}

func (w *waiting) inferArrivals(f *flow, r *Reading, o *outlook) {
	held := w.last.held
	if !r.Unacknowledged.Known {
		held = min(w.last.backlog, f.tasks)
	}
	f.arrived = f.growth + w.drain.finished(f, held, o.perTask)
	if w.ceiling.tasks == 0 {
		w.drain.observe(f, &w.last, held, o.wait, o.lead)
	}
}

// watchOutput keeps a ceiling on the count while more tasks would not help.
func (w *waiting) watchOutput(f *flow, o *outlook) {
	late := o.overdue() > 0
	switch c := &w.ceiling; {
	case w.counted && w.rate.stalled(o.wait):
		c.stall(f, o.lead)
	case c.stalled || !late && (w.counted || w.swell <= 0 || !f.busy):
		*c = ceiling{}
	case !w.counted && c.tasks == 0 && c.before.seconds > 0 && (!late || w.drain.busySeconds < firstPause*o.lead):
		// Without a counter a surge looks like a bottleneck, so the output from before it is kept until it has lasted.
	case o.rateKnown || !w.counted:
		c.observe(f, o.perTask, o.lead)
	}
}
