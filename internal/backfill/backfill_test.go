package backfill

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const (
	noCapacity = "Could not launch Spot Instances. InsufficientInstanceCapacity - There is no Spot capacity available that matches your request."
	badImage   = "The image id '[ami-0abc]' does not exist. Launching EC2 instance failed."
)

// A story feeds the rule a reading every five seconds and applies its decisions.
type story struct {
	Reading
	t     *testing.T
	state State
	last  Decision
}

func newStory(t *testing.T) *story {
	s := &story{t: t, Reading: Reading{Time: time.Unix(1e9, 0), Wanted: 10, Ready: 10, Room: 100}}
	s.expect(10 * time.Minute)
	return s
}

var rule = Rule{Grace: time.Minute, SteadyFor: time.Minute, StepInterval: 20 * time.Second}

// expect runs for d, and wants the backfill to change to just these counts.
func (s *story) expect(d time.Duration, want ...int) {
	s.t.Helper()
	var got []int
	for end := s.Time.Add(d); s.Time.Before(end); s.Time = s.Time.Add(5 * time.Second) {
		if s.state, s.last = rule.Decide(s.state, s.Reading); s.last.Backfill != s.Backfill {
			s.Backfill, got = s.last.Backfill, append(got, s.last.Backfill)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("backfill went through %v, want %v (%s)", got, want, s.last.Reason)
	}
}

func (s *story) spot(ready, starting int, failure string) {
	s.Ready, s.Starting, s.Failure, s.Refused = ready, starting, failure, 0
	if failure != "" {
		s.Refused = s.Shortfall()
	}
}

func (s *story) expectTrouble(want Trouble, cause string) {
	s.t.Helper()
	if s.last.Trouble != want || !strings.Contains(s.last.Reason, cause) {
		s.t.Fatalf("got %+v, want %q because of %q", s.last, want, cause)
	}
}

const tick = 5 * time.Second

func TestOutageAndRecovery(t *testing.T) {
	s := newStory(t)
	s.spot(0, 0, noCapacity)
	s.expect(tick, 10)
	s.expect(time.Hour)
	s.spot(0, 10, "")
	s.expect(10 * time.Minute) // launched is not enough
	s.spot(10, 0, "")
	s.expect(time.Minute)
	s.expect(20*time.Second, 8)
	s.expect(time.Hour, 6, 4, 2, 0)
}

func TestUnexplainedGapWaitsForGrace(t *testing.T) {
	s := newStory(t)
	s.spot(6, 0, "")
	s.expect(30 * time.Second)
	s.spot(3, 0, "")
	s.expect(30 * time.Second)
	s.expect(tick, 4) // the other three are younger
	s.expect(30*time.Second, 7)
}

func TestScaleOutThatMovesIsNoShortage(t *testing.T) {
	s := newStory(t)
	s.Wanted = 100
	for s.Starting = 0; s.Starting <= 90; s.Starting += 10 {
		s.expect(50 * time.Second)
	}
}

func TestBacksOffWhileSpotComesAndGoes(t *testing.T) {
	s := newStory(t)
	for _, wait := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 4 * time.Minute} {
		s.spot(0, 0, noCapacity)
		s.expect(3*time.Minute, 10)
		s.spot(10, 0, "")
		s.expect(wait)
		s.expect(90*time.Second, 8, 6, 4, 2, 0)
	}
	s.expect(time.Hour)
	s.spot(0, 0, noCapacity)
	s.expect(3*time.Minute, 10)
	s.spot(10, 0, "")
	s.expect(65*time.Second, 8)
}

func TestRestartKeepsBackfillThenHandsItBack(t *testing.T) {
	s := newStory(t)
	s.spot(2, 0, noCapacity)
	s.expect(tick, 8)
	s.state = State{}
	s.spot(2, 0, "")
	s.expect(time.Hour)
	s.state = State{}
	s.spot(10, 0, "")
	s.expect(time.Minute)
	s.expect(2*time.Minute, 6, 4, 2, 0)
}

func TestNeverMoreThanIsWanted(t *testing.T) {
	s := newStory(t)
	s.spot(0, 0, noCapacity)
	s.expect(tick, 10)
	s.Wanted = 0
	s.expect(tick, 0)
}

func TestSharedFaultIsTriedOnOneInstance(t *testing.T) {
	s := newStory(t)
	s.spot(0, 0, badImage)
	s.expect(time.Minute)
	s.expect(tick, 1)
	s.Arriving = true
	s.expect(time.Hour)
	s.expectTrouble(TroubleLaunch, "ami-0abc")
	s.Blocked = badImage
	s.expect(time.Hour)
	s.expectTrouble(TroubleBlocked, "On-Demand cannot launch either")
	s.Arriving, s.Blocked = false, "" // it was Spot's template alone
	s.expect(tick, 10)
}

func TestMaximum(t *testing.T) {
	s := newStory(t)
	s.Room = 4
	s.spot(0, 0, noCapacity)
	s.expect(time.Hour, 4)
	s.expectTrouble(TroubleAtMaximum, "room for 4")
}

func TestBoundsHoldForAnyReadings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var state State
		r, count := Reading{Time: time.Unix(1e9, 0), Room: rapid.IntRange(0, 30).Draw(t, "room")}, rapid.IntRange(0, 20)
		for range 50 {
			r.Time = r.Time.Add(time.Duration(rapid.IntRange(1, 90).Draw(t, "seconds")) * time.Second)
			r.Wanted, r.Ready, r.Starting, r.Refused = count.Draw(t, "wanted"), count.Draw(t, "ready"), count.Draw(t, "starting"), count.Draw(t, "refused")
			r.Failure = rapid.SampledFrom([]string{"", noCapacity, badImage}).Draw(t, "failure")
			var d Decision
			state, d = rule.Decide(state, r)
			switch {
			case d.Backfill < 0 || d.Backfill > min(r.Room, r.Wanted) || d.Reason == "":
				t.Fatalf("%+v is out of bounds for %+v", d, r)
			case d.Backfill > r.Backfill && d.Backfill > r.Shortfall():
				t.Fatalf("%+v covers more than the shortfall of %+v", d, r)
			case d.Backfill < r.Backfill && d.Backfill+r.Ready < r.Wanted:
				t.Fatalf("%+v hands back to Spot that is not ready: %+v", d, r)
			}
			r.Backfill = d.Backfill
		}
	})
}

func TestDemandRisesAtOnceAndFallsSlowly(t *testing.T) {
	var d Demand
	wanted, start := 10, time.Unix(1e9, 0)
	var got []int
	// At first two saturated survivors say little of the load.
	for minute, cpu := range []float64{200, 200, 200, 200, 200, 200, 600, 900, 500, 400, 300, 300, 300, 300} {
		d, wanted = d.Follow(wanted, Load{start.Add(time.Duration(minute) * time.Minute), cpu, cpu == 200, 2}, 50)
		got = append(got, wanted)
	}
	if want := []int{10, 10, 10, 10, 10, 10, 10, 16, 16, 16, 16, 16, 16, 8}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestClassify(t *testing.T) {
	for message, want := range map[string]Cause{
		noCapacity: Shortage,
		badImage:   Shared,
		"Could not launch Spot Instances. SpotMaxPriceTooLow - Your Spot request price of 0.01 is too low": Shortage,
		"(service a) was unable to place a task. Reason: Capacity is unavailable at this time.":            Shortage,
		"(service a) is unable to consistently start tasks successfully.":                                  Shared,
		"Something new": Unexplained,
	} {
		if got := Classify(message); got != want {
			t.Errorf("%q is cause %d, want %d", message, got, want)
		}
	}
}
