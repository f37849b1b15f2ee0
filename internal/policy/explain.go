package policy

import "math"

// A concern is why the allowed wait cannot be met.
type concern struct {
	trouble Trouble
	why     string
}

func (o *outlook) arrivals() string {
	return number(math.Round(o.forecast.level*1e4)/1e4) + " arrivals/s"
}

func (o *outlook) explain(expected Value, count int) string {
	queued, arrivals := number(o.backlog)+" queued", o.arrivals()
	load := arrivals + " at " + number(o.perTask) + "/s a task, " + queued + ", expected wait "
	if !o.counted {
		// Arrivals are only inferred here, and are as far too low as the rate is.
		load = queued + " at " + number(o.perTask) + "/s a task or more, expected wait at most "
	}
	switch {
	case o.count() == 0 && o.backlog > 0:
		return queued + " and no task running: waking the service with " + tasks(max(count, 1))
	case o.backlog == 0 && count == 0:
		return "nothing queued"
	case expected.Known:
		return load + duration(seconds(expected.N)) + " of " + duration(seconds(o.wait)) + ": needs " + tasks(count)
	case o.counted && o.forecast.watched > 0:
		queued = arrivals + ", " + queued
	}
	switch {
	case count > int(o.count()), count < int(o.count()) && o.last.busy:
		return queued + ", rate per task not yet measured: trying " + tasks(count)
	case count < int(o.count()):
		return queued + " and tasks to spare: trying " + tasks(count) + " to measure their rate"
	}
	return queued + ", rate per task not yet measured: keeping " + tasks(count)
}

func (o *outlook) concern() concern {
	c, late := &o.ceiling, o.overdue() >= 1 && o.forecast.watched > o.wait && (o.counted || o.drain.busySeconds > o.wait)
	slowStart := o.starts.starts > 0 && o.starts.mean > o.wait
	switch {
	case c.stalled:
		return concern{TroubleStuck, "no message has been finished for " + duration(seconds(o.rate.silence.seconds)) + ", so the consumers seem stuck; " + c.probe()}
	case c.tasks > 0:
		return concern{TroubleNoGain, "more than " + tasks(ceil(c.tasks)) + " finished no more messages, so something else is the bottleneck; " + c.probe()}
	case late && o.counted && o.rateKnown && o.job()*(1-o.rateDoubt) > o.wait:
		return concern{TroubleWaitTooShort, "one message takes about " + duration(seconds(o.job())) + ", so no count can meet the wait"}
	case late && o.last.hoarded:
		return concern{TroubleWaitTooShort, "consumers hold " + number(o.unacknowledged) + " messages, which new tasks cannot take; lower their prefetch, unless a job takes this long"}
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
