// Package daemon runs the controller as a long-lived process: leadership, reloads, the recording and health.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/lease"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/wire"
)

// Options are a daemon's settings. Only File and Builder are needed.
type Options struct {
	File    File
	Builder *wire.Builder
	DryRun  bool
	// StateTable replaces the file's state.table and state.file.
	StateTable string
	Reload     <-chan os.Signal
	Record     string       // a file to append readings to
	Listener   net.Listener // for the status page
	Token      secret.Text  // that pause and resume need
	Hosts      []string     // the DNS names of the status page
	HealthDir  string       // used only if it exists
	Observers  []func(controller.Event)
}

// A Daemon is a controller and what keeps it running.
type Daemon struct {
	*controller.Controller
	options  Options
	state    config.State // as the file had it at the start
	loaded   edition
	elector  *lease.Elector
	file     *lease.File[controller.Saved]
	recorder *recorder
	history  *status.History
}

// New reads the configuration and claims the state file. An error means that one of them cannot be used.
func New(ctx context.Context, o Options) (*Daemon, error) {
	d := &Daemon{options: o}
	c, plan, err := d.load(ctx)
	if err != nil {
		return nil, err
	}
	d.state = c.State
	settings := controller.Options{Log: o.Builder.Log, DryRun: o.DryRun, Observers: o.Observers}
	if o.Record != "" {
		if d.recorder, err = openRecorder(o.Record); err != nil {
			return nil, fmt.Errorf("--record: %w", err)
		}
		settings.Observers = append(settings.Observers, d.recorder.observe)
	}
	if o.Listener != nil {
		d.history = status.NewHistory()
		settings.Observers = append(settings.Observers, d.history.Observe)
		settings.TierObservers = append(settings.TierObservers, d.history.ObserveTier)
	}
	switch table := cmp.Or(o.StateTable, c.State.Table); {
	case o.DryRun: // it must neither take the lease nor touch the state
	case table != "":
		sdk, err := o.Builder.Accounts.Config(cloud.Identity{})
		if err != nil {
			return nil, fmt.Errorf("state table: %w", err)
		}
		d.elector = lease.New(dynamodb.NewFromConfig(sdk), lease.Config{Table: table, Group: c.State.Name, Self: self(o.Listener), Log: o.Builder.Log})
		settings.Election = func() (controller.Leader, error) {
			seen := d.elector.Status()
			if seen.Leading {
				return controller.Leader{}, seen.Err
			}
			return controller.Leader(seen.Leader), seen.Err
		}
	case c.State.File != "":
		if d.file, err = lease.OpenFile[controller.Saved](c.State.File); err != nil {
			return nil, err
		}
	}
	d.Controller = controller.New(plan, settings)
	d.Log.Info("configuration loaded", "services", len(plan.Services), "tiers", len(c.WebTiers), "dryRun", o.DryRun)
	return d, nil
}

// Run returns when ctx has ended and everything has stopped. No fault ends it sooner.
func (d *Daemon) Run(ctx context.Context) {
	// The recorder outlasts the controller, so that the last readings are written.
	after, stop := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	loops.Go(func() { d.watch(ctx) })
	loops.Go(func() { d.showHealth(ctx) })
	if d.history != nil {
		loops.Go(func() { d.serve(ctx) })
	}
	if d.recorder != nil {
		loops.Go(func() { d.recorder.run(after, d.Controller) })
	}

	always := func() bool { return true }
	switch {
	case d.elector != nil:
		d.elector.Lead(ctx, func(term *lease.Term) { d.Lead(term.Context(), term.Held, lease.Shared[controller.Saved](term)) })
	case d.file != nil:
		defer d.file.Close()
		d.Lead(ctx, always, d.file)
	default:
		d.Lead(ctx, always, nil)
	}
	d.Log.Info("stopped")
}
