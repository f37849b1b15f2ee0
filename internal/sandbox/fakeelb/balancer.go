// Package fakeelb simulates Elastic Load Balancing: both APIs with their
// throttles, and an HTTP load balancer that drains as AWS's do.
package fakeelb

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
)

// A Spec describes a target group or a Classic load balancer.
type Spec struct {
	Name     string
	Classic  bool
	Protocol string // HTTP if empty; TCP makes it an NLB's
	VPC      string
	IP       bool          // its targets are addresses, not instances
	Port     int           // of targets registered without one; 80 if zero
	Delay    time.Duration // deregistration delay; zero turns a Classic one's draining off
	Lag      time.Duration // how long a deregistered target still gets new requests
	// KeepUnhealthyConnections turns an NLB's connection termination off.
	KeepUnhealthyConnections bool
}

// A Target is an instance id or an address, with a port.
type Target struct {
	ID   string
	Port int
}

// The states of a target, as the v2 API spells them.
const (
	Healthy   = "healthy"
	Unhealthy = "unhealthy"
	Draining  = "draining"
	Unused    = "unused"
)

// A Balancer is a target group or a Classic load balancer.
type Balancer struct {
	Spec
	mu       sync.Mutex
	members  []*member
	backends map[string]Backend
	turn     int
}

type member struct {
	Target
	unhealthy bool
	streak    int // health checks in a row that disagree with unhealthy
	left      time.Time
	inFlight  int
	open      context.Context // ends with the deregistration delay, cutting what is in flight
	cut       context.CancelFunc
}

// ARN names the balancer.
func (b *Balancer) ARN() string {
	prefix := "arn:aws:elasticloadbalancing:" + sandbox.Region + ":" + sandbox.Account
	if b.Classic {
		return prefix + ":loadbalancer/" + b.Name
	}
	return prefix + ":targetgroup/" + b.Name + "/0123456789abcdef"
}

// Register adds a target, which starts healthy.
func (b *Balancer) Register(t Target) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t.Port = cmp.Or(t.Port, b.Port)
	if old := b.find(t); old != nil && old.left.IsZero() {
		return
	}
	m := &member{Target: t}
	m.open, m.cut = context.WithCancel(context.Background())
	b.members = append(slices.DeleteFunc(b.members, func(m *member) bool { return m.Target == t }), m)
}

// Deregister starts to drain a target. Without a port it means the one on the balancer's own.
func (b *Balancer) Deregister(t Target) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.find(t); m != nil && m.left.IsZero() {
		m.left = time.Now()
		time.AfterFunc(b.Delay, m.cut)
	}
}

// SetHealthy overrules the health checks until the next ones.
func (b *Balancer) SetHealthy(t Target, healthy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.find(t); m != nil {
		m.unhealthy = !healthy
	}
}

// State is a target's state now.
func (b *Balancer) State(t Target) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state(b.find(t))
}

// Left is when a target was deregistered, or zero.
func (b *Balancer) Left(t Target) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.find(t); m != nil {
		return m.left
	}
	return time.Time{}
}

func (b *Balancer) find(t Target) *member {
	t.Port = cmp.Or(t.Port, b.Port)
	if i := slices.IndexFunc(b.members, func(m *member) bool { return m.Target == t }); i >= 0 {
		return b.members[i]
	}
	return nil
}

// state: a target group shows draining for the whole delay, a Classic load balancer only while there is work.
func (b *Balancer) state(m *member) string {
	switch {
	case m == nil:
		return Unused
	case m.left.IsZero() && m.unhealthy:
		return Unhealthy
	case m.left.IsZero():
		return Healthy
	case time.Since(m.left) >= b.Delay, b.Classic && m.inFlight == 0 && time.Since(m.left) >= b.Lag:
		return Unused
	}
	return Draining
}

type listing struct {
	Target
	state string
}

// list returns the named targets, or with none named all that are in use.
func (b *Balancer) list(named []Target) []listing {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []listing
	for _, t := range named {
		all = append(all, listing{t, b.state(b.find(t))})
	}
	for _, m := range b.members {
		if state := b.state(m); len(named) == 0 && state != Unused {
			all = append(all, listing{m.Target, state})
		}
	}
	return all
}
