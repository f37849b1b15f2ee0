package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/wire"
)

const outageFile = `webTiers:
- name: shop
  onDemand: {groupName: shop-on-demand}
  spot: [{groupName: shop-spot}]
  backfill: {interval: %s, steadyFor: %s, stepInterval: %s}
`

// outage is the second act: all of Spot goes at once, and comes back.
func outage(ctx context.Context, out io.Writer) (err error) {
	f, err := startFleet(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	page, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer page.Close()
	usual := config.DefaultBackfill()
	file := fmt.Appendf(nil, outageFile, usual.Interval/speedup, usual.SteadyFor/recoverySpeedup, usual.StepInterval/recoverySpeedup)
	d, err := daemon.New(ctx, daemon.Options{
		File:     daemon.File{Name: "demo", Read: func(context.Context) ([]byte, error) { return file, nil }},
		Builder:  &wire.Builder{Accounts: cloud.NewAccounts(f.aws.Config()), Log: slog.New(slog.DiscardHandler)},
		Listener: page,
	})
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { d.Run(ctx) })

	fmt.Fprintf(out, `
A full Spot outage, and the recovery

Now the shop has %d Spot instances and a floor of %d On-Demand, and the real
controller watches it. Instances take 90 s to boot. The outage runs %d times
as fast as life, and the recovery %d times. Each # is a serving instance.

Status page: http://%s

`, spotSize, floor, speedup, recoverySpeedup, page.Addr())
	crowd := Shop(ctx, f.URL, shoppers, shopperPause, nil)
	s := &story{fleet: f, controller: d, out: out, start: time.Now()}
	err = s.tell(ctx)
	totals, carts := crowd.Finish()
	if ctx.Err() != nil {
		return nil // stopped by the user
	} else if err = errors.Join(err, carts); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%d requests, %d failed, %d session writes lost.\n", totals.Requests, totals.Failed, totals.Lost)
	fmt.Fprintf(out, "In AWS's time, On-Demand was serving %.0f s into the %.0f s notice.\n", (s.covered * speedup).Seconds(), (spotNotice * speedup).Seconds())
	return nil
}

// A story prints the fleet, and each of the controller's changes with its reason.
type story struct {
	*fleet
	controller *daemon.Daemon
	out        io.Writer
	start      time.Time
	backfill   int
	covered    time.Duration // after the notice
}

const outageRow = "%6s  %-7s %-10s %s\n"

func (s *story) say(what string) {
	fmt.Fprintf(s.out, outageRow, fmt.Sprintf("%.1f s", time.Since(s.start).Seconds()),
		strings.Repeat("#", s.spot.Census().Serving), strings.Repeat("#", s.onDemand.Census().Serving), what)
}

func (s *story) tell(ctx context.Context) error {
	fmt.Fprintf(s.out, outageRow, "", "SPOT", "ON-DEMAND", "EVENT")
	s.say("traffic starts")
	await.Time(ctx, calm)
	s.pool.SetCapacity(0)
	noticed := time.Now()
	s.say("Spot runs dry, and every Spot instance gets its notice")
	for _, scene := range []struct {
		what  string
		until func() bool
		then  func()
	}{
		{"the agents have left the load balancer and the group", func() bool { return s.spot.Census().Serving == 0 }, nil},
		{"the On-Demand cover has booted", func() bool { return s.onDemand.Census().Serving == floor+spotSize }, func() { s.covered = time.Since(noticed) }},
		{"the notice ends, and EC2 takes the Spot instances", func() bool { return s.spot.Census().Billed == 0 }, nil},
		{"Spot has capacity again", func() bool { return true }, func() { s.pool.SetCapacity(fakeasg.Unlimited) }},
		{"new Spot instances are healthy", func() bool { return s.spot.Census().Serving == spotSize }, nil},
		{"On-Demand is back at its floor", func() bool { return s.backfill == 0 }, nil},
	} {
		if !s.await(ctx, scene.until) {
			return fmt.Errorf("gave up waiting until %s", scene.what)
		}
		if s.say(scene.what); scene.then != nil {
			scene.then()
		}
	}
	return nil
}

func (s *story) await(ctx context.Context, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for !done() && await.Time(ctx, 20*time.Millisecond) {
		if now := s.controller.Snapshot().Tiers[0]; now.Backfill != s.backfill {
			s.say(fmt.Sprintf("backfill %d→%d: %s", s.backfill, now.Backfill, now.Reason))
			s.backfill = now.Backfill
		}
	}
	return ctx.Err() == nil
}
