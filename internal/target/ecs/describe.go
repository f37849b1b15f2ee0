package ecs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
)

const (
	batchSize = 10
	// gather lets the services of one page share a request.
	gather = 3 * time.Millisecond
	// busyInterval is the longest between reads of a service whose tasks are starting or stopping.
	busyInterval = 5 * time.Second
)

// describeLoop sends the requests of one priority. The routine loop also sweeps the services that are due.
func (f *Fleet) describeLoop(ctx context.Context, priority budget.Priority, requests *sync.WaitGroup) {
	for ctx.Err() == nil {
		f.mu.Lock()
		_, wait := f.first(priority, time.Now())
		f.mu.Unlock()
		if wait > 0 {
			_ = await.SignalOrTime(ctx, f.asked[priority], wait) && await.Time(ctx, gather)
		} else if f.describes.Wait(ctx, priority) == nil {
			if b := f.take(priority); len(b.services) > 0 {
				requests.Go(func() { f.describe(ctx, b) })
			}
		}
	}
}

// wait is how long a service can do without a read. It is far below zero for one that a caller waits on.
func (f *Fleet) wait(s *Service, priority budget.Priority, now time.Time) time.Duration {
	for _, w := range s.waiters {
		if !w.served && w.priority == priority && !s.denied {
			return -1000*time.Hour - min(now.Sub(s.sent), time.Hour)
		}
	}
	if priority == budget.Urgent {
		return time.Hour
	}
	return f.cycle(s) - min(now.Sub(s.sent), 100*time.Hour)
}

// cycle is the time between routine reads of a service.
func (f *Fleet) cycle(s *Service) time.Duration {
	switch v := &s.view; {
	case s.denied && s.alone && s.unreadable != nil: // nothing scales until the denial ends
		return min(f.settings.MetricsInterval, f.settings.ConflictInterval)
	case s.denied && s.alone:
		return f.settings.ConflictInterval
	case s.denied:
		return 0
	case v.known && (v.running != v.desired || v.deploying), s.unreadable != nil:
		return min(s.interval, busyInterval)
	}
	// Steady services get half of the budget, however many there are.
	return max(s.interval, time.Duration(float64(len(f.services))/batchSize/(f.describes.PerSecond()/2)*float64(time.Second)))
}

// first is the service that most needs a read.
func (f *Fleet) first(priority budget.Priority, now time.Time) (first *Service, wait time.Duration) {
	wait = time.Hour
	for _, s := range f.services {
		if w := f.wait(s, priority, now); w < wait {
			first, wait = s, w
		}
	}
	return first, wait
}

type batch struct {
	services []*Service
	waiters  []*waiter
	sent     time.Time
}

// take picks the service that most needs a read, and fills the request with the neediest of its cluster.
func (f *Fleet) take(priority budget.Priority) batch {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := batch{sent: time.Now()}
	first, wait := f.first(priority, b.sent)
	if wait > 0 {
		return b
	}
	type candidate struct {
		*Service
		wait time.Duration
	}
	chosen := []candidate{{first, wait}}
	for _, s := range f.services {
		// IAM refuses a whole request for one service in it, so a denied one goes alone.
		if s == first || s.cluster != first.cluster || s.denied || first.denied {
			continue
		}
		if wait := min(f.wait(s, budget.Urgent, b.sent)*2, f.wait(s, budget.Routine, b.sent)); wait < f.cycle(s)/2 {
			i := len(chosen)
			for i > 1 && chosen[i-1].wait > wait {
				i--
			}
			if i < batchSize {
				chosen = slices.Insert(chosen[:min(len(chosen), batchSize-1)], i, candidate{s, wait})
			}
		}
	}
	for _, s := range chosen {
		s.sent = b.sent
		for _, w := range s.waiters {
			w.served = true
		}
		b.services, b.waiters = append(b.services, s.Service), append(b.waiters, s.waiters...)
	}
	return b
}

