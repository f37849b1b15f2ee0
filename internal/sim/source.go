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
	sampler sampler
	minutes []float64 // mean rates, oldest first
	minute  totals    // at the start of the present one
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
	seen := figures{now.arrived, rate, w.backlog(), w.unacknowledged()}
	if g.Sampled > 0 {
		seen = g.sampler.collected
	}
	if g.LateRate {
		seen.rate = g.lateRate(now, rate)
	}
	r.Queue = g.delay(at, g.queue(now, seen))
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

func (g *gauge) queue(now totals, seen figures) policy.Queue {
	justPassed := func(t time.Duration) bool { return g.last.at < t && t <= now.at }
	if slices.ContainsFunc(g.Resets, justPassed) {
		g.uncount = seen.arrived
	}
	if slices.ContainsFunc(g.Failovers, justPassed) {
		// The other server's total is unrelated, and may as well be higher as lower.
		g.server++
		g.uncount = seen.arrived - g.noise.IntN(2*seen.arrived+1)
	}
	held, ready := g.blur(seen.held), g.blur(seen.backlog-seen.held)
	q := policy.Queue{
		MessageCount:   policy.Known(float64(ready + held)),
		Unacknowledged: policy.Known(float64(held)),
		SpoolUsage:     policy.Known(float64(seen.backlog) * g.MessageKiB / 1024),
		Origin:         strconv.Itoa(g.server),
		Approximate:    g.Noise > 0,
	}
	if !g.NoCounter {
		q.MessagesReceived = policy.Known(float64(seen.arrived - g.uncount))
	}
	if !g.NoRate {
		q.MessageReceiveRate = policy.Known(seen.rate)
	}
	return q
}

func (g *gauge) lateRate(now totals, rate float64) float64 {
	const published, pending = 3, 2
	if span := now.at - g.minute.at; now.at == 0 {
		g.minutes, g.minute = slices.Repeat([]float64{rate}, published+pending), now
	} else if span >= time.Minute {
		g.minutes, g.minute = append(g.minutes[1:], float64(now.arrived-g.minute.arrived)/span.Seconds()), now
	}
	return slices.Max(g.minutes[:published])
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

// figures are what a queue's server knows at one moment.
type figures struct {
	arrived       int
	rate          float64
	backlog, held int
}

// A sampler holds the figures of a Sampled source.
type sampler struct {
	reported, collected        figures
	nextReport, nextCollection time.Duration
}

// sample is called in every tick. Each step keeps its own time, which the seed decides.
func (w *world) sample(at time.Duration) {
	s, period := &w.gauge.sampler, w.gauge.Sampled
	if at == 0 {
		s.reported = figures{w.result.Messages, w.Arrivals(0), w.backlog(), w.unacknowledged()}
		s.collected = s.reported
		s.nextReport, s.nextCollection = time.Duration(w.gauge.noise.Int64N(int64(period))), time.Duration(w.gauge.noise.Int64N(int64(period)))
	}
	if at >= s.nextReport {
		s.reported, s.nextReport = figures{backlog: w.backlog(), held: w.unacknowledged()}, s.nextReport+period
	}
	if at >= s.nextCollection && at > 0 {
		rate := float64(w.result.Messages-s.collected.arrived) / min(period, at).Seconds()
		s.collected, s.nextCollection = figures{w.result.Messages, rate, s.reported.backlog, s.reported.held}, s.nextCollection+period
	}
}
