package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/harness"
)

// idle watches for long enough that the heap has filled and been collected.
func (b bench) idle() error {
	const watch = 150 * time.Second
	a := b.account(3)
	defer a.close()
	h, err := a.boot(0)
	if err != nil {
		return err
	}
	if err := awaitLog(h.agent, "ready to drain"); err != nil {
		return err
	}
	before, err := h.agent.Usage()
	if err != nil {
		return err
	}
	time.Sleep(watch)
	after, err := h.agent.Usage()
	if err != nil {
		return err
	}
	fmt.Printf("idle for %v: %.1f MiB resident (%.1f MiB private), %.1f MiB at most since start, %.2f%% of a core\n",
		watch, after.ResidentMiB, after.PrivateMiB, after.PeakMiB, 100*(after.CPU-before.CPU).Seconds()/watch.Seconds())
	return nil
}

// reaction times a notice to its deregistration. A slow flush uses up its whole head start.
func (b bench) reaction() error {
	for _, flushTime := range []time.Duration{0, time.Second} {
		times := make([]time.Duration, 40)
		var trials errgroup.Group
		trials.SetLimit(8)
		for n := range times {
			trials.Go(func() (err error) {
				times[n], err = b.react(flushTime)
				return err
			})
		}
		if err := trials.Wait(); err != nil {
			return err
		}
		fmt.Printf("notice to deregistration, %d times with a flush of %v: %s\n", len(times), flushTime, spread(times))
	}
	return nil
}

func (b bench) react(flushTime time.Duration) (time.Duration, error) {
	a := b.account(3)
	defer a.close()
	h, err := a.boot(flushTime)
	if err != nil {
		return 0, err
	}
	if err := awaitLog(h.agent, "ready to drain"); err != nil {
		return 0, err
	}
	a.server.CloseClientConnections() // as they would be after minutes of idling
	time.Sleep(rand.N(time.Second))   // to fall anywhere between two polls
	start := time.Now()
	h.metadata.Interrupt("terminate", start.Add(notice))
	if !harness.Await(notice, func() bool { return !a.balancer.Left(h.target).IsZero() }) {
		return 0, fmt.Errorf("an agent never deregistered:\n%s", h.agent.Output())
	}
	return a.balancer.Left(h.target).Sub(start), nil
}

// fleet reclaims 200 of a target group's 210 instances at once, in real time.
func (b bench) fleet() error {
	const size = 200
	a := b.account(size + 10)
	defer a.close()
	for range size {
		// A detach would deregister through the group's own bucket, and so go round the throttle.
		if _, err := a.boot(0, "--keep-in-group", "--stop-command=true"); err != nil {
			return err
		}
	}
	start, throttled := time.Now(), a.aws.Throttled()
	for _, h := range a.hosts {
		h.metadata.Interrupt("terminate", start.Add(notice))
	}
	harness.Await(notice, func() bool {
		return !slices.ContainsFunc(a.hosts, func(h *host) bool { return h.flushed("final").IsZero() })
	})
	fmt.Printf("%d instances reclaimed together, %d calls throttled\n", size, a.aws.Throttled()-throttled)
	report := func(what string, when func(*host) time.Time) error {
		var times []time.Duration
		for _, h := range a.hosts {
			if at := when(h); !at.IsZero() {
				times = append(times, at.Sub(start))
			}
		}
		if len(times) < size {
			return fmt.Errorf("%d instances had no %s by the deadline", size-len(times), what)
		}
		fmt.Printf("  %s: %s\n", what, spread(times))
		return nil
	}
	return errors.Join(
		report("first flush", func(h *host) time.Time { return h.flushed("first") }),
		report("deregistration", func(h *host) time.Time { return a.balancer.Left(h.target) }),
		report("final flush", func(h *host) time.Time { return h.flushed("final") }))
}
