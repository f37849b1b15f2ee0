// Package fakeasg simulates EC2 Auto Scaling: groups, their instances, termination
// hooks and scaling policies, and the Spot pools that they launch from.
package fakeasg

import (
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
)

// Lifecycle states.
const (
	InService       = "InService"
	Terminating     = "Terminating"
	TerminatingWait = "Terminating:Wait"
	Terminated      = "Terminated"
	Detached        = "Detached"
)

// A Spec describes a group.
type Spec struct {
	Name              string
	Min, Max, Desired int
	Balancers         []*fakeelb.Balancer
	Hooks             []Hook
	// OnChange hears of every state that an instance enters, before the balancers do.
	// It must not call the group.
	OnChange func(id, state string)

	// Boot is the time from a launch until the balancers find the instance healthy.
	// The instances that a group starts with have booted.
	Boot time.Duration
	// Reaction is how long the group takes to launch once it is short.
	Reaction time.Duration
	// Retry is the time between attempts while launches fail; a minute if zero.
	Retry time.Duration
	// Pool makes it a Spot group, which pays at most MaxPrice unless that is zero.
	Pool     *Pool
	MaxPrice float64
	// OnNotice hears of an interruption notice. It may call the group.
	OnNotice func(id string)
	Policies Policies
}

// A Hook holds a terminating instance until it is completed or its heartbeats stop.
type Hook struct {
	Name               string
	Timeout            time.Duration
	NotificationTarget string
}

// Service is the Auto Scaling API.
type Service struct {
	mu        sync.Mutex // guards every group too
	groups    []*Group
	instances map[string]*instance
}

// A Group keeps its desired number of instances in service.
type Group struct {
	spec    Spec
	service *Service
	members []*instance
	running []*instance // and so billed, those detached included

	tags       map[string]string
	suspended  []string
	fault      string // the message with which every launch fails
	neverBoots bool
	activities []activity  // oldest first
	attempt    *time.Timer // the next try at launching
	attemptAt  time.Time
	high, low  int // minutes in a row past each policy's threshold
}

type instance struct {
	id, state string
	group     *Group                 // the last that it was in
	waits     map[string]*time.Timer // by hook
	launched  time.Time              // zero for those that the group started with
	booted    bool
	noticed   bool
}

// Add creates a group and launches its instances.
func (s *Service) Add(spec Spec) *Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := &Group{spec: spec, service: s, tags: map[string]string{}}
	s.groups = append(s.groups, g)
	for range spec.Desired {
		g.admit(g.newInstance(true))
	}
	return g
}

// ARN names the group.
func (g *Group) ARN() string {
	return "arn:aws:autoscaling:" + sandbox.Region + ":" + sandbox.Account +
		":autoScalingGroup:00000000-0000-0000-0000-000000000000:autoScalingGroupName/" + g.spec.Name
}

// Desired is the group's desired capacity.
func (g *Group) Desired() int {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	return g.spec.Desired
}

// InService lists the instances in service, oldest first.
func (g *Group) InService() []string {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	var ids []string
	for _, i := range g.live() {
		ids = append(ids, i.id)
	}
	return ids
}

// State is an instance's lifecycle state.
func (s *Service) State(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instances[id].state
}

// ScaleIn lowers the desired capacity by one, and picks this instance to go.
func (g *Group) ScaleIn(id string) {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	g.spec.Desired--
	g.retire(g.service.instances[id])
}

// Surge launches one instance beyond the desired capacity, as Capacity Rebalancing does.
func (g *Group) Surge() {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	g.launch()
}

// Lose is the group finding that an instance is dead. It replaces one that was still its own.
func (g *Group) Lose(id string) {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	g.remove(g.service.instances[id], Terminated)
	g.reconcile()
}

func (g *Group) live() []*instance {
	return slices.DeleteFunc(slices.Clone(g.members), func(i *instance) bool { return i.state != InService })
}

func (g *Group) reconcile() {
	g.replenish()
	if live := g.live(); !slices.Contains(g.suspended, "Terminate") {
		for _, i := range live[:max(0, len(live)-g.spec.Desired)] {
			g.retire(i)
		}
	}
}

func (g *Group) admit(i *instance) {
	i.group, g.members = g, append(g.members, i)
	g.enter(i, InService)
	for _, b := range g.spec.Balancers {
		b.Register(fakeelb.Target{ID: i.id})
		if !i.booted {
			b.SetHealthy(fakeelb.Target{ID: i.id}, false)
		}
	}
}

func (g *Group) enter(i *instance, state string) {
	i.state = state
	if g.spec.OnChange != nil {
		g.spec.OnChange(i.id, state)
	}
}

func (g *Group) deregister(i *instance) (delay time.Duration) {
	for _, b := range g.spec.Balancers {
		b.Deregister(fakeelb.Target{ID: i.id})
		delay = max(delay, b.Delay)
	}
	return delay
}

func (g *Group) remove(i *instance, state string) {
	g.members = slices.DeleteFunc(g.members, func(m *instance) bool { return m == i })
	g.enter(i, state)
	g.deregister(i)
	if state == Terminated {
		g.running = slices.DeleteFunc(g.running, func(m *instance) bool { return m == i })
	}
}

// retire scales in: deregister, wait out the delay, and only then run the hooks.
func (g *Group) retire(i *instance) {
	g.enter(i, Terminating)
	g.after(g.deregister(i), func() {
		if i.state != Terminating {
			return
		}
		if len(g.spec.Hooks) == 0 {
			g.remove(i, Terminated)
			return
		}
		g.enter(i, TerminatingWait)
		i.waits = map[string]*time.Timer{}
		for _, hook := range g.spec.Hooks {
			i.waits[hook.Name] = g.after(hook.Timeout, func() { g.release(i, hook.Name) })
		}
	})
}

func (g *Group) release(i *instance, hook string) {
	delete(i.waits, hook)
	if len(i.waits) == 0 && i.state == TerminatingWait {
		g.remove(i, Terminated)
	}
}

func (g *Group) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		g.service.mu.Lock()
		defer g.service.mu.Unlock()
		f()
	})
}
