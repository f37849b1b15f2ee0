package fakeasg

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakeelb"
)

type activity struct {
	start   time.Time
	failure string
}

// replenish has the group launch what it lacks.
func (g *Group) replenish() {
	if g.spec.Reaction == 0 {
		g.launchMissing()
	} else if len(g.live()) < g.spec.Desired {
		g.launchIn(g.spec.Reaction)
	}
}

// launchIn plans an attempt, unless one comes sooner.
func (g *Group) launchIn(d time.Duration) {
	at := time.Now().Add(d)
	if g.attempt != nil {
		if g.attemptAt.Before(at) {
			return
		}
		g.attempt.Stop()
	}
	g.attemptAt, g.attempt = at, g.after(d, func() {
		g.attempt = nil
		g.launchMissing()
	})
}

func (g *Group) launchMissing() {
	if slices.Contains(g.suspended, "Launch") {
		return
	}
	for range g.spec.Desired - len(g.live()) {
		if !g.launch() {
			g.launchIn(cmp.Or(g.spec.Retry, time.Minute))
			return
		}
	}
}

func (g *Group) launch() bool {
	failure := cmp.Or(g.fault, g.spec.Pool.refusal(g))
	g.activities = append(g.activities, activity{time.Now(), failure})
	if failure != "" {
		return false
	}
	i := g.newInstance(g.spec.Boot == 0 && !g.neverBoots)
	i.launched = time.Now()
	g.admit(i)
	if !i.booted && !g.neverBoots {
		g.after(g.spec.Boot, func() {
			i.booted = true
			for _, b := range g.spec.Balancers {
				b.SetHealthy(fakeelb.Target{ID: i.id}, true)
			}
		})
	}
	return true
}

func (g *Group) newInstance(booted bool) *instance {
	i := &instance{id: fmt.Sprintf("i-%017x", len(g.service.instances)+1), booted: booted}
	g.service.instances[i.id], g.running = i, append(g.running, i)
	return i
}

// FailLaunches makes every launch fail with the message, until it is called with none.
func (g *Group) FailLaunches(message string) { g.change(func() { g.fault = message }) }

// BreakImage makes new instances launch and never become healthy.
func (g *Group) BreakImage() { g.change(func() { g.neverBoots = true }) }

// Suspend replaces the list of suspended processes.
func (g *Group) Suspend(processes ...string) {
	g.change(func() {
		g.suspended = processes
		g.reconcile()
	})
}

// Resize sets the minimum and the desired capacity, as an operator or a deployment may.
func (g *Group) Resize(least, desired int) {
	g.change(func() {
		g.spec.Min, g.spec.Desired = least, desired
		g.reconcile()
	})
}

// Detach is what the agent does on a notice: the instance leaves, and the group replaces it.
func (g *Group) Detach(id string) {
	g.change(func() {
		if i := g.service.instances[id]; i.state == InService {
			g.remove(i, Detached)
			g.replenish()
		}
	})
}

func (g *Group) change(f func()) {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	f()
}

// A Census is a group at one moment.
type Census struct {
	Min, Desired int
	Serving      int // in service, and booted
	Billed       int
	Tags         int
	// LastFailure is when a launch last failed.
	LastFailure time.Time
}

// Census counts the group's instances.
func (g *Group) Census() Census {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	c := Census{Min: g.spec.Min, Desired: g.spec.Desired, Billed: len(g.running), Tags: len(g.tags)}
	for _, i := range g.members {
		if i.state == InService && i.booted {
			c.Serving++
		}
	}
	for _, a := range slices.Backward(g.activities) {
		if a.failure != "" {
			c.LastFailure = a.start
			break
		}
	}
	return c
}
