package fallback_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/target/ecs"
	"github.com/spillway/spillway/internal/target/fallback"
)

// A story has ten tasks on Spot and an idle twin.
type story struct {
	*testing.T
	aws        *sandbox.AWS
	spot, twin *fakeecs.Service
	pair       *fallback.Pair
	stop       context.CancelFunc
	dry        bool
	last       controller.TierStatus
	err        error
}

func tell(t *testing.T, plot func(*story)) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{T: t, aws: sandbox.NewAWS(), stop: func() {}}
		fake := fakeecs.New(s.aws)
		s.spot = fake.Add(fakeecs.Spec{Cluster: "prod", Name: "mail-spot", Desired: 10, StartDelay: 45 * time.Second})
		s.twin = fake.Add(fakeecs.Spec{Cluster: "prod", Name: "mail", StartDelay: 45 * time.Second, Conditions: fakeecs.Conditions{Lag: 2 * time.Second}})
		s.restart()
		s.expect(2 * time.Minute)
		plot(s)
	})
}

func (s *story) restart() {
	s.stop()
	settings := config.AWS{RequestTimeout: time.Second, MetricsInterval: time.Minute, ConflictInterval: time.Hour}
	fleet, err := ecs.NewFleet(cloud.NewAccounts(s.aws.Config()), cloud.Identity{}, settings, slog.New(slog.DiscardHandler))
	if err != nil {
		s.Fatal(err)
	}
	spot, twin := fleet.Service("prod", "mail-spot"), fleet.Service("prod", "mail")
	var ctx context.Context
	ctx, s.stop = context.WithCancel(s.Context())
	go fleet.Watch(ctx, []ecs.Watched{{Service: spot, Interval: 10 * time.Second}, {Service: twin, Interval: 10 * time.Second}})
	s.pair = fallback.New(spot, twin, config.DefaultBackfill().Rule())
}

// expect steps for d, and wants just these writes to the twin.
func (s *story) expect(d time.Duration, want ...int) {
	s.Helper()
	before := len(s.twin.Updates())
	for range d / fallback.Interval {
		time.Sleep(fallback.Interval)
		s.last, s.err = s.pair.Step(s.Context(), func() bool { return !s.dry })
	}
	var got []int
	for _, u := range s.twin.Updates()[before:] {
		got = append(got, u.Desired)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the twin went through %v, want %v; %+v, %v", got, want, s.last, s.err)
	}
}

func (s *story) set(desired int) {
	if err := s.pair.Set(s.Context(), desired); err != nil {
		s.Fatal(err)
	}
}

func limit(s *fakeecs.Service, tasks int) {
	s.Change(func(c *fakeecs.Conditions) { c.Capacity = &tasks })
}

func TestShortageAndRecovery(t *testing.T) {
	tell(t, func(s *story) {
		limit(s.spot, 4)
		s.expect(12*time.Second, 6)
		s.expect(time.Minute)
		if c := s.pair.Counts(); c.Desired != 10 || c.Running != 10 {
			s.Fatalf("the scaler sees %+v", c)
		}
		s.set(14)
		s.expect(2*time.Second, 10)
		s.restart()
		s.expect(10 * time.Minute)
		limit(s.spot, 100)
		s.expect(100 * time.Second)
		s.expect(3*time.Minute, 7, 4, 1, 0)
	})
}

func TestScaleToZeroDuringAnOutage(t *testing.T) {
	tell(t, func(s *story) {
		limit(s.spot, 0)
		s.expect(time.Minute, 10)
		s.set(0)
		s.expect(time.Second, 0)
		s.set(3)
		s.expect(2*time.Second, 3)
	})
}

func TestScaleOutAfterAnOldShortageIsNotCovered(t *testing.T) {
	tell(t, func(s *story) {
		limit(s.spot, 8)
		s.expect(time.Minute, 2)
		limit(s.spot, 100)
		s.expect(5*time.Minute, 0)
		s.set(30)
		s.expect(5 * time.Minute)
	})
}

func TestTwinThatCannotLaunchDoesNotGrow(t *testing.T) {
	tell(t, func(s *story) {
		limit(s.twin, 0)
		limit(s.spot, 8)
		s.expect(time.Minute, 2)
		limit(s.spot, 0)
		s.expect(5 * time.Minute)
		if len(s.last.Problems) != 1 || s.last.Problems[0].Kind != controller.ProblemKind(backfill.TroubleBlocked) {
			s.Fatalf("%+v", s.last)
		}
	})
}

func TestDeletedTwinIsReportedAndSpotStillScales(t *testing.T) {
	tell(t, func(s *story) {
		s.twin.Change(func(c *fakeecs.Conditions) { c.Deleted = true })
		limit(s.spot, 0)
		s.expect(time.Minute)
		if _, err := s.pair.Check(s.Context()); err == nil || s.err == nil || !strings.Contains(s.err.Error(), "fallbackService: the service has been deleted") || !s.pair.Counts().Known {
			s.Fatal(err, s.err)
		}
	})
}

func TestDryRun(t *testing.T) {
	tell(t, func(s *story) {
		s.dry = true
		limit(s.spot, 0)
		if s.expect(time.Minute); s.last.Backfill != 10 {
			s.Fatalf("%+v", s.last)
		}
	})
}
