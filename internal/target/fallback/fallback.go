// Package fallback pairs an ECS service on Fargate Spot with an On-Demand twin that runs what Spot cannot place.
package fallback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/controller"
)

// A Service is one side of a pair.
type Service interface {
	controller.Target
	// Placement returns, as last read, the tasks that are starting and why the newest launch failed, if it did.
	Placement() (pending int, failure string)
}

// Interval is the time between steps. A step that changes nothing makes no call.
const Interval = time.Second

// A Pair is a controller.Target whose count is wanted on Spot. All of the twin's
// count is backfill, so the two desired counts are all that a restart needs.
type Pair struct {
	Service // on Spot
	twin    Service
	rule    backfill.Rule

	// Only Step uses these.
	state   backfill.State
	stepped time.Time
}

// New returns the pair of a Spot service and its twin.
func New(spot, twin Service, rule backfill.Rule) *Pair {
	return &Pair{Service: spot, twin: twin, rule: rule}
}

// Counts implements controller.Target. The tasks of both services consume.
func (p *Pair) Counts() controller.Counts {
	counts, twin := p.Service.Counts(), p.twin.Counts()
	counts.Running += twin.Running
	counts.Deploying = counts.Deploying || twin.Deploying
	return counts
}

// Refresh implements controller.Target. A twin that cannot be read is Step's to report, and holds up no scaling.
func (p *Pair) Refresh(ctx context.Context, priority budget.Priority) (controller.Counts, error) {
	_, err := p.Service.Refresh(ctx, priority)
	return p.Counts(), err
}

// forgetAfter is a silence in which another replica may have led, and Spot may have come and gone.
const forgetAfter = 20 * time.Second

// Step sets the twin's count. It is the Step of a controller.Tier.
func (p *Pair) Step(ctx context.Context, mayWrite func() bool) (controller.TierStatus, error) {
	if time.Since(p.stepped) > forgetAfter {
		p.state = backfill.State{}
	}
	defer func() { p.stepped = time.Now() }()
	for _, s := range []Service{p.Service, p.twin} {
		if counts := s.Counts(); !counts.Known && len(counts.Problems) == 0 {
			_, _ = s.Refresh(ctx, budget.Routine) // a failure is among the counts' problems
		}
	}
	before := p.state
	status, from, err := p.decide(before)
	if err != nil || status.Backfill == from || !mayWrite() {
		return status, err
	}

	// A change is computed from fresh counts. The budget comes first, since waiting for it would age them.
	priority := budget.Priority(status.Backfill > from)
	if err := p.twin.Reserve(ctx, priority); err != nil {
		return status, err
	}
	for _, s := range []Service{p.Service, p.twin} {
		if _, err := s.Refresh(ctx, priority); err != nil {
			return status, err
		}
	}
	if status, from, err = p.decide(before); err != nil || status.Backfill == from || !mayWrite() {
		return status, err
	}
	return status, p.twin.Set(ctx, status.Backfill)
}

// Check reads the twin, and changes nothing.
func (p *Pair) Check(ctx context.Context) (string, error) {
	twin, err := p.twin.Refresh(ctx, budget.Routine)
	return fmt.Sprintf("%d of %d running, all of which count as backfill", twin.Running, twin.Desired), cmp.Or(err, doubt("fallbackService", twin))
}

// decide returns the status once the twin's count has been changed, and that count now.
func (p *Pair) decide(before backfill.State) (status controller.TierStatus, from int, err error) {
	spot, twin := p.Service.Counts(), p.twin.Counts()
	if err := cmp.Or(doubt("the Spot service", spot), doubt("fallbackService", twin)); err != nil {
		p.state = backfill.State{}
		return status, 0, err
	}
	pending, failure := p.Placement()
	r := backfill.Reading{
		Time: time.Now(), Wanted: spot.Desired, Ready: min(spot.Running, spot.Desired), Starting: pending,
		Backfill: twin.Desired, Room: math.MaxInt, Arriving: twin.Running < twin.Desired,
	}
	if r.Shortfall() > 0 && failure != "" {
		r.Refused, r.Failure = r.Shortfall(), failure
	}
	if pending, failure := p.twin.Placement(); twin.Running+pending < twin.Desired {
		r.Blocked = failure
	}
	var d backfill.Decision
	p.state, d = p.rule.Decide(before, r)
	status = controller.TierStatus{
		SpotWanted: r.Wanted, SpotReady: r.Ready, OnDemandWanted: d.Backfill, OnDemandReady: twin.Running,
		Backfill: d.Backfill, Reason: d.Reason, Problems: twin.Problems,
	}
	if d.Trouble != "" {
		status.Problems = append(slices.Clip(status.Problems), controller.Problem{Kind: controller.ProblemKind(d.Trouble), Message: d.Reason})
	}
	return status, twin.Desired, nil
}

// doubt says why counts are no basis for backfill, or is nil.
func doubt(subject string, c controller.Counts) error {
	for _, p := range c.Problems {
		if p.Kind == controller.ProblemCounts || p.Kind == controller.ProblemUnscalable {
			return fmt.Errorf("%s: %s", subject, p.Message)
		}
	}
	if !c.Known || c.Late {
		return errors.New(subject + ": its counts are unknown or late; allow ecs:DescribeServices")
	}
	return nil
}
