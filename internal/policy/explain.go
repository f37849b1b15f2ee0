package policy

import "math"

// A concern is why the allowed wait cannot be met.
type concern struct {
	trouble Trouble
	why     string
}

func (o *outlook) explain(expected float64, count int) string {
	arrivals, rate := number(math.Round(o.forecast.level*1e4)/1e4)+" arrivals/s", " at "+number(o.perTask)+"/s a task"
	if !o.counted {
		arrivals = "about " + arrivals
	}
	if !o.rateKnown {
		rate = ", rate per task not yet measured"
		if !o.counted || o.forecast.watched == 0 {
			arrivals = "arrivals unknown"
		}
	}
	return arrivals + rate + ", " + number(o.backlog) + " queued, expected wait " + duration(seconds(expected)) + " of " + duration(seconds(o.wait)) + ": needs " + tasks(count)
}

func (o *outlook) concern() concern {
	c, late := &o.ceiling, o.overdue() >= 1 && o.forecast.watched > o.wait
	slowStart := o.starts.starts > 0 && o.starts.mean > o.wait
	switch {
	case c.stalled:
		return concern{TroubleStuck, "no message has been finished for " + duration(seconds(o.rate.silentSeconds)) + ", so the consumers seem stuck; " + c.probe()}
	case c.tasks > 0:
		return concern{TroubleNoGain, "more than " + tasks(ceil(c.tasks)) + " finished no more messages, so something else is the bottleneck; " + c.probe()}
	case late && o.counted && o.rateKnown && o.job()*(1-o.rateDoubt) > o.wait:
		return concern{TroubleWaitTooShort, "one message takes about " + duration(seconds(o.job())) + ", so no count can meet the wait"}
	case slowStart && (o.running == 0 && o.backlog > 0 || late && o.pending > 0 && o.ledger.credit < 0):
		return concern{TroubleWaitTooShort, "a task takes " + duration(seconds(o.starts.mean)) + " to start, longer than the wait; raise minReplicaCount or maxMessageWait"}
	}
	return concern{}
}

func (c *ceiling) probe() string {
	if c.left > 0 {
		return "trying more again in " + duration(seconds(c.left))
	}
	return "trying more now"
}

// voiceConcern adds the wait-time rule's concern, whichever target set the count.
func (d *draft) voiceConcern() {
	if d.concern.trouble == "" {
		return
	}
	d.Reason += "; " + d.concern.why
	if d.Trouble == "" {
		d.Trouble = d.concern.trouble
	}
	if d.Desired == d.state.waiting.ceiling.most() {
		d.Limit = LimitNoGain
	}
}
