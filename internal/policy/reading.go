// Package policy turns readings of a service into a task count and its reason.
// It is pure: no I/O and no clock, so run, replay and simulate share it.
package policy

import (
	"math"
	"time"
)

// A Value is a measurement that may be unknown. The zero Value is unknown, never zero.
type Value struct {
	N     float64
	Known bool
}

// Known returns n as a Value. A negative or non-finite n is malformed, and so unknown.
func Known(n float64) Value {
	if n >= 0 && !math.IsInf(n, 0) {
		return Value{n, true}
	}
	return Value{}
}

// Maybe returns *n as a Value, unknown if n is nil.
func Maybe(n *float64) Value {
	if n == nil {
		return Value{}
	}
	return Known(*n)
}

// Pointer is the inverse of Maybe.
func (v Value) Pointer() *float64 {
	if !v.Known {
		return nil
	}
	return &v.N
}

// A Queue is what a source knows of the work that waits for a service.
type Queue struct {
	MessageCount       Value // waiting, or delivered and not yet acknowledged
	MessageReceiveRate Value // per second
	MessagesReceived   Value // a running total, which may reset
	SpoolUsage         Value // MiB
	Unacknowledged     Value // the part of MessageCount that consumers hold

	// Origin names the server that counted. Totals from two origins cannot be compared.
	Origin string
	// Partial marks figures that are only lower bounds, since part of the work could not be read.
	Partial bool
	// Approximate marks counts that can take a minute to settle, so that one low reading proves nothing.
	Approximate bool
	// Feeds is the most consumers that the queue can keep busy.
	Feeds ConsumerLimit
}

// A ConsumerLimit caps scale-out. The zero ConsumerLimit is no limit.
type ConsumerLimit struct {
	Kind  Limit
	Tasks int
}

// A Metric is the value of a signal that the configuration names.
type Metric struct {
	Name  Signal
	Value Value
}

// A Reading is all that is known of one service at one moment.
type Reading struct {
	Time time.Time
	// Interval is the time between readings when it is longer than configured.
	Interval time.Duration
	Queue
	Metrics []Metric

	Desired, Running int
	Deploying        bool
	// LateCounts marks counts from a source that goes silent at zero tasks, from where there is no way back.
	LateCounts bool
	Pause      *Pause
}

// A Pause is an operator's hold on a service.
type Pause struct {
	Count *int `json:"count,omitempty"` // nil holds whatever count the service has
}

// A Signal is something that a per-task target can be set for.
type Signal string

// The built-in signals. CPU and Memory are percentages, averaged over the tasks.
const (
	MessageCount       Signal = "messageCount"
	MessageReceiveRate Signal = "messageReceiveRate"
	SpoolUsage         Signal = "messageSpoolUsage"
	CPU                Signal = "cpuUtilization"
	Memory             Signal = "memoryUtilization"
)

func (s Signal) averaged() bool { return s == CPU || s == Memory }

// Get returns the reading's value for a signal.
func (r *Reading) Get(signal Signal) Value {
	switch signal {
	case MessageCount:
		return r.MessageCount
	case MessageReceiveRate:
		return r.MessageReceiveRate
	case SpoolUsage:
		return r.SpoolUsage
	}
	for _, m := range r.Metrics {
		if m.Name == signal {
			return m.Value
		}
	}
	return Value{}
}
