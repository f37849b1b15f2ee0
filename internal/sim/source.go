package sim

import (
	"slices"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/policy"
)

// A gauge turns the true state of the world into readings.
type gauge struct {
	Source
	noise dice

	last    totals
	uncount int // arrivals that the present counter has not seen
	server  int
	delayed []snapshot
}

type totals struct {
	at            time.Duration
	arrived       int
	busy, running float64 // task-seconds
}

type snapshot struct {
	at    time.Duration
	queue policy.Queue
}

// Reports says whether the model produces a signal.
func Reports(signal policy.Signal) bool {
	return slices.Contains([]policy.Signal{policy.MessageCount, policy.MessageReceiveRate, policy.SpoolUsage, policy.CPU}, signal)
}

func (w *world) read(at time.Duration) policy.Reading {
	g := &w.gauge
	now := totals{at, w.result.Messages, w.busySeconds, w.runningSeconds}
	r := policy.Reading{Time: w.Start.Add(at), Desired: len(w.tasks), Running: w.running}
	rate := w.Arrivals(0) // the first reading has no time behind it
	if at > 0 {
		rate = float64(now.arrived-g.last.arrived) / (at - g.last.at).Seconds()
	}
	r.Queue = g.delay(at, g.queue(now, rate, w.backlog(), w.unacknowledged()))
	r.Feeds = w.Feeds
	if slices.ContainsFunc(g.Outages, func(s Span) bool { return s.From <= at && at < s.To }) {
		r.Queue = policy.Queue{}
	}
	if w.running > 0 {
		// A task is taken to use all its CPU while it has a job, and none otherwise.
		cpu := 100 * max(0, now.busy-g.last.busy) / (now.running - g.last.running)
		r.Metrics = []policy.Metric{{Name: policy.CPU, Value: policy.Known(min(cpu, 100))}}
	}
	g.last = now
	return r
}

func (g *gauge) queue(now totals, rate float64, backlog, held int) policy.Queue {
	justPassed := func(t time.Duration) bool { return g.last.at < t && t <= now.at }
	if slices.ContainsFunc(g.Resets, justPassed) {
		g.uncount = now.arrived
	}
	if slices.ContainsFunc(g.Failovers, justPassed) {
		// The other server's total is unrelated, and may as well be higher as lower.
		g.server++
		g.uncount = now.arrived - g.noise.IntN(2*now.arrived+1)
	}
	held, ready := g.blur(held), g.blur(backlog-held)
	q := policy.Queue{
		MessageCount:   policy.Known(float64(ready + held)),
		Unacknowledged: policy.Known(float64(held)),
		SpoolUsage:     policy.Known(float64(backlog) * g.MessageKiB / 1024),
		Origin:         strconv.Itoa(g.server),
		Approximate:    g.Noise > 0,
	}
	if !g.NoCounter {
		q.MessagesReceived = policy.Known(float64(now.arrived - g.uncount))
	}
	if !g.NoRate {
		q.MessageReceiveRate = policy.Known(rate)
	}
	return q
}

func (g *gauge) blur(n int) int {
	if g.Noise == 0 {
		return n
	}
	return g.noise.round(float64(n) * max(0, 1+g.Noise*g.noise.NormFloat64()))
}

func (g *gauge) delay(at time.Duration, q policy.Queue) policy.Queue {
	if g.Lag == 0 {
		return q
	}
	g.delayed = append(g.delayed, snapshot{at, q})
	for len(g.delayed) > 1 && g.delayed[1].at <= at-g.Lag {
		g.delayed = g.delayed[1:]
	}
	return g.delayed[0].queue
}