func (f *Fleet) describe(parent context.Context, b batch) {
	in := &ecs.DescribeServicesInput{Cluster: &b.services[0].cluster}
	for _, s := range b.services {
		in.Services = append(in.Services, s.service)
	}
	ctx, cancel := context.WithTimeout(parent, f.settings.RequestTimeout)
	defer cancel()
	out, err := f.ecs.DescribeServices(ctx, in)

	f.mu.Lock()
	defer f.mu.Unlock()
	defer await.Nudge(f.asked[budget.Routine]) // what was read sets when the next read is due
	for _, s := range b.services {
		switch {
		case parent.Err() != nil:
			s.sent = s.asOf
			continue
		case cloud.Code(err) == "AccessDeniedException": // STS spells it otherwise, and its refusal of the role is no lack of this permission
			f.deny(s, len(b.services) == 1)
			continue // Container Insights will answer its waiters
		case s.denied && err != nil:
			s.alone = true
			continue
		case b.sent.Before(s.asOf) && !s.denied: // a later request was quicker
		case cloud.Code(err) == "ClusterNotFoundException":
			s.show(view{unscalable: "the cluster does not exist; check ecsCluster, the region and the account"}, b.sent)
		case err != nil:
			s.unreadable = fmt.Errorf("ecs:DescribeServices: %w", cloud.Brief(err))
		default:
			if v, err := viewOf(out, s.service, s.owner); err != nil {
				s.unreadable = err
			} else {
				v.desired = s.written.correct(v.desired, b.sent)
				s.show(v, b.sent)
			}
			s.denied, s.alone = false, false
		}
		s.release(func(w *waiter) bool { return slices.Contains(b.waiters, w) })
	}
}

func (s *Service) show(v view, asOf time.Time) { s.view, s.asOf, s.unreadable = v, asOf, nil }

// viewOf matches by name: a missing service is left out of the list, so positions mean nothing.
func viewOf(out *ecs.DescribeServicesOutput, name, owner string) (view, error) {
	named := func(text *string) bool {
		return aws.ToString(text) == name || strings.HasSuffix(aws.ToString(text), "/"+name)
	}
	for _, s := range out.Services {
		found, _ := arn.Parse(aws.ToString(s.ServiceArn))
		switch status := aws.ToString(s.Status); {
		case !named(s.ServiceName) && !named(s.ServiceArn):
		case owner != "" && found.AccountID != owner:
			return view{unscalable: "its ARN names account " + owner + ", but the credentials are for account " + found.AccountID + "; change them, or add roleArn"}, nil
		case status == "DRAINING" || status == "INACTIVE":
			return view{unscalable: "the service has been deleted (" + status + "); create it again, or remove it from the configuration"}, nil
		case s.SchedulingStrategy == types.SchedulingStrategyDaemon:
			return view{unscalable: "a DAEMON service runs one task on each instance and has no count to set; remove it from the configuration"}, nil
		default:
			rolling := slices.ContainsFunc(s.Deployments, func(d types.Deployment) bool {
				return d.RolloutState == types.DeploymentRolloutStateInProgress || aws.ToString(d.Status) == "ACTIVE"
			})
			return view{
				known: true, desired: int(s.DesiredCount), running: int(s.RunningCount), pending: int(s.PendingCount),
				deploying: rolling || len(s.TaskSets) > 1, failure: launchFailure(s.Events),
			}, nil
		}
	}
	for _, failure := range out.Failures {
		if reason := aws.ToString(failure.Reason); named(failure.Arn) && reason == "MISSING" {
			return view{unscalable: "the service does not exist (MISSING); check ecsService, ecsCluster, the region and the account"}, nil
		} else if named(failure.Arn) {
			return view{}, fmt.Errorf("ecs:DescribeServices: %s %s", reason, aws.ToString(failure.Detail))
		}
	}
	return view{}, errors.New("ecs:DescribeServices: the reply leaves the service out")
}
