package asg

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/faketier"
)

const badImage = "The image id '[ami-0abc]' does not exist. Launching EC2 instance failed."

// A story is a tier with a floor of 2 and 10 instances in each Spot group, at 60% CPU.
type story struct {
	*testing.T
	*faketier.Tier
	aws    *sandbox.AWS
	config *config.Config
	ours   *Tier
	load   atomic.Int64 // in percent of an instance
	dry    bool
	floor  int
	last   controller.TierStatus
}

func tell(t *testing.T, edit func(*config.WebTier), plot func(*story)) {
	t.Helper()
	c, err := config.Parse("tier", fmt.Appendf(nil, `
webTiers:
- name: shop
  vpcId: vpc-0123456789abcdef0
  subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  loadBalancer: {plainHttp: true}
  agent: {url: "s3://releases/spillway", sha256: "%064d"}
  onDemand: {instanceTypes: [m7i.large], max: 42}
  spot: [{instanceTypes: [m7i.large], max: 40}]`, 0))
	if err != nil {
		t.Fatal(err)
	}
	if edit != nil {
		edit(&c.WebTiers[0])
	}
	synctest.Test(t, func(t *testing.T) {
		s := &story{T: t, aws: sandbox.NewAWS(), config: c, floor: 2}
		s.Tier = faketier.NewCloud(s.aws).Add(&c.WebTiers[0], faketier.Usual, 10)
		s.load.Store(int64(60 * (2 + 10*len(s.Spot))))
		go s.Serve(t.Context(), func() float64 { return float64(s.load.Load()) / 100 })
		s.restart()
		s.expect(3 * time.Minute)
		plot(s)
	})
}

func (s *story) restart() {
	var err error
	if s.ours, err = New(cloud.NewAccounts(s.aws.Config()), &s.config.WebTiers[0], s.config.AWS); err != nil {
		s.Fatal(err)
	}
}

// run steps for d, and returns each new minimum of the On-Demand group.
func (s *story) run(d time.Duration) (minimums []int) {
	s.Helper()
	for range d / (5 * time.Second) {
		time.Sleep(5 * time.Second)
		synctest.Wait()
		before := s.OnDemand.Census().Min
		var err error
		if s.last, err = s.ours.Step(s.Context(), func() bool { return !s.dry }); err != nil {
			s.Fatal(err)
		}
		if now := s.OnDemand.Census().Min; now < s.floor {
			s.Fatalf("the minimum is %d, below the floor", now)
		} else if now != before {
			minimums = append(minimums, now)
		}
	}
	return minimums
}

func (s *story) expect(d time.Duration, want ...int) {
	s.Helper()
	if got := s.run(d); !slices.Equal(got, want) {
		s.Fatalf("the minimum went through %v, want %v; %+v", got, want, s.last)
	}
}

func (s *story) expectProblem(kind controller.ProblemKind, cause string) {
	s.Helper()
	if !slices.ContainsFunc(s.last.Problems, func(p controller.Problem) bool { return p.Kind == kind && strings.Contains(p.Message, cause) }) {
		s.Fatalf("no problem %s because of %q in %+v", kind, cause, s.last)
	}
}

// recover brings Spot back, and wants no trace of backfill after ten minutes.
func (s *story) recover() {
	s.Helper()
	s.Pools[0].SetCapacity(fakeasg.Unlimited)
	s.run(10 * time.Minute)
	if c := s.OnDemand.Census(); c.Min != s.floor || c.Desired != s.floor || c.Tags != 0 || len(s.last.Problems) > 0 {
		s.Fatalf("left behind: %+v, %+v", c, s.last)
	}
}

func (s *story) deny(actions ...string) {
	s.aws.Enforce(func(call *sandbox.Call, _ string) bool { return !slices.Contains(actions, call.Action) })
}

func TestOutageAndRecovery(t *testing.T) {
	for _, kind := range []string{config.ALB, config.Classic} {
		tell(t, func(w *config.WebTier) { w.LoadBalancer.Type = kind }, func(s *story) {
			s.Pools[0].SetCapacity(0)
			s.expect(10*time.Second, 12)
			s.expect(110 * time.Second)
			if got := s.OnDemand.Census().Serving; got != 12 {
				s.Fatalf("%d are serving as the notice ends", got)
			}
			s.expect(20 * time.Minute)
			s.Pools[0].SetCapacity(fakeasg.Unlimited)
			s.expect(150 * time.Second) // booting, then proving itself
			s.expect(3*time.Minute, 10, 8, 6, 4, 2)
			s.recover()
		})
	}
}

