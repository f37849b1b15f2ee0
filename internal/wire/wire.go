// Package wire connects a configuration to its back ends. It is the only place that knows them all.
package wire

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/target/ecs"
)

// A Builder holds what outlives a reload: identities, request budgets and known task counts.
type Builder struct {
	Accounts *cloud.Accounts
	Log      *slog.Logger
	// Transport, if set, replaces the network for sources other than AWS.
	Transport http.RoundTripper

	fleets map[fleetKey]*ecs.Fleet
	paces  map[config.URL]*budget.Window
}

type fleetKey struct {
	cloud.Identity
	config.AWS
}

// Wiring is a plan, and what check --live can try besides its feeds and targets.
type Wiring struct {
	controller.Plan
	Probes []Probe
}

// A Probe tries a connection or a permission without changing anything.
type Probe struct {
	What string
	// Optional marks something that the controller can do without.
	Optional bool
	Try      func(context.Context) (found string, err error)
}

// A build is one call of Build.
type build struct {
	*Builder
	Wiring
	config  *config.Config
	feeds   map[string]*controller.Feed
	watched map[*ecs.Fleet][]ecs.Watched
	scaled  map[*ecs.Service]bool
}

// Build wires a configuration. It makes no call, and changes nothing that a running plan uses.
func (b *Builder) Build(c *config.Config) (*Wiring, error) {
	if b.fleets == nil {
		b.fleets, b.paces = map[fleetKey]*ecs.Fleet{}, map[config.URL]*budget.Window{}
	}
	w := &build{Builder: b, config: c, feeds: map[string]*controller.Feed{}, watched: map[*ecs.Fleet][]ecs.Watched{}, scaled: map[*ecs.Service]bool{}}
	for i := range c.Services {
		if err := w.service(&c.Services[i]); err != nil {
			return nil, fmt.Errorf("service %s: %w", c.Services[i].ID, err)
		}
	}
	if err := w.tiers(); err != nil {
		return nil, err
	}
	if c.State.Table != "" {
		w.Probes = append(w.Probes, Probe{What: "state table " + c.State.Table, Try: w.probeTable})
	}
	for fleet, services := range w.watched {
		w.Jobs = append(w.Jobs, func(ctx context.Context) { fleet.Watch(ctx, services) })
	}
	return new(w.Wiring), nil
}

func (w *build) service(s *config.Service) (err error) {
	service := controller.Service{ID: s.ID, Policy: w.config.Policy(s)}
	if service.Inputs, err = w.inputs(s); err != nil {
		return err
	}
	if service.Target, err = w.target(s, service.Policy.Interval); err != nil {
		return err
	}
	w.Services = append(w.Services, service)
	return nil
}

// ecsService returns an ECS service whose counts are kept fresh while the plan runs.
func (w *build) ecsService(s *config.Service, name string, interval time.Duration) (*ecs.Service, error) {
	key := fleetKey{w.identity(s.Account), w.config.AWS}
	if w.fleets[key] == nil {
		fleet, err := ecs.NewFleet(w.Accounts, key.Identity, key.AWS, w.Log)
		if err != nil {
			return nil, err
		}
		w.fleets[key] = fleet
	}
	fleet := w.fleets[key]
	if w.watched[fleet] == nil {
		w.Probes = append(w.Probes, Probe{What: "Application Auto Scaling in " + place(key.Identity), Optional: true, Try: func(ctx context.Context) (string, error) {
			return "can look for conflicts", fleet.FindConflicts(ctx)
		}})
	}
	service := fleet.Service(s.Cluster, name)
	// The file alone cannot show this: one entry names the region that the other takes from the environment.
	if w.scaled[service] {
		return nil, fmt.Errorf("is listed twice, since the default region is %s; keep one entry", key.Region)
	}
	w.scaled[service] = true
	w.watched[fleet] = append(w.watched[fleet], ecs.Watched{Service: service, Interval: cmp.Or(w.config.AWS.DescribeInterval, interval), Owner: s.Owner})
	return service, nil
}

func (w *build) identity(a config.Account) cloud.Identity {
	return w.Accounts.Resolve(cloud.Identity(a))
}

// place names an identity for people.
func place(id cloud.Identity) string {
	if id.RoleARN == "" {
		return id.Region
	}
	return id.Region + " as " + id.RoleARN
}
