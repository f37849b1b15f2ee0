// Package ecs reads and sets the task counts of ECS services, within half of ECS's request budgets.
package ecs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/config"
)

// A Fleet is the services that one identity scales in one region. It outlives reloads, so that counts stay known.
type Fleet struct {
	ecs                *ecs.Client
	scaling            *scaling.Client
	metrics            *metrics.Reader
	describes, updates *budget.Bucket
	conflicts          *budget.Bucket
	log                *slog.Logger
	settings           config.AWS
	asked              map[budget.Priority]chan struct{} // wakes each priority's describer
	denied             chan struct{}                     // wakes the reader of Container Insights
	hint               sync.Once

	mu       sync.Mutex // guards every Service too
	byName   map[name]*Service
	services []*Service // those being watched
}

type name struct{ cluster, service string }

// NewFleet makes no call.
func NewFleet(accounts *cloud.Accounts, id cloud.Identity, settings config.AWS, log *slog.Logger) (*Fleet, error) {
	sdk, err := accounts.Config(id)
	if err != nil {
		return nil, err
	}
	reader, err := metrics.NewReader(accounts, id, settings.RequestTimeout)
	return &Fleet{
		ecs:       ecs.NewFromConfig(cloud.NoRetries(sdk)),
		scaling:   scaling.NewFromConfig(cloud.NoRetries(sdk)),
		metrics:   reader,
		describes: accounts.Budget(id, "ecs:DescribeServices", 100, 20),
		updates:   accounts.Budget(id, "ecs:UpdateService", 50, 5),
		conflicts: accounts.Budget(id, "application-autoscaling:DescribeScalableTargets", 4, 2),
		log:       log,
		settings:  settings,
		asked:     map[budget.Priority]chan struct{}{budget.Routine: make(chan struct{}, 1), budget.Urgent: make(chan struct{}, 1)},
		denied:    make(chan struct{}, 1),
		byName:    map[name]*Service{},
	}, err
}

// Service returns a service. Its counts are read only while it is passed to Watch.
func (f *Fleet) Service(cluster, service string) *Service {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := name{cluster, service}
	if f.byName[n] == nil {
		f.byName[n] = &Service{fleet: f, name: n}
	}
	return f.byName[n]
}

// Watch keeps the counts of services fresh, each at about its interval, until ctx ends.
func (f *Fleet) Watch(ctx context.Context, services []Watched) {
	f.mu.Lock()
	f.services, f.byName = make([]*Service, len(services)), make(map[name]*Service, len(services))
	for i, w := range services {
		w.Service.interval, w.Service.owner = w.Interval, w.Owner
		f.services[i], f.byName[w.Service.name] = w.Service, w.Service
	}
	f.mu.Unlock()

	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { f.describeLoop(ctx, budget.Urgent, &group) })
	group.Go(func() { f.describeLoop(ctx, budget.Routine, &group) })
	group.Go(func() { f.insightsLoop(ctx) })
	group.Go(func() { f.conflictLoop(ctx) })
}

// Watched is a service and how often it needs its counts.
type Watched struct {
	Service  *Service
	Interval time.Duration
	// Owner, if set, is the account that the service must be in.
	Owner string
}