func TestSteadyTierIsOnlyRead(t *testing.T) {
	tell(t, nil, func(s *story) {
		s.aws.Intercept(func(call *sandbox.Call) error {
			if call.Action != "autoscaling:DescribeAutoScalingGroups" && call.Action != "elasticloadbalancing:DescribeTargetHealth" {
				s.Errorf("called %s", call.Action)
			}
			return nil
		})
		s.Spot[0].Resize(1, 20) // a scale-out that boots is no shortage
		s.expect(5 * time.Minute)
	})
}

func TestPriceCapInOneOfTwoGroups(t *testing.T) {
	tell(t, func(w *config.WebTier) {
		w.Spot = append(w.Spot, w.Spot[0])
		w.Spot[1].GroupName, w.Spot[1].MaxPrice = "capped", 0.05
	}, func(s *story) {
		s.Pools[1].SetPrice(0.06)
		s.expect(10*time.Second, 12)
		if !strings.Contains(s.last.Reason, "SpotMaxPriceTooLow") {
			s.Error(s.last.Reason)
		}
		s.run(10 * time.Minute)
		s.Pools[1].SetPrice(0.04)
		s.recover()
	})
}

func TestFollowsTheLoadWithSpotEmpty(t *testing.T) {
	tell(t, nil, func(s *story) {
		s.Pools[0].SetCapacity(0)
		s.expect(10*time.Minute, 12)
		s.load.Store(1000)
		s.run(5 * time.Minute)
		if got := s.OnDemand.Census().Desired; got != 16 {
			s.Fatalf("%d instances for a load of 10, want 16", got)
		}
		s.restart()
		s.load.Store(300)
		s.run(15 * time.Minute)
		if got := s.OnDemand.Census().Desired; got != 5 || s.Spot[0].Desired() != 3 {
			s.Fatalf("%d instances for a load of 3, want 5; %d wanted on Spot", got, s.Spot[0].Desired())
		}
		s.recover()
	})
}

func TestUnknownLoadLowersNothing(t *testing.T) {
	tell(t, nil, func(s *story) {
		s.deny("cloudwatch:GetMetricData")
		s.Pools[0].SetCapacity(0)
		s.load.Store(100)
		s.expect(20*time.Minute, 12)
		s.expectProblem(controller.ProblemSource, "AccessDenied")
	})
}

func TestRestartAtEveryStep(t *testing.T) {
	// Each of the first writes in turn is the last thing that a process does.
	for crash := int64(1); crash <= 8; crash++ {
		tell(t, nil, func(s *story) {
			var writes atomic.Int64
			s.aws.Intercept(func(call *sandbox.Call) error {
				if !strings.Contains(call.Action, "Describe") && !strings.Contains(call.Action, "Get") && writes.Add(1) > crash {
					return sandbox.ErrInternal
				}
				return nil
			})
			run := func(d time.Duration) {
				for range d / (5 * time.Second) {
					if s.run(5 * time.Second); writes.Load() >= crash {
						writes.Store(-1000)
						s.restart()
					}
				}
			}
			s.Pools[0].SetCapacity(0)
			run(4 * time.Minute)
			if c := s.OnDemand.Census(); c.Min != 12 || c.Desired != 12 {
				s.Fatalf("crash %d: %+v", crash, c)
			}
			s.Pools[0].SetCapacity(fakeasg.Unlimited)
			run(6 * time.Minute)
			s.recover()
		})
	}
}

func TestOthersChangeTheGroupDuringBackfill(t *testing.T) {
	for name, c := range map[string]struct {
		meddle     func(*fakeasg.Group)
		min, floor int
	}{
		"a deployment resets the minimum": {func(g *fakeasg.Group) { g.Resize(2, 12) }, 12, 2},
		"an operator raises the floor":    {func(g *fakeasg.Group) { g.Resize(4, 12) }, 14, 4},
		"a deployment removes the tag":    {func(g *fakeasg.Group) { g.Tag(Tag, "") }, 12, 2},
	} {
		tell(t, nil, func(s *story) {
			s.Pools[0].SetCapacity(0)
			s.expect(2*time.Minute, 12)
			c.meddle(s.OnDemand)
			s.floor = c.floor
			s.run(time.Minute)
			if got := s.OnDemand.Census(); got.Min != c.min || got.Desired != c.min {
				s.Fatalf("%s: %+v", name, got)
			}
			s.restart()
			s.recover()
		})
	}
}

