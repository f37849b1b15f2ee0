package policy

import "math"

const (
	catchUp      = 0.14
	catchWait    = 0.1
	farWait      = 0.14
	farStart     = 1.5
	zBase        = 2.0
	zCredit      = 1.3
	zDebt        = 0.25
	zLevel       = 0.16
	zYoung       = 0.28
	creditUnit   = 1.1
	arrivalLead  = 1.7
	arrivalWait  = 1.1
	arrivalFloor = 0.26
	noiseSpan    = 1.6
	rateZ        = 0.21
	waitMargin   = 0.006
	spendWait    = 0.00048
	drainStart   = 1.1
	drainWait    = 0.065
	standing     = 0.079
	standNoise   = 0.15
	standMost    = 0.64
	inStretch    = 1.0
	cautionIn    = 0.97
	outExtra     = 0.081
	spendNear    = 0.1
	revertIn     = 0.05
	revertOut    = 0.05
	revertMemory = 10.0
	zLeast       = 1.0
	jobReserve   = 2.0
)

// An outlook is what is known and expected at one reading. Times are in seconds.
type outlook struct {
	*waiting
	wait, startUp, lead float64
	rateKnown           bool
	perTask, rateDoubt  float64
	backlog, held       float64
	running, pending    float64
}

func (w *waiting) outlook(p *Policy, r *Reading) outlook {
	wait, interval := p.MaxWait.Seconds(), p.interval(r).Seconds()
	o := outlook{waiting: w, wait: wait, startUp: max(w.starts.seconds(wait), interval, 1), backlog: min(r.MessageCount.N, mostMessages)}
	o.lead = o.startUp + leadPoll*interval + leadWait*wait
	o.held = min(r.Unacknowledged.N, o.backlog, o.inHand())
	if w.counted {
		o.perTask, o.rateDoubt, o.rateKnown = w.rate.perSecond(wait), w.rate.doubt(), w.rate.known()
	} else {
		proven, slowest := w.response.proven(), w.response.slowest(wait)
		o.perTask, o.rateKnown = max(proven, slowest), proven > slowest
	}
	// Tasks that scale-in protection keeps above the desired count may go at any moment.
	o.running = float64(min(r.Running, r.Desired))
	o.pending = float64(r.Desired) - o.running
	return o
}

// job is the time of one message, if a task takes one at a time.
func (o *outlook) job() float64 { return 1 / o.perTask }

// inHand is how many unacknowledged messages are taken to be at work. Any more must be waiting in a prefetch buffer.
func (o *outlook) inHand() float64 {
	if !o.counted {
		return mostMessages
	}
	return inHandWait * o.wait * o.forecast.level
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

func (o *outlook) margin() float64 {
	level := o.forecast.level
	flow := max(level, o.running*o.perTask) * o.startUp * noiseSpan
	variance := flow + square(rateZ*flow*o.rateDoubt) + square(o.forecast.doubt()*max(arrivalFloor*o.startUp, o.startUp*arrivalLead-arrivalWait*o.wait))
	c := o.ledger.credit / (creditUnit*max(o.ledger.usual, level)*o.lead + 1)
	z := zBase - zCredit*math.Log1p(max(c, 0)) + zDebt*max(-c, 0)
	z += zLevel * math.Log((level+o.ledger.usual/20+tiny)/(o.ledger.usual+tiny))
	z += zYoung / (1 + o.forecast.watched/o.lead/10)
	z = max(z, 1-zLeast)
	m := z*math.Sqrt(variance) + (waitMargin-spendWait*math.Log1p(max(c, 0)))*o.wait*level
	if o.held > 0 {
		job := 1 / o.perTask
		m = max(m, level*min(jobReserve*job, (o.wait-job)/2))
	}
	return m
}

func (o *outlook) least(margin, stretch float64) float64 {
	c := o.ledger.credit / (creditUnit*max(o.ledger.usual, o.forecast.level)*o.lead + 1)
	near := o.startUp*(catchUp+spendNear*math.Log1p(max(c, 0))) + o.wait*catchWait
	far := (near + farWait*o.wait + farStart*o.startUp) * stretch
	ready := max(0, o.startUp-o.starts.age)
	most := math.Inf(-1)
	for i := range 6 {
		t := near + (far-near)*float64(i*i)/25
		x := o.startUp + t
		short := (o.due(x)+margin-revertOut*max(0, o.forecast.level-o.forecast.slow)*max(0, x-o.wait))/o.perTask - o.running*x - o.pending*(x-ready)
		most = max(most, short/t, short/x)
	}
	return o.running + o.pending + most
}

func (o *outlook) useful(margin float64) float64 {
	h := drainStart*o.startUp + drainWait*o.wait
	keep := standing*max(0, o.forecast.level*o.wait-margin) + standNoise*o.forecast.doubt()*o.lead
	keep = o.held + min(keep, o.forecast.level*o.wait*standMost)
	return (o.forecast.arrivals(h, o.lead) + o.backlog - keep + h*revertIn*max(0, o.forecast.slow-o.forecast.level)) / h / o.perTask
}

// expectedWait is the time in which a message that arrives now should be finished.
func (o *outlook) expectedWait() float64 {
	work, ready := o.backlog/o.perTask, max(0, o.startUp-o.starts.age)
	if o.running > 0 && (o.pending == 0 || work <= o.running*ready) {
		return max(work/o.running, 1/o.perTask)
	}
	return ready + max((work-o.running*ready)/max(o.running+o.pending, 1), 1/o.perTask)
}
