package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/agent"
	"github.com/spillway/spillway/internal/demo/web"
	"github.com/spillway/spillway/internal/harness"
)

const (
	shoppers     = 6
	shopperPause = 200 * time.Millisecond
)

// load interrupts the demo's shop, whose sessions are buffered and so depend on the drain.
// The shops with no agent show that the count would notice harm.
func (b bench) load() error {
	var both errgroup.Group
	both.Go(func() error {
		return shop("interruptions with the agent", web.Options{Agents: true, Buffered: true, Launch: b.launch}, 25, 4, (*web.Tier).Interrupt)
	})
	both.Go(func() error {
		return shop("interruptions with no agent", web.Options{Buffered: true}, 2, 3, (*web.Tier).Interrupt)
	})
	return both.Wait()
}

// kill gives no notice, so requests fail until health checks see it. The default store must lose nothing.
func (b bench) kill() error {
	return shop("kills with no notice, default store", web.Options{Agents: true, Launch: b.launch}, 20, 1, (*web.Tier).Kill)
}

// shop runs tiers side by side, each under steady traffic, and strikes each several times in turn.
func shop(what string, options web.Options, tiers, times int, strike func(*web.Tier, context.Context)) error {
	ctx := context.Background()
	each := make([]web.Totals, tiers)
	var all errgroup.Group
	for n := range each {
		tier, err := web.StartTier(ctx, options)
		if err != nil {
			return errors.Join(err, all.Wait())
		}
		all.Go(func() (err error) {
			crowd := web.Shop(ctx, tier.URL, shoppers, shopperPause, nil)
			for range times {
				time.Sleep(time.Second)
				strike(tier, ctx)
			}
			each[n], err = crowd.Finish()
			return errors.Join(err, tier.Close())
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	var sum web.Totals
	for _, totals := range each {
		sum.Add(totals)
	}
	fmt.Printf("%d %s: %d requests, %d failed, %d acknowledged writes lost\n", tiers*times, what, sum.Requests, sum.Failed, sum.Lost)
	return nil
}

var loggedAddress = regexp.MustCompile(`"address":"([^"]+)"`)

func (b bench) launch(s agent.Settings, awsURL, metadataURL string) (healthURL string, stop func(), err error) {
	p, err := harness.Start(harness.Agent(b.binary, awsURL, metadataURL,
		"--health-listen=127.0.0.1:0", "--app-health-url="+s.AppHealthURL, "--flush-url="+s.FlushURL,
		"--flush-timeout="+s.FlushTimeout.String(), "--late-request-window="+s.LateRequestWindow.String()))
	if err != nil {
		return "", nil, err
	}
	if err := awaitLog(p, "watching for notices"); err != nil {
		kill(p)
		return "", nil, err
	}
	return loggedAddress.FindStringSubmatch(p.Output())[1], func() { kill(p) }, nil
}