func TestUnreadableTagIsLeftAlone(t *testing.T) {
	tell(t, nil, func(s *story) {
		s.OnDemand.Tag(Tag, "v2 floor=2")
		if _, err := s.ours.Step(s.Context(), func() bool { return true }); err == nil || !strings.Contains(err.Error(), "v2 floor=2") || s.OnDemand.Census().Tags != 1 {
			s.Fatal(err)
		}
	})
}

func TestDryRun(t *testing.T) {
	tell(t, nil, func(s *story) {
		s.dry = true
		s.Pools[0].SetCapacity(0)
		s.expect(5 * time.Minute)
		if s.last.Backfill != 10 || s.OnDemand.Census().Tags != 0 {
			s.Fatalf("%+v", s.last)
		}
	})
}

func TestUnreadableBalancerStopsOnlyTheHandBack(t *testing.T) {
	tell(t, nil, func(s *story) {
		s.aws.Intercept(func(call *sandbox.Call) error {
			if strings.HasPrefix(call.Action, "elasticloadbalancing") {
				<-call.Context().Done()
			}
			return nil
		})
		s.Pools[0].SetCapacity(0)
		s.expect(10*time.Second, 12)
		s.Pools[0].SetCapacity(fakeasg.Unlimited)
		s.expect(6 * time.Minute)
		s.expectProblem(controller.ProblemCounts, "DescribeTargetHealth")
		s.aws.Intercept(nil)
		s.recover()
	})
}

func TestFaultsAreReportedAndBounded(t *testing.T) {
	blocked := controller.ProblemKind(backfill.TroubleBlocked)
	for name, c := range map[string]struct {
		fault func(*story)
		want  []int
		kind  controller.ProblemKind
		cause string
	}{
		"bad image": {func(s *story) { s.Spot[0].FailLaunches(badImage); s.OnDemand.FailLaunches(badImage) }, []int{3}, blocked, "ami-0abc"},
		"never healthy": {func(s *story) {
			s.Spot[0].BreakImage()
			s.OnDemand.BreakImage()
		}, []int{3}, blocked, backfill.NeverHealthy},
		"bad Spot template":   {func(s *story) { s.Spot[0].FailLaunches(badImage) }, []int{3, 6}, controller.ProblemKind(backfill.TroubleLaunch), "ami-0abc"},
		"Spot suspended":      {func(s *story) { s.Spot[0].Suspend("Launch") }, []int{6}, ProblemSuspended, "Launch process of group shop-spot-1"},
		"On-Demand suspended": {func(s *story) { s.Spot[0].Suspend("Launch"); s.OnDemand.Suspend("Launch") }, nil, blocked, "shop-on-demand is suspended"},
		"write denied":        {func(s *story) { s.Spot[0].Suspend("Launch"); s.deny("autoscaling:UpdateAutoScalingGroup") }, nil, controller.ProblemChange, "AccessDenied"},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, nil, func(s *story) {
				c.fault(s)
				s.load.Store(560)
				for _, id := range s.Spot[0].InService()[:4] {
					s.Spot[0].Lose(id)
				}
				got := s.run(12 * time.Minute)
				if s.expectProblem(c.kind, c.cause); len(got) < len(c.want) || !slices.Equal(got[:len(c.want)], c.want) || len(got) > 0 && slices.Max(got) > slices.Max(append(c.want, 0)) {
					s.Fatalf("the minimum went through %v, want %v and no higher", got, c.want)
				}
			})
		})
	}
}

func TestMaximum(t *testing.T) {
	tell(t, func(w *config.WebTier) { w.OnDemand.Max = 6 }, func(s *story) {
		s.Pools[0].SetCapacity(0)
		s.expect(10*time.Minute, 6)
		s.expectProblem(controller.ProblemKind(backfill.TroubleAtMaximum), "room for 4")
		s.recover()
	})
}

func TestCheck(t *testing.T) {
	tell(t, nil, func(s *story) {
		if found, err := s.ours.Check(s.Context()); err != nil || found != "10 of 10 ready on Spot; room to cover 40 with On-Demand" {
			s.Fatal(found, err)
		}
		s.deny("autoscaling:DescribeScalingActivities")
		if _, err := s.ours.Check(s.Context()); err == nil || !strings.Contains(err.Error(), "DescribeScalingActivities") {
			s.Fatal(err)
		}
		s.config.WebTiers[0].Spot[0].GroupName = "other"
		s.restart()
		if _, err := s.ours.Check(s.Context()); err == nil || !strings.Contains(err.Error(), "other does not exist") {
			s.Fatal(err)
		}
	})
}
