package policy

import (
	"math"
	"time"
)

const (
	// staleCalm is how long, in leads, tasks that should be staleUse busy may go without a queue before their rate is learned anew.
	staleCalm = 10.0
	staleUse  = 0.85
	// memoSlack is how far a learned figure may stray from the saved one. Each change is a write.
	memoSlack = 0.2
	// memoWeight is how many finished messages a saved rate counts for.
	memoWeight = 25.0
)

// waiting is what the wait-time mode has learned of a service.
type waiting struct {
	last     sample
	counted  bool // the source counts arrivals, so rate applies rather than response
	forecast forecast
	ledger   ledger
	rate     taskRate
	response response
	starts   startUp
	ceiling  ceiling
	calm     float64 // seconds at this count with no message waiting
	out, in  peakList
}

// recall starts from the saved figures, which new evidence soon outweighs.
func (w *waiting) recall(m *Memo) {
	if m.TaskRate > tiny && m.TaskRate < mostMessages {
		w.rate.busy, w.response.fastest = tally{memoWeight, memoWeight / m.TaskRate}, m.TaskRate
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
	return w.response.samples > 0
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
	if f.counted {
		w.rate.observe(&f, min(last.backlog, w.last.backlog), o.wait, o.lead)
	} else {
		w.inferArrivals(&f, r, &o)
	}
	w.forecast.observe(f.arrived/f.seconds, f.seconds, o.lead)
	w.ledger.observe(&f, w.last.backlog, o.wait, o.lead)
	w.watchOutput(&f, &o)

	if w.calm += f.seconds; f.busy || countChanged {
		w.calm = 0
	}
	if w.calm > staleCalm*o.lead && w.forecast.level > staleUse*f.tasks*o.perTask {
		w.rate.busy = tally{}
	}
}

func (w *waiting) inferArrivals(f *flow, r *Reading, o *outlook) {
	held := w.last.held
	if !r.Unacknowledged.Known {
		held = min(w.last.backlog, f.tasks)
	}
	f.arrived = f.growth + w.response.finished(f, held, o.perTask)
	if w.ceiling.tasks == 0 {
		w.response.observe(f, held, o.lead)
	}
}

// watchOutput keeps a ceiling on the count while more tasks would not help.
func (w *waiting) watchOutput(f *flow, o *outlook) {
	switch c := &w.ceiling; {
	case w.counted && w.rate.stalled(o.wait):
		c.stall(f, o.lead)
	case c.stalled || o.overdue() <= 0:
		*c = ceiling{}
	case o.rateKnown:
		c.observe(f, o.perTask, o.lead)
	}
}
