package policy

import (
	"math"
	"time"
)

const (
	catchUp      = 0.18
	farWait      = 0.53
	farStart     = 0.56
	zBase        = 1.6
	zCredit      = 0.69
	zDebt        = 0.25
	creditUnit   = 1.4
	arrivalLead  = 0.68
	arrivalZ     = 1.7
	arrivalFloor = 0.059
	waitMargin   = 0.015
	drainStart   = 0.21
	drainWait    = 0.0055
	standing     = 0.031
	standNoise   = 0.044
	roundIn      = 0.18
	inStretch    = 5.2
	deadOut      = 0.007
	deadIn       = 0.0015
	probeShare   = 0.24
	warmUp       = 34.0
	leadWait     = 0.12
	roundOut     = 0.018
	zLevel       = 0.1
	catchWait    = 0.16
	cautionIn    = 0.97
)

// waiting is what the wait-time mode remembers.
type waiting struct {
	meter    meter
	forecast forecast
	ledger   ledger
	rate     taskRate
	startup  startup
	out, in  peakList
	calm     float64
}

func (w *waiting) lead(wait float64) float64 { return w.startup.seconds() + 10 + leadWait*wait }

func (w *waiting) observe(p *Policy, r *Reading) {
	last, wait := w.meter, p.MaxWait.Seconds()
	f, ok := w.meter.next(r, max(5*p.interval(r), 2*time.Minute))
	if !ok {
		return
	}
	w.startup.observe(last, r, f.seconds)
	if !f.counted {
		f.arrived = max(0, r.MessageCount.N-last.backlog)
	}
	w.rate.observe(f)
	w.forecast.observe(f.arrived, f.seconds, w.lead(wait))
	w.ledger.observe(f, r.MessageCount.N, wait)
	if w.calm += f.seconds; f.busy || r.Desired != last.desired {
		w.calm = 0
	}
}

type outlook struct {
	*waiting
	wait, start, lead, perTask float64
	backlog, running, pending  float64
}

func (o *outlook) due(x float64) float64 {
	if x < o.wait {
		return o.backlog - o.ledger.within(o.wait-x, o.wait)
	}
	return o.backlog + o.forecast.arrivals(x-o.wait, o.lead)
}

func (o *outlook) margin() float64 {
	flow := max(o.forecast.level, o.running*o.perTask)
	x := o.start * (1 + catchUp)
	variance := flow*x + square(flow*x*o.rate.doubt()) + square(arrivalZ*o.forecast.doubt()*max(arrivalFloor*o.start, o.start*(1+arrivalLead)-o.wait))
	c := o.ledger.credit / (creditUnit*max(o.ledger.mean, o.forecast.level)*o.lead + 1)
	z := zBase - zCredit*math.Log1p(max(c, 0)) + zDebt*math.Log1p(max(-c, 0))
	z += zLevel * math.Log((o.forecast.level+o.ledger.mean/20+1e-9)/(o.ledger.mean+1e-9))
	return z*math.Sqrt(variance) + waitMargin*o.wait*o.forecast.level
}

func (o *outlook) least(margin, stretch float64) float64 {
	near := max(o.start*catchUp+o.wait*catchWait, 5)
	far := (near + farWait*o.wait + farStart*o.start) * stretch
	ready := max(0, o.start-o.startup.age)
	most := math.Inf(-1)
	for i := range 6 {
		t := near + (far-near)*float64(i*i)/25
		x := o.start + t
		short := (o.due(x)+margin)/o.perTask - o.running*x - o.pending*(x-ready)
		if short > 0 {
			most = max(most, short/t)
		} else {
			most = max(most, short/x)
		}
	}
	return o.running + o.pending + most
}

func (o *outlook) useful(margin float64) float64 {
	h := drainStart*(o.start+10) + drainWait*o.wait
	keep := standing*max(0, o.forecast.level*o.wait-margin) + standNoise*o.forecast.doubt()*o.lead
	keep = min(keep, o.forecast.level*o.wait/2)
	return (o.forecast.arrivals(h, o.lead) + o.backlog - keep) / h / o.perTask
}

// forWait is the wait-time rule.
func (d *draft) forWait() need {
	p, r, w := d.policy, &d.reading, &d.state.waiting
	if !r.MessageCount.Known {
		return need{}
	}
	if !r.Partial {
		w.observe(p, r)
	}
	wait := p.MaxWait.Seconds()
	if w.rate.floorWorked == 0 {
		if r.Desired == 0 {
			return need{}
		}
		return need{in: r.Desired, whyIn: "learning the rate per task"}
	}
	running := min(r.Running, r.Desired)
	o := outlook{w, wait, w.startup.seconds(), w.lead(wait), max(w.rate.rate(), 1/wait), r.MessageCount.N, float64(running), float64(r.Desired - running)}
	margin, count := o.margin(), float64(r.Desired)
	n := need{in: r.Desired}
	if out := o.least(margin, 1); out > count*(1+deadOut)+roundOut && r.hasWork() && (w.rate.known() || r.saturated()) {
		n.out = ceil(min(out, o.backlog+w.forecast.arrivals(o.start, o.lead)))
	}
	in := max(o.useful(margin)-roundIn, o.least(margin+cautionIn*(o.forecast.doubt()*o.lead), inStretch))
	if !w.rate.known() {
		in = count
		if w.calm >= 15 {
			in = min(count-1, count*(1-min(probeShare, probeShare*wait/o.start)))
		}
	}
	if w.forecast.level*o.lead < 0.5 && !r.hasWork() {
		in = 0
	}
	if in < count*(1-deadIn) && w.forecast.watched >= warmUp {
		n.in = ceil(max(in, 0))
	}
	if span := p.Out.Window; span > 0 {
		w.out = w.out.with(point{r.Time, float64(n.out)}, span)
		n.out = int(w.out.within(span, r.Time).N)
	}
	if span := p.inWindow(r); span > 0 {
		w.in = w.in.with(point{r.Time, float64(ceil(clamp(in, 0, count)))}, span)
		n.in = max(n.in, int(w.in.within(span, r.Time).N))
	}
	d.ExpectedWait = Known(o.backlog / (max(o.running, 1) * o.perTask))
	n.whyOut = o.explain(d.ExpectedWait.N, max(n.in, n.out))
	n.whyIn = n.whyOut
	return n
}

func (o *outlook) explain(expected float64, count int) string {
	return number(o.forecast.level) + " arrivals/s at " + number(o.perTask) + "/s a task, with " + number(o.backlog) + " queued and an expected wait of " + duration(seconds(expected)) + ", needs " + tasks(count)
}
