package ecs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/controller"
)

// A Service is one ECS service. It implements controller.Target.
type Service struct {
	fleet *Fleet
	name
	interval time.Duration
	owner    string // see Watched

	// Under the fleet's lock:
	view       view
	asOf       time.Time // when the request that gave view was sent
	sent       time.Time // when the newest describe was
	unreadable error
	denied     bool // DescribeServices is, so view comes from Container Insights
	alone      bool // it has been described alone, so a denial is its own and not a neighbour's
	conflict   bool
	written    written
	waiters    []*waiter
}

// A view is a service as it was last read.
type view struct {
	known                     bool
	desired, running, pending int
	deploying                 bool
	late                      bool
	unscalable                string
	failure                   string // of the newest launch
}

// A waiter is a call of Refresh.
type waiter struct {
	priority budget.Priority
	served   bool // a request is on its way
	done     chan struct{}
}

// written is our recent writes. ECS is eventually consistent, so for a while a read may show a count that one replaced.
type written struct {
	count    int
	replaced []int
	at       time.Time
	until    time.Time
}

const (
	settleTime    = 10 * time.Second
	settleOnceHad = 2 * time.Second // after a read has shown the write
)

// correct returns the desired count that a read sent at asOf stands for.
func (w *written) correct(desired int, asOf time.Time) int {
	switch {
	case asOf.After(w.until):
	case desired == w.count && w.until.Sub(asOf) > settleOnceHad:
		w.until = asOf.Add(settleOnceHad)
	case asOf.Before(w.at) || slices.Contains(w.replaced, desired):
		return w.count
	}
	return desired
}

// Counts implements controller.Target.
func (s *Service) Counts() controller.Counts {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	return s.counts()
}

func (s *Service) counts() controller.Counts {
	v := s.view
	c := controller.Counts{Known: v.known, Desired: v.desired, Running: v.running, Deploying: v.deploying, Late: v.late}
	if s.unreadable != nil {
		c.Problems = append(c.Problems, controller.Problem{Kind: controller.ProblemCounts, Message: s.unreadable.Error()})
	}
	if v.unscalable != "" {
		c.Problems = append(c.Problems, controller.Problem{Kind: controller.ProblemUnscalable, Message: v.unscalable})
	}
	if s.conflict {
		c.Problems = append(c.Problems, controller.Problem{Kind: controller.ProblemConflict,
			Message: "Application Auto Scaling also controls this service and may overwrite its count; deregister or suspend its scalable target"})
	}
	return c
}

// Refresh implements controller.Target. Calls for one cluster share requests.
func (s *Service) Refresh(ctx context.Context, priority budget.Priority) (controller.Counts, error) {
	f, w := s.fleet, &waiter{priority: priority, done: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	// Container Insights has nothing newer to give.
	if !s.denied || s.asOf.IsZero() {
		s.waiters = append(s.waiters, w)
		f.mu.Unlock()
		await.Nudge(f.asked[priority])
		select {
		case <-w.done:
		case <-ctx.Done():
		}
		f.mu.Lock()
		s.waiters = slices.DeleteFunc(s.waiters, func(other *waiter) bool { return other == w })
	}
	if ctx.Err() != nil {
		return s.counts(), ctx.Err()
	}
	return s.counts(), s.unreadable
}

// release ends the waits that a read has answered.
func (s *Service) release(answered func(*waiter) bool) {
	s.waiters = slices.DeleteFunc(s.waiters, func(w *waiter) bool {
		if answered(w) {
			close(w.done)
			return true
		}
		return false
	})
}

// Reserve implements controller.Target.
func (s *Service) Reserve(ctx context.Context, priority budget.Priority) error {
	return s.fleet.updates.Wait(ctx, priority)
}

// mostTasks is ECS's quota for one service, which cannot be raised.
const mostTasks = 5000

// Set implements controller.Target.
func (s *Service) Set(ctx context.Context, desired int) error {
	f := s.fleet
	from := s.Counts().Desired // a read during the call may show the new count already
	if desired > mostTasks && from >= mostTasks {
		return controller.Refusal{Err: errors.New("ECS allows a service at most 5,000 tasks")}
	}
	desired = min(desired, mostTasks)
	ctx, cancel := context.WithTimeout(ctx, f.settings.RequestTimeout)
	defer cancel()
	if _, err := f.ecs.UpdateService(ctx, &ecs.UpdateServiceInput{Cluster: &s.cluster, Service: &s.service, DesiredCount: new(int32(desired))}); err != nil {
		failure := fmt.Errorf("ecs:UpdateService: %w", cloud.Brief(err))
		if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok && reply.HTTPStatusCode()/100 == 4 {
			return controller.Refusal{Err: failure}
		}
		return failure
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now, replaced := time.Now(), s.written.replaced
	if now.After(s.written.until) || len(replaced) > 16 {
		replaced = nil
	}
	s.written = written{count: desired, replaced: append(replaced, from), at: now, until: now.Add(settleTime)}
	s.view.desired = desired
	await.Nudge(f.asked[budget.Routine]) // it is now due sooner
	return nil
}
