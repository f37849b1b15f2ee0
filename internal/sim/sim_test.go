package sim

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/policy"
)

func fixed(tasks int) *policy.Policy {
	return &policy.Policy{Bounds: policy.Bounds{Min: tasks, Max: tasks}, Interval: 5 * time.Second}
}

// stepping holds one count until a time and another from then on.
func stepping(from, to int, at time.Duration) *policy.Policy {
	p := fixed(from)
	var start time.Time
	p.Schedule = func(now time.Time) policy.Bounds {
		if start.IsZero() {
			start = now
		}
		if now.Sub(start) < at {
			return policy.Bounds{Min: from, Max: from}
		}
		return policy.Bounds{Min: to, Max: to}
	}
	return p
}

func run(t *testing.T, p *policy.Policy, s Scenario) Result {
	t.Helper()
	r, err := Run(t.Context(), p, s)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s = %.4g, want %.4g within %g%%", what, got, want, 100*tolerance)
	}
}

// erlangC is the chance that a message must queue in M/M/c.
func erlangC(tasks int, load float64) float64 {
	blocked := 1.0
	for k := 1.0; k <= float64(tasks); k++ {
		blocked = load * blocked / (k + load*blocked)
	}
	return blocked / (1 - load/float64(tasks)*(1-blocked))
}

func TestMeanWaitAgreesWithQueueingTheory(t *testing.T) {
	for _, c := range []struct {
		tasks             int
		rate, use, spread float64
	}{
		{1, 0.2, 0.7, 0}, {1, 1, 0.8, 0}, {1, 10, 0.8, 0}, {1, 1, 0.7, 0.5}, {1, 1, 0.7, 1}, {1, 5, 0.7, 1},
		{4, 0.5, 0.8, 1}, {20, 1, 0.9, 1}, {200, 0.1, 0.9, 1},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			load := c.use * float64(c.tasks)
			r := run(t, fixed(c.tasks), Scenario{
				Duration: time.Duration(100_000/c.rate/math.Sqrt(float64(c.tasks))) * time.Second,
				Tasks:    c.tasks, Arrivals: Steady(load * c.rate), TaskRate: Steady(c.rate), JobSpread: c.spread,
			})
			// Exact for one task (Pollaczek and Khinchine) and for exponential jobs (Erlang).
			queued := erlangC(c.tasks, load) / (float64(c.tasks) - load) * (1 + c.spread*c.spread) / 2
			near(t, "mean wait", r.Waits.Mean(), (1+queued)/c.rate, 0.08)
			near(t, "busy share", r.BusyHours/r.TaskHours, c.use, 0.02)
			if c.tasks == 1 && c.spread == 1 {
				near(t, "p99", r.Waits.Quantile(0.99), math.Log(100)/(c.rate*(1-c.use)), 0.12)
			}
		})
	}
}

func TestAMessageTakesOneJobAtAnySpeed(t *testing.T) {
	for _, rate := range []float64{1.0 / 600, 0.3, 3, 7, 20, 1000, 1e6} {
		r := run(t, fixed(10), Scenario{Duration: 5 * time.Hour, Tasks: 10, Paced: true, Arrivals: Steady(5 * rate), TaskRate: Steady(rate)})
		near(t, fmt.Sprint("median at rate ", rate), r.Waits.Quantile(0.5), 1/rate, 0.01)
	}
}

func TestABacklogDrainsAtTheTasksRate(t *testing.T) {
	for _, spread := range []float64{0, 1} {
		for _, rate := range []float64{0.7, 3, 13, 170, 50_000} {
			r := run(t, fixed(30), Scenario{
				Duration: time.Hour, Backlog: int(30 * rate * 1000), StartUp: time.Minute,
				Arrivals: Steady(0), TaskRate: Steady(rate), JobSpread: spread,
			})
			near(t, fmt.Sprint("median at rate ", rate, " and spread ", spread), r.Waits.Quantile(0.5), 560, 0.02)
		}
	}
}

func TestOverloadKeepsItsWaitsInBoundedMemory(t *testing.T) {
	w := newWorld(fixed(1), Scenario{Tasks: 1, Paced: true, Arrivals: Steady(20), TaskRate: Steady(10), Deadline: time.Hour})
	for second := range 36_000 {
		w.playSecond(time.Duration(second) * time.Second)
	}
	if size := cap(w.main.cohorts); size > 4*mostCohorts {
		t.Errorf("the line has room for %d cohorts", size)
	}
	r := w.close(36_000)
	near(t, "unfinished", float64(r.Unfinished), 360_000, 0.001)
	near(t, "longest wait", r.Waits.Max(), 18_000, 0.001)
	near(t, "late share", r.LateShare(), 0.8, 0.002)
}

