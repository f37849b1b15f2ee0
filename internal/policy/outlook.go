package policy

// A lead is the time that a change takes to tell: a start-up, the delay in noticing, and a part
// of the allowed wait. The rule's times are counted in leads, so that they suit any service.
const (
	leadPolls = 0.25
	leadWait  = 0.16
)

// An outlook is what is known and expected at one reading. Times are in seconds.
type outlook struct {
	*waiting
	wait, startUp, lead, interval float64
	rateKnown                     bool
	perTask, rateDoubt            float64
	// Of the backlog, consumers have the unacknowledged, and held is the part of those that is at work.
	backlog, unacknowledged, held float64
	running, pending              float64
}

func (w *waiting) outlook(p *Policy, r *Reading) outlook {
	wait, interval := p.MaxWait.Seconds(), p.interval(r).Seconds()
	o := outlook{waiting: w, wait: wait, interval: interval, startUp: max(w.starts.seconds(), interval, 1), backlog: min(r.MessageCount.N, mostMessages)}
	o.lead = o.startUp + leadPolls*interval + leadWait*wait
	if w.counted {
		o.perTask, o.rateDoubt, o.rateKnown = w.rate.perSecond(wait), w.rate.doubt(), w.rate.known()
	} else {
		proven, slowest := w.drain.proven, w.drain.slowest(wait)
		o.perTask, o.rateKnown = max(proven, slowest), proven > slowest
	}
	// Tasks that scale-in protection keeps above the desired count may go at any moment.
	o.running = float64(min(r.Running, r.Desired))
	o.pending = float64(r.Desired) - o.running
	o.unacknowledged = min(r.Unacknowledged.N, o.backlog)
	o.held = min(o.unacknowledged, o.inHand())
	return o
}

func (o *outlook) count() float64 { return o.running + o.pending }

// rateSure is false while the tasks may be much faster than we think.
func (o *outlook) rateSure() bool { return o.counted && o.rateKnown && !o.rate.stale }

// ready is the time until the pending tasks work.
func (o *outlook) ready() float64 { return max(0, o.startUp-o.starts.age) }

// job is the time of one message, if a task takes one at a time.
func (o *outlook) job() float64 { return 1 / o.perTask }

func (o *outlook) doubtInTasks() float64 { return o.forecast.doubt() / o.perTask }

// feedable is the most tasks that would each get a message once they had started.
func (o *outlook) feedable() float64 { return o.backlog + o.forecast.arrivals(o.startUp, o.lead) }

// The longest that a job on one of several threads is taken to be, as a part of the allowed
// wait: usually, and once the consumers are known to take all the messages that they can get.
const (
	inHandWait = 0.6
	hoardWait  = 0.05
)

// inHand is how many unacknowledged messages are taken to be at work. Any more must be waiting in a prefetch buffer.
func (o *outlook) inHand() float64 {
	if !o.counted {
		return mostMessages
	}
	part := inHandWait
	if o.hoards {
		part = hoardWait
	}
	return max(o.running, part*o.wait*max(o.forecast.level, o.running*o.perTask))
}

// overdue is the number of queued messages that are already late.
func (o *outlook) overdue() float64 { return o.last.backlog - o.ledger.within(o.wait, o.wait) }

// due is the number of messages that must be finished within t from now.
func (o *outlook) due(t float64) float64 {
	if t < o.wait {
		return o.backlog - o.ledger.within(o.wait-t, o.wait)
	}
	return o.backlog + o.forecast.arrivals(t-o.wait, o.lead)
}

// expectedWait is the time in which a message that arrives now should be finished, if the count stays.
func (o *outlook) expectedWait() Value {
	work := o.backlog / o.perTask
	switch {
	case !o.rateKnown:
		return Value{}
	case o.running > 0 && (o.pending == 0 || work <= o.running*o.ready()):
		return Known(max(work/o.running, o.job()))
	}
	return Known(o.ready() + max((work-o.running*o.ready())/max(o.count(), 1), o.job()))
}
