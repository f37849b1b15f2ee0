package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// between is as likely to be in one order of magnitude as another.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) direction() Direction {
	if d.oneIn(2) {
		return Direction{}
	}
	return Direction{d.IntN(6), time.Duration(d.IntN(3)) * time.Minute, time.Duration(d.IntN(3)) * time.Minute}
}

func (d dice) policy(waitTime bool) *Policy {
	p := &Policy{ScaleInFactor: 0.9, Out: d.direction(), In: d.direction(), Interval: seconds(d.between(1, 30)), QuietPeriod: seconds(d.between(1, 300))}
	p.Min = d.IntN(4)
	p.Max = p.Min + int(d.between(1, 500))
	if waitTime {
		p.MaxWait = seconds(d.between(1, 3600))
	}
	if !waitTime || d.oneIn(4) {
		p.Targets = []Target{{MessageCount, d.between(1, 1000)}, {MessageReceiveRate, d.between(1, 100)}}[:1+d.IntN(2)]
	}
	if d.oneIn(4) {
		p.Blind = BlindFloor{time.Minute, d.IntN(20)}
	}
	return p
}

// readings returns a rough queue whose source has every fault that we know of.
func (d dice) readings(p *Policy) func(desired int) Reading {
	now, backlog, received, running := start, 0.0, 0.0, 0
	arrivals, perTask := d.between(0.01, 1000), d.between(0.01, 100)
	counter, rate, held, approximate, origin := !d.oneIn(3), d.oneIn(2), d.oneIn(2), d.oneIn(4), "a"
	return func(desired int) Reading {
		gap := p.Interval
		switch d.IntN(200) {
		case 0:
			gap = time.Duration(d.IntN(3)-1) * time.Hour
		case 1:
			received, origin = 0, origin+"'"
		case 2:
			backlog = []float64{0, 1e6, math.MaxFloat64}[d.IntN(3)]
		case 3, 4, 5:
			arrivals = float64(d.IntN(2)) * d.between(0.01, 1000)
		case 6:
			perTask = float64(d.IntN(2)) * d.between(0.01, 100)
		}
		arrived := math.Floor(arrivals*p.Interval.Seconds()*d.ExpFloat64() + d.Float64())
		now, received = now.Add(gap), received+arrived
		backlog = max(0, backlog+arrived-math.Floor(perTask*float64(running)*p.Interval.Seconds()+d.Float64()))
		if running > desired || d.oneIn(5) {
			running = desired
		}
		r := Reading{Time: now, Desired: desired, Running: running, Deploying: d.oneIn(30)}
		if d.oneIn(15) {
			return r
		}
		r.Queue = Queue{MessageCount: Known(backlog), Origin: origin, Partial: d.oneIn(30), Approximate: approximate}
		r.MessagesReceived, r.MessageReceiveRate = Value{received, counter}, Value{arrivals, rate}
		r.Unacknowledged = Value{min(backlog, float64(running)), held}
		for _, v := range []*Value{&r.MessagesReceived, &r.MessageReceiveRate, &r.Unacknowledged} {
			if !v.Known {
				*v = Value{}
			}
		}
		return r
	}
}

// A turn is one decision, and all that it was made from.
type turn struct {
	dice
	policy        *Policy
	before, after State
	reading       Reading
	Decision
}

// always holds a property over random policies and histories of both rules. The property returns what is wrong, if anything.
func always(t *testing.T, property func(*turn) string) {
	for _, waitTime := range []bool{false, true} {
		for seed := range uint64(150) {
			c := turn{dice: dice{rand.New(rand.NewPCG(seed, 0))}}
			c.policy = c.dice.policy(waitTime)
			c.Desired = c.policy.Min + c.IntN(c.policy.Max-c.policy.Min+1)
			next := c.readings(c.policy)
			for i := range 300 {
				c.before, c.reading = c.after, next(c.Desired)
				c.after, c.Decision = c.policy.Decide(c.before, c.reading)
				if fault := property(&c); fault != "" {
					t.Fatalf("seed %d, reading %d: %s\n%+v\n%+v\n%+v", seed, i, fault, *c.policy, c.reading, c.Decision)
				}
			}
		}
	}
}

func unless(ok bool, fault string) string {
	if ok {
		return ""
	}
	return fault
}

func TestAlwaysWithinBounds(t *testing.T) {
	always(t, func(c *turn) string {
		return unless(c.policy.Min <= c.Desired && c.Desired <= c.policy.Max, "outside the bounds")
	})
}

func TestNeverLowerOnUnknownDataOrInADeployment(t *testing.T) {
	always(t, func(c *turn) string {
		r := &c.reading
		unsure := !r.MessageCount.Known || r.Partial || r.Deploying || len(c.policy.Targets) == 2 && !r.MessageReceiveRate.Known
		return unless(!unsure || c.Desired >= r.Desired, "scaled in")
	})
}

func TestNeverZeroWithWork(t *testing.T) {
	always(t, func(c *turn) string { return unless(c.Desired > 0 || c.reading.MessageCount.N == 0, "no task") })
}

func TestStepsAlwaysBind(t *testing.T) {
	always(t, func(c *turn) string {
		change, out, in := c.Desired-c.reading.Desired, c.policy.Out.MaxStep, c.policy.In.MaxStep
		return unless((out == 0 || change <= out || c.Limit == LimitBlindFloor) && (in == 0 || -change <= in), "too large a step")
	})
}

func TestMoreLoadNeverGivesFewerTasks(t *testing.T) {
	always(t, func(c *turn) string {
		more, extra := c.reading, math.Ceil(c.between(0.5, 1e5))
		if !more.MessageCount.Known {
			return ""
		}
		// More messages arrived, and the tasks finished as many as before.
		more.MessageCount.N += extra
		if more.MessagesReceived.Known {
			more.MessagesReceived.N += extra
		}
		if more.MessageReceiveRate.Known {
			more.MessageReceiveRate.N += extra / max(c.reading.Time.Sub(c.before.waiting.last.at), time.Millisecond).Seconds()
		}
		s, d := c.policy.Decide(c.before, more)
		// The one excuse is that the longer queue showed what the tasks can do.
		a, b := s.waiting.outlook(c.policy, &more), c.after.waiting.outlook(c.policy, &c.reading)
		if d.Desired > 0 && (a.perTask != b.perTask || a.ceiling.tasks != b.ceiling.tasks) {
			return ""
		}
		return unless(d.Desired >= c.Desired, fmt.Sprintf("%g more messages give %d tasks: %s", extra, d.Desired, d.Reason))
	})
}

func TestDecidingAgainGivesTheSame(t *testing.T) {
	always(t, func(c *turn) string {
		if !c.oneIn(10) {
			return ""
		}
		other := c.reading
		other.MessageCount = Known(c.between(1, 1e6))
		c.policy.Decide(c.before, other)
		s, d := c.policy.Decide(c.before, c.reading)
		return unless(d == c.Decision && reflect.DeepEqual(s, c.after), "the state was changed, or holds a NaN")
	})
}

func TestEveryDecisionHasAReadableReason(t *testing.T) {
	always(t, func(c *turn) string {
		garbled := strings.Contains(c.Reason, "NaN") || strings.Contains(c.Reason, "Inf") || strings.Contains(" "+c.Reason, " -")
		return unless(c.Reason != "" && !garbled, "garbled")
	})
}