func TestDownstreamLimitAndStuckTasksCapThroughput(t *testing.T) {
	s := Scenario{Duration: 1000 * time.Second, Tasks: 50, Backlog: 1e6, Arrivals: Steady(0), TaskRate: Steady(10)}
	finished := func(s Scenario) float64 { return 1e6 - float64(run(t, fixed(50), s).Unfinished) }
	limited, stuck, exclusive := s, s, s
	limited.Downstream = Steady(80)
	stuck.TaskRate = Steady(10).Then(100*time.Second, Steady(0))
	exclusive.Feeds = policy.ConsumerLimit{Kind: policy.LimitExclusive, Tasks: 1}
	near(t, "behind a database", finished(limited), 80_000, 0.01)
	near(t, "stuck", finished(stuck), 50_000, 0.01)
	near(t, "exclusive", finished(exclusive), 10_000, 0.01)
}

func TestNewTasksCannotHavePrefetchedMessages(t *testing.T) {
	s := Scenario{Duration: time.Hour, Tasks: 1, Backlog: 1000, Arrivals: Steady(0), TaskRate: Steady(1), StartUp: 10 * time.Second}
	shared := run(t, fixed(10), s)
	near(t, "without prefetch", shared.Waits.Max(), 109, 0.02)
	s.Prefetch = 500
	hoarded := run(t, fixed(10), s)
	near(t, "with prefetch", hoarded.Waits.Max(), 510, 0.02)
}

func TestAStoppedTaskGivesBackOrFinishesItsJob(t *testing.T) {
	s := Scenario{Duration: time.Hour, Tasks: 2, Backlog: 2, Arrivals: Steady(0), TaskRate: Steady(1.0 / 600), StopTimeout: 30 * time.Second}
	r := run(t, stepping(2, 1, 5*time.Minute), s)
	near(t, "redelivered", float64(r.Redelivered), 1, 0)
	near(t, "longest wait", r.Waits.Max(), 1200, 0.01)

	r = run(t, stepping(2, 1, 580*time.Second), s)
	near(t, "redelivered within the timeout", float64(r.Redelivered), 0, 0)
	near(t, "longest wait within the timeout", r.Waits.Max(), 600, 0.01)
	near(t, "task-seconds", r.TaskHours*3600, 3600+600, 0.001)
}

func TestAShortLivedTaskIsBilledTheMinimum(t *testing.T) {
	s := Scenario{Duration: 100 * time.Second, Tasks: 1, Arrivals: Steady(0), TaskRate: Steady(1), StartUp: 45 * time.Second, MinimumBill: time.Minute}
	r := run(t, stepping(3, 1, 10*time.Second), s)
	near(t, "task-seconds", r.TaskHours*3600, 100+2*60, 0.001)
	near(t, "changes", float64(r.Changes), 2, 0)
}

func TestTheSourceShowsItsFaults(t *testing.T) {
	readings := func(source Source) map[int]policy.Reading {
		seen := map[int]policy.Reading{}
		run(t, fixed(1), Scenario{
			Duration: time.Minute, Tasks: 1, Paced: true, Arrivals: Steady(10), TaskRate: Steady(0), Prefetch: 7, Source: source,
			Watch: func(at time.Duration, r policy.Reading, _ policy.Decision) { seen[int(at.Seconds())] = r },
		})
		return seen
	}
	r := readings(Source{Resets: []time.Duration{20 * time.Second}, Outages: []Span{{30 * time.Second, 40 * time.Second}}, Failovers: []time.Duration{50 * time.Second}})
	late := readings(Source{Lag: 20 * time.Second, NoCounter: true, NoRate: true})[50]
	blurred := readings(Source{Noise: 0.2})[50]
	for what, ok := range map[string]bool{
		"count":    r[10].MessageCount.N == 100 && r[10].MessageReceiveRate.N == 10 && r[10].Unacknowledged.N == 7,
		"reset":    r[15].MessagesReceived.N == 150 && r[25].MessagesReceived.N == 50,
		"outage":   !r[35].MessageCount.Known && r[40].MessageCount.N == 400,
		"failover": r[45].Origin != r[50].Origin && r[55].MessagesReceived.N-r[50].MessagesReceived.N == 50,
		"lag":      late.MessageCount.N == 300 && !late.MessagesReceived.Known && !late.MessageReceiveRate.Known,
		"noise":    blurred.Approximate && blurred.MessageCount.N != 500,
	} {
		if !ok {
			t.Errorf("%s is not shown", what)
		}
	}
}

