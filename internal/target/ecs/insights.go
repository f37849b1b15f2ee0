package ecs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud/metrics"
)

// An identity made for the Solace ECS Scaler may not call DescribeServices.
// Its counts then come from Container Insights, as they did there.

const insightsMaxAge = 5 * time.Minute

func (f *Fleet) deny(s *Service, alone bool) {
	if !s.denied {
		s.asOf = time.Time{}
		await.Nudge(f.denied)
	}
	s.denied, s.alone = true, alone
	f.hint.Do(func() {
		f.log.Warn("ecs:DescribeServices is denied, so task counts come from Container Insights, which is late and cannot scale to zero; allow ecs:DescribeServices")
	})
}

func (f *Fleet) insightsLoop(ctx context.Context) {
	var next time.Time
	for await.SignalOrTime(ctx, f.denied, time.Until(next)) && await.Time(ctx, 10*gather) {
		now := time.Now()
		all := !now.Before(next)
		f.mu.Lock()
		// Each metric is billed, so between rounds only newcomers are read.
		services := slices.DeleteFunc(slices.Clone(f.services), func(s *Service) bool { return !s.denied || !all && !s.asOf.IsZero() })
		f.mu.Unlock()
		if all {
			next = now.Add(f.settings.MetricsInterval)
		}
		if len(services) > 0 {
			f.readInsights(ctx, services, now)
		}
	}
}

func (f *Fleet) readInsights(ctx context.Context, services []*Service, now time.Time) {
	var queries []metrics.Query
	for _, s := range services {
		for _, metric := range []string{"DesiredTaskCount", "RunningTaskCount"} {
			queries = append(queries, metrics.OfService("ECS/ContainerInsights", metric, "Maximum", s.cluster, s.service))
		}
	}
	points, err := f.metrics.Latest(ctx, queries, insightsMaxAge)
	f.mu.Lock()
	defer f.mu.Unlock()
	defer await.Nudge(f.asked[budget.Routine]) // without a count, DescribeServices is tried again sooner
	for i, s := range services {
		if ctx.Err() != nil || !s.denied {
			continue
		}
		failure := err
		if err == nil {
			failure = cmp.Or(points[2*i].Err, points[2*i+1].Err)
		}
		if failure == nil {
			s.show(lateView(points[2*i], points[2*i+1], s.written), now)
		} else {
			s.show(view{}, now)
			s.unreadable = fmt.Errorf("ecs:DescribeServices is denied, and Container Insights, which is silent at zero tasks, gives no count: %w", failure)
		}
		s.release(func(*waiter) bool { return true })
	}
}

// lateView keeps the count that we wrote until a period that began after the write has been reported.
func lateView(desired, running metrics.Point, w written) view {
	v := view{known: true, late: true, desired: int(math.Round(desired.Value)), running: int(math.Round(running.Value))}
	if !desired.Time.After(w.at) {
		v.desired = w.count
	}
	return v
}
