package policy

import (
	"math"
	"time"
)

// A flow is what happened between two readings.
type flow struct {
	seconds          float64
	growth           float64 // of the backlog
	arrived          float64
	held, heldGrowth float64 // messages that consumers have at the end, and their change
	tasks            float64 // that could take messages, on average
	// counted is set if the source measured arrived, and comparable if growth means anything.
	counted, comparable bool
	// busy is set if messages waited throughout, so that the tasks did all they could.
	busy bool
	// settling is set if many tasks have just joined: they run some time before they work.
	settling bool
}

func (f *flow) finished() float64 { return f.arrived - f.growth }
func (f *flow) work() float64     { return f.tasks * f.seconds }

// A sample is the part of a reading that flows are made from.
type sample struct {
	at                         time.Time
	backlog, held              float64
	received                   Value
	origin                     string
	running, working, feeds    int
	busy, partial, approximate bool
	// hoarded is set if all that waits is in the consumers' prefetch buffers.
	hoarded bool
}

// tiny keeps a divisor from being zero.
const tiny = 1e-9

const (
	// mostMessages is far above any real count, and keeps squares of counts finite.
	mostMessages = 1e15
	// settlingGrowth is the rise in running tasks that makes a flow unfit to learn a rate from.
	settlingGrowth = 1.25
)

// sampleOf takes up to inHand unacknowledged messages to be at work rather than waiting.
func sampleOf(r *Reading, inHand float64) sample {
	s := sample{
		at: r.Time, backlog: min(r.MessageCount.N, mostMessages), received: r.MessagesReceived,
		origin: r.Origin, running: r.Running, feeds: math.MaxInt, partial: r.Partial, approximate: r.Approximate,
	}
	if r.Feeds.Kind != "" {
		s.feeds = r.Feeds.Tasks
	}
	s.working = min(r.Running, s.feeds)
	s.held = min(r.Unacknowledged.N, s.backlog)
	s.busy = s.backlog > max(float64(s.working), s.held)
	s.hoarded = !s.busy && s.held > max(float64(s.working), inHand)
	return s
}

// countsArrivals is false for an approximate rate, which comes minutes late and would make tasks seem fast when traffic falls.
func (r *Reading) countsArrivals() bool {
	return r.MessagesReceived.Known || r.MessageReceiveRate.Known && !r.Approximate
}

// since returns the flow from an earlier sample. Readings further apart than longest tell nothing of the time between.
func (s *sample) since(last *sample, rate Value, longest time.Duration) flow {
	gap := s.at.Sub(last.at)
	f := flow{
		seconds: gap.Seconds(), growth: s.backlog - last.backlog, held: s.held, heldGrowth: s.held - last.held,
		// A stop follows the decision at once; a start comes at any time in between.
		tasks:      min(float64(last.working+s.working)/2, float64(s.working)),
		comparable: gap <= longest && last.origin == s.origin && last.partial == s.partial,
		// With part of the backlog unseen, so is part of what the tasks finish.
		busy:     last.busy && s.busy && !s.partial,
		settling: float64(s.working) > settlingGrowth*float64(last.working),
	}
	switch {
	case last.received.Known && s.received.Known:
		f.arrived, f.counted = s.received.N-last.received.N, true
		f.comparable = f.comparable && f.arrived >= 0
	case rate.Known && !s.approximate:
		// A reported rate trails a burst that the backlog already shows.
		f.arrived, f.counted = max(rate.N*f.seconds, f.growth), true
	case last.received.Known != s.received.Known:
		f.comparable = false
	}
	f.arrived = min(f.arrived, mostMessages)
	return f
}

// share is the weight of a sample of that many seconds in an average that remembers about memory seconds.
func share(seconds, memory float64) float64 { return seconds / (seconds + memory) }

func clamp(x, low, high float64) float64 { return max(low, min(x, high)) }

func square(x float64) float64 { return x * x }

func seconds(s float64) time.Duration { return time.Duration(math.Min(s, 1e9) * float64(time.Second)) }