func TestSampledCountsTrailTheTotal(t *testing.T) {
	const runs, arrivals = 200, 10
	var totalAge, countAge float64
	for seed := range uint64(runs) {
		var last policy.Reading
		run(t, fixed(0), Scenario{
			Seed: seed, Duration: 51 * time.Second, Paced: true, Arrivals: Steady(arrivals), TaskRate: Steady(2), Source: Source{Sampled: 5 * time.Second},
			Watch: func(_ time.Duration, r policy.Reading, _ policy.Decision) { last = r },
		})
		totalAge += (50 - last.MessagesReceived.N/arrivals) / runs
		countAge += (50 - last.MessageCount.N/arrivals) / runs
		near(t, "rate", last.MessageReceiveRate.N, arrivals, 0)
	}
	near(t, "mean age of the total", totalAge, 2.5, 0.15)
	near(t, "mean age of the counts", countAge, 5, 0.15)
}

func TestALateRunningCountTrailsByOneReading(t *testing.T) {
	seenAt := func(late bool) (first time.Duration) {
		run(t, fixed(3), Scenario{
			Duration: time.Minute, Tasks: 1, Arrivals: Steady(0), TaskRate: Steady(1), StartUp: 12 * time.Second, LateRunning: late,
			Watch: func(at time.Duration, r policy.Reading, _ policy.Decision) {
				if first == 0 && r.Running == 3 {
					first = at
				}
			},
		})
		return first
	}
	near(t, "delay", (seenAt(true) - seenAt(false)).Seconds(), 5, 0)
}

func TestALateRateRisesAfterThreeMinutesAndFallsAfterFive(t *testing.T) {
	var high []time.Duration
	run(t, fixed(1), Scenario{
		Duration: 20 * time.Minute, Paced: true, TaskRate: Steady(1), Source: Source{LateRate: true},
		Arrivals: Steady(0).Then(time.Minute, Steady(10)).Then(10*time.Minute, Steady(0)),
		Watch: func(at time.Duration, r policy.Reading, _ policy.Decision) {
			if r.MessageReceiveRate.N == 10 {
				high = append(high, at)
			}
		},
	})
	near(t, "first minute", high[0].Minutes(), 4, 0)
	near(t, "last minute", high[len(high)-1].Minutes(), 15, 0.01)
}

func TestNoMessageIsLostAndRunsRepeat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(name string, from ...float64) float64 { return rapid.SampledFrom(from).Draw(t, name) }
		rate := pick("rate", 0.01, 0.5, 4, 300)
		p := &policy.Policy{
			Bounds: policy.Bounds{Min: int(pick("min", 0, 2)), Max: 40}, ScaleInFactor: 0.9, Interval: 5 * time.Second,
			Targets: []policy.Target{{Signal: policy.MessageCount, PerTask: pick("target", 1, 50)}},
		}
		s := Scenario{
			Seed: rapid.Uint64().Draw(t, "seed"), Duration: 15 * time.Minute, Backlog: int(pick("backlog", 0, 900)),
			Arrivals: Steady(9*rate).Then(5*time.Minute, Steady(pick("later", 0, rate))),
			TaskRate: Steady(rate).Then(8*time.Minute, Steady(pick("slowed", 0, rate/3, rate))), JobSpread: pick("spread", 0, 1, 2),
			Downstream: Steady(pick("downstream", 0, 5*rate, 1e9)), Prefetch: int(pick("prefetch", 0, 10, 1000)),
			StartUp: 20 * time.Second, StartJitter: 0.5, StopTimeout: time.Duration(pick("stop", 0, 30)) * time.Second, Points: 7,
		}
		r, _ := Run(context.Background(), p, s)
		if r.Waits.count != r.Messages || !(r.Waits.Max() < 1e6) || !(r.BusyHours <= r.TaskHours*1.01) {
			t.Fatalf("%d waits of %d messages, the longest %g; busy %g of %g hours", r.Waits.count, r.Messages, r.Waits.Max(), r.BusyHours, r.TaskHours)
		}
		if again, _ := Run(context.Background(), p, s); !reflect.DeepEqual(r, again) {
			t.Fatal("the same seed gave another result")
		}
	})
}
