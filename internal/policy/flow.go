package policy

import (
	"math"
	"time"
)

// A flow is what happened between two readings.
type flow struct {
	seconds           float64
	arrived, finished float64
	tasks             float64 // running, on average
	busy              bool    // messages waited at both ends, so finished is all that the tasks could do
	counted           bool    // arrived was measured, not inferred
}

// A meter turns readings into flows. It holds the last complete reading.
type meter struct {
	at               time.Time
	backlog          float64
	received         Value
	origin           string
	desired, running int
	busy             bool
}

// next returns the flow since the last reading, or false if the two cannot be compared.
func (m *meter) next(r *Reading, longest time.Duration) (flow, bool) {
	last, gap := *m, r.Time.Sub(m.at)
	*m = meter{r.Time, r.MessageCount.N, r.MessagesReceived, r.Origin, r.Desired, r.Running, r.saturated()}
	if last.at.IsZero() || gap <= 0 || gap > longest || last.origin != m.origin {
		return flow{}, false
	}
	f := flow{seconds: gap.Seconds(), tasks: float64(last.running+m.running) / 2, busy: last.busy && m.busy, counted: true}
	if m.running < last.running {
		f.tasks = float64(m.running) // a stop follows the decision at once
	}
	switch {
	case last.received.Known && m.received.Known:
		if f.arrived = m.received.N - last.received.N; f.arrived < 0 {
			return flow{}, false
		}
	case r.MessageReceiveRate.Known:
		f.arrived = r.MessageReceiveRate.N * f.seconds
	default:
		f.counted = false
	}
	f.finished = f.arrived - (m.backlog - last.backlog)
	return f, true
}

// saturated reports whether there is a message for every task.
func (r *Reading) saturated() bool { return r.MessageCount.N > float64(r.Running) }

// share is the weight of a sample of that many seconds in an average that remembers about memory seconds.
func share(seconds, memory float64) float64 { return seconds / (seconds + memory) }

func clamp(x, low, high float64) float64 { return max(low, min(x, high)) }

func square(x float64) float64 { return x * x }

func seconds(s float64) time.Duration { return time.Duration(math.Min(s, 1e9) * float64(time.Second)) }
