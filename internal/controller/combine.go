package controller

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/policy"
)

// A sample is the latest Sample of one input.
type sample struct {
	Sample
	at       time.Time     // zero before the first
	interval time.Duration // of its feed, as stretched
	shared   bool          // Err is the whole feed's
	unused   bool          // no decision has seen it yet
	resets   int           // of its arrival counter
}

var (
	errUnread = errors.New("not read yet")
	errStale  = errors.New("its last reading is too old")
)

// fault is why the sample cannot be used, or nil.
func (s *sample) fault(now time.Time) error {
	switch {
	case s.at.IsZero():
		return errUnread
	case s.Err == nil && now.Sub(s.at) > 2*s.interval+time.Second:
		return errStale
	}
	return s.Err
}

// combine turns a service's samples into a reading without task counts.
func combine(spec *Service, samples []sample, now time.Time) policy.Reading {
	r := policy.Reading{Time: now}
	queues := make([]policy.Queue, 0, 1)
	for i, in := range spec.Inputs {
		s := samples[i]
		if s.fault(now) != nil {
			s.Sample = Sample{}
		}
		if s.interval > in.Feed.Interval && in.Feed.Interval <= spec.Policy.Interval {
			r.Interval = max(r.Interval, s.interval)
		}
		if in.Signal == policy.MessageReceiveRate {
			queues[len(queues)-1].MessageReceiveRate = s.Metric
			continue
		} else if in.Signal != "" {
			r.Metrics = append(r.Metrics, policy.Metric{Name: in.Signal, Value: s.Metric})
			continue
		}
		// In a sum, the others' growth can hide one counter's reset. A new origin tells the policy.
		if s.resets > 0 && len(spec.Inputs) > 1 {
			s.Queue.Origin += "#" + strconv.Itoa(s.resets)
		}
		queues = append(queues, s.Queue)
	}
	r.Queue = sum(spec.Policy, queues)
	return r
}

func egressOff(q policy.Queue) bool { return q.Feeds.Kind == policy.LimitEgressOff }

// sum adds up the work of several queues.
func sum(p *policy.Policy, queues []policy.Queue) policy.Queue {
	// No number of tasks drains a queue whose egress is off, so it must not raise the count for the others.
	if slices.ContainsFunc(queues, func(q policy.Queue) bool { return !egressOff(q) }) {
		queues = slices.DeleteFunc(queues, egressOff)
	}
	if len(queues) == 0 {
		return policy.Queue{}
	}
	total := queues[0]
	// A figure that only some queues have is a lower bound. That is worth having only if the policy needs the figure.
	add := func(to *policy.Value, v policy.Value, signal policy.Signal) {
		needed := signal == policy.MessageCount || slices.ContainsFunc(p.Targets, func(t policy.Target) bool { return t.Signal == signal })
		switch {
		case to.Known == v.Known:
			to.N += v.N
		case needed:
			*to, total.Partial = policy.Known(to.N+v.N), true
		default:
			*to = policy.Value{}
		}
	}
	for _, q := range queues[1:] {
		add(&total.MessageCount, q.MessageCount, policy.MessageCount)
		add(&total.MessageReceiveRate, q.MessageReceiveRate, policy.MessageReceiveRate)
		add(&total.SpoolUsage, q.SpoolUsage, policy.SpoolUsage)
		add(&total.MessagesReceived, q.MessagesReceived, "")
		add(&total.Unacknowledged, q.Unacknowledged, "")
		total.Origin += "+" + q.Origin
		total.Partial, total.Approximate = total.Partial || q.Partial, total.Approximate || q.Approximate
		total.Feeds = addLimits(total.Feeds, q.Feeds)
	}
	return total
}

func addLimits(a, b policy.ConsumerLimit) policy.ConsumerLimit {
	if a.Kind == "" || b.Kind == "" {
		return policy.ConsumerLimit{}
	}
	if b.Tasks > a.Tasks {
		a.Kind = b.Kind
	}
	return policy.ConsumerLimit{Kind: a.Kind, Tasks: a.Tasks + b.Tasks}
}
