// Package web is `spillway demo web`: a shop under steady traffic loses an instance,
// with the agent and without it, and then all of Spot. The HTTP, the agents, the controller
// and the session store are real; AWS is simulated.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/await"
)

const (
	shoppers     = 18
	shopperPause = 200 * time.Millisecond
	calm         = 1500 * time.Millisecond // before the notice, and after the loss
)

// Run plays the demo and prints it as it happens.
func Run(ctx context.Context, out io.Writer) error {
	if err := interruption(ctx, out); err != nil || ctx.Err() != nil {
		return err
	}
	return outage(ctx, out)
}

func interruption(ctx context.Context, out io.Writer) error {
	fmt.Fprintf(out, `A Spot interruption, with the agent and without it

Two copies of a shop, each on %d instances behind a load balancer, keep carts
in memory between flushes. In each, %d shoppers add %d items a second.
The HTTP, the agents and the session store are real. AWS is simulated on
loopback, %d times as fast as life, and its instances boot at once.

`, tierSize, shoppers, shoppers*time.Second/shopperPause, speedup)
	line := &timeline{out: out, start: time.Now()}
	line.row("", "WITH THE AGENT", "WITH NO AGENT")
	var with, without Totals
	var both errgroup.Group
	both.Go(func() (err error) {
		with, err = play(ctx, Options{Agents: true, Buffered: true, Tell: func(what string) { line.now(what, "") }})
		return err
	})
	both.Go(func() (err error) {
		without, err = play(ctx, Options{Buffered: true, Tell: func(what string) { line.now("", what) }})
		return err
	})
	if err := both.Wait(); ctx.Err() != nil {
		return nil // stopped by the user
	} else if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%-22s %14s %14s\n", "", "with the agent", "with no agent")
	const total = "%-22s %14d %14d\n"
	fmt.Fprintf(out, total, "requests", with.Requests, without.Requests)
	fmt.Fprintf(out, total, "failed requests", with.Failed, without.Failed)
	fmt.Fprintf(out, total, "lost session writes", with.Lost, without.Lost)
	return nil
}

func play(ctx context.Context, options Options) (Totals, error) {
	tier, err := StartTier(ctx, options)
	if err != nil {
		return Totals{}, err
	}
	crowd := Shop(ctx, tier.URL, shoppers, shopperPause, sync.OnceFunc(func() { options.Tell("requests begin to fail") }))
	options.Tell("traffic starts")
	await.Time(ctx, calm)
	tier.Interrupt(ctx)
	await.Time(ctx, calm)
	totals, err := crowd.Finish()
	return totals, errors.Join(err, tier.Close())
}

// A timeline prints two columns of events as they happen.
type timeline struct {
	out   io.Writer
	start time.Time
	mu    sync.Mutex
}

func (t *timeline) now(left, right string) {
	t.row(fmt.Sprintf("%.1f s", time.Since(t.start).Seconds()), left, right)
}

func (t *timeline) row(when, left, right string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintln(t.out, strings.TrimRight(fmt.Sprintf("%6s  %-38s %s", when, left, right), " "))
}
