// Package fakesemp simulates a Solace broker's SEMP v2 monitor API, by its published specification.
package fakesemp

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

// The login that a new broker accepts.
const (
	Username = "monitor"
	Password = "sandbox-password"
)

// A Queue is what the broker knows of one queue.
type Queue struct {
	Messages   int // in the queue now, unacknowledged ones included
	Unacked    int
	Spooled    int // ever
	Rate       int
	SpoolBytes int
	Exclusive  bool
	EgressOff  bool
	Partitions int
	MaxBinds   int // 1000 if zero
}

// Conditions are what a test can change about a broker while it runs.
type Conditions struct {
	State       string // of the VPN: up, down or standby
	Replicating bool
	SpoolDown   bool // queues answer with error 412, as on a high-availability standby
	Hung        bool // requests are never answered
	Old         bool // API 2.34, which has no partitions
	PageLimit   int  // pages are cut short at this many queues
	Totals      bool // pages carry meta.count
	Omit        []string
	Password    string
	Token       string // a bearer token that is accepted too
	// OnRead, if set, is told of each queue in a reply. It must not call the broker.
	OnRead func(name string, q Queue)
	// Proxy, if set, answers in the broker's place when it returns true.
	Proxy func(http.ResponseWriter, *http.Request) bool
}

// A Broker is an http.Handler that serves one VPN.
type Broker struct {
	vpn string

	mu         sync.Mutex
	conditions Conditions
	queues     map[string]*Queue
	names      []string // sorted when a page is asked for
	sorted     bool
	requests   int
	recent     []time.Time
	busiest    int
	sessions   map[string]string // the password that opened each
}

// New returns a broker whose VPN is up and has no queues.
func New(vpn string) *Broker {
	return &Broker{vpn: vpn, conditions: Conditions{State: "up", Password: Password}, queues: map[string]*Queue{}, sessions: map[string]string{}}
}

// Change edits the conditions.
func (b *Broker) Change(edit func(*Conditions)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(&b.conditions)
}

// Set creates or replaces a queue.
func (b *Broker) Set(name string, q Queue) { b.Update(name, func(old *Queue) { *old = q }) }

// Update edits a queue, and creates it if need be.
func (b *Broker) Update(name string, edit func(*Queue)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues[name] == nil {
		b.queues[name], b.names, b.sorted = &Queue{}, append(b.names, name), false
	}
	edit(b.queues[name])
}

// Delete removes a queue.
func (b *Broker) Delete(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.queues, name)
	b.names = slices.DeleteFunc(b.names, func(other string) bool { return other == name })
}

// Load is what clients have asked of a broker.
type Load struct {
	Requests int
	Busiest  int // the most requests in any one second
	Sessions int
}

// Load returns the load so far.
func (b *Broker) Load() Load {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Load{b.requests, b.busiest, len(b.sessions)}
}

func (b *Broker) count() Conditions {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.recent = append(slices.DeleteFunc(b.recent, func(t time.Time) bool { return now.Sub(t) >= time.Second }), now)
	b.requests, b.busiest = b.requests+1, max(b.busiest, len(b.recent))
	return b.conditions
}
