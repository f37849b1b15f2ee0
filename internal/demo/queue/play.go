package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

// A play tells what happens to the queue, and what Spillway does about it.
type play struct {
	*world
	service *fakeecs.Service
	start   time.Time

	printing sync.Mutex
	out      io.Writer
	origin   string
}

func (p *play) say(who, what string) {
	p.printing.Lock()
	defer p.printing.Unlock()
	fmt.Fprintf(p.out, "%5.1fs  %-15s %s\n", time.Since(p.start).Seconds(), who, what)
}

func (p *play) observe(e controller.Event) {
	if origin := e.Reading.Origin; origin != "" && origin != p.origin {
		if p.origin != "" {
			p.say("failover", "Spillway now reads the broker at "+origin)
		}
		p.origin = origin
	}
	if e.Changed && e.Decision.Desired > e.Reading.Desired {
		p.say(fmt.Sprint("scale out ", e.Reading.Desired, "→", e.Decision.Desired), e.Decision.Reason)
	} else if e.Changed {
		p.say(fmt.Sprint("scale in ", e.Reading.Desired, "→", e.Decision.Desired), e.Decision.Reason)
	}
}

func (p *play) round(ctx context.Context) error {
	standby := 1 - p.active
	p.activate(p.active, false)
	for _, act := range []struct {
		who, what string
		rate      int
		lasts     time.Duration
	}{
		{"queue", "empty, and the service is at zero", 0, time.Second},
		{"queue", "orders trickle in, 10 a second", 10, 7 * time.Second},
		{"burst", "80 orders a second", 80, 9 * time.Second},
		{"broker", "the active broker hangs, and the standby takes over", 80, 7 * time.Second},
		{"queue", "the orders stop", 0, 0},
	} {
		if p.say(act.who, act.what); act.who == "broker" {
			p.activate(standby, true)
		}
		end := time.Now().Add(act.lasts)
		if err := everyTenth(ctx, func() bool { p.publish(act.rate / 10); return time.Now().Before(end) }); err != nil {
			return err
		}
	}
	giveUp := time.Now().Add(time.Minute)
	if err := everyTenth(ctx, func() bool { return p.service.Desired() > 0 && time.Now().Before(giveUp) }); err != nil {
		return err
	} else if p.service.Desired() > 0 {
		return errors.New("the service did not return to zero")
	}
	time.Sleep(time.Second / 4) // for the last task's report
	p.summarize()
	return nil
}

// everyTenth calls step ten times a second while it returns true.
func everyTenth(ctx context.Context, step func() bool) error {
	for tick := time.Tick(time.Second / 10); step(); {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (p *play) summarize() {
	p.mu.Lock()
	waits, left, worked := slices.Sorted(slices.Values(p.waits)), len(p.waiting)+p.held, p.worked
	p.waits, p.worked = nil, 0
	p.mu.Unlock()
	onTime, _ := slices.BinarySearch(waits, maxWait)
	p.say("scaled to zero", fmt.Sprintf("%d messages finished and %d left; %.1f%% within %s, the slowest in %.1fs; %.0f task-seconds",
		len(waits), left, 100*float64(onTime)/float64(len(waits)), maxWait, waits[len(waits)-1].Seconds(), worked.Seconds()))
}
