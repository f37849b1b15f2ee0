package policy_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sim"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

func waitPolicy(wait time.Duration) *policy.Policy {
	return &policy.Policy{Bounds: policy.Bounds{Min: 1, Max: 200}, MaxWait: wait, Interval: 5 * second, QuietPeriod: 5 * minute}
}

// ordinary is a service that needs 20 tasks.
func ordinary() sim.Scenario {
	return sim.Scenario{
		Duration: 2 * hour, Arrivals: sim.Steady(100), Tasks: 25, TaskRate: sim.Steady(5), JobSpread: 0.5,
		StartUp: 45 * second, StartJitter: 0.25, StopTimeout: 30 * second, MinimumBill: minute,
	}
}

// wave swings by half around a mean, once an hour.
func wave(mean float64) sim.Curve {
	return func(t time.Duration) float64 { return mean * (1 + math.Sin(2*math.Pi*t.Hours())/2) }
}

type step struct {
	at time.Duration
	policy.Decision
	from int
}

// A run is a played scenario and every decision in it.
type run struct {
	*testing.T
	sim.Result
	steps []step
}

// play checks a scenario on several seeds, so that no test rests on luck.
func play(t *testing.T, p *policy.Policy, s sim.Scenario, check func(run)) {
	t.Helper()
	for s.Seed = range 4 {
		t.Run(fmt.Sprint("seed ", s.Seed), func(t *testing.T) {
			r := run{T: t}
			s.Watch = func(at time.Duration, reading policy.Reading, d policy.Decision) {
				r.steps = append(r.steps, step{at, d, reading.Desired})
			}
			var err error
			if r.Result, err = sim.Run(t.Context(), p, s); err != nil {
				t.Fatal(err)
			}
			t.Logf("late %.2f%%, idle %.1f%%, %d changes, at most %d tasks, troubles %v", 100*r.LateShare(), 100*r.idle(), r.Changes, r.PeakTasks, r.Troubles)
			check(r)
		})
	}
}

func (r run) idle() float64 { return r.TaskHours/r.BusyHours - 1 }

func (r run) at(at time.Duration) step {
	for _, s := range r.steps {
		if s.at >= at {
			return s
		}
	}
	return r.steps[len(r.steps)-1]
}

func (r run) wantOnTime(mostIdle float64) {
	r.Helper()
	if r.LateShare() > 0.01 || r.idle() > mostIdle {
		r.Errorf("late %.2f%% and idle %.1f%%, want at most 1%% and %g%%", 100*r.LateShare(), 100*r.idle(), 100*mostIdle)
	}
}

func (r run) wantTasks(from, to time.Duration, least, most int) {
	r.Helper()
	for _, s := range r.steps {
		if s.at >= from && s.at <= to && (s.Desired < least || s.Desired > most) {
			r.Errorf("at %v: %d tasks, want %d to %d: %s", s.at, s.Desired, least, most, s.Reason)
			return
		}
	}
}

func (r run) wantTrouble(at time.Duration, want policy.Trouble, words string) {
	r.Helper()
	if s := r.at(at); s.Trouble != want || !strings.Contains(s.Reason, words) {
		r.Errorf("at %v: trouble %q because %q, want %q and %q", at, s.Trouble, s.Reason, want, words)
	}
}

func (r run) wantNoTrouble() {
	r.Helper()
	if len(r.Troubles) > 0 {
		r.Errorf("troubles: %v", r.Troubles)
	}
}

func (r run) wantCaughtUp(at, wait time.Duration) {
	r.Helper()
	if s := r.at(at); s.Trouble != "" || s.ExpectedWait.N > wait.Seconds() {
		r.Errorf("at %v: not caught up: %s", at, s.Reason)
	}
}

// wantProbe looks for a scale-out that is taken back.
func (r run) wantProbe(from, to time.Duration) {
	r.Helper()
	rose := false
	for _, s := range r.steps {
		if s.at < from || s.at > to {
			continue
		}
		if rose && s.Desired < s.from {
			return
		}
		rose = rose || s.Desired > s.from && strings.Contains(s.Reason, "trying more now")
	}
	r.Errorf("no probe between %v and %v", from, to)
}

func TestSteadyTrafficIsLeftAlone(t *testing.T) {
	play(t, waitPolicy(minute), ordinary(), func(r run) {
		r.wantOnTime(0.02)
		r.wantNoTrouble()
		if r.Changes > 30 {
			r.Errorf("%d changes in two hours", r.Changes)
		}
	})
}

func TestPollingIntervals(t *testing.T) {
	for _, interval := range []time.Duration{second, 10 * second, 30 * second} {
		t.Run(interval.String(), func(t *testing.T) {
			p, s := waitPolicy(minute), ordinary()
			p.Interval, s.Arrivals = interval, wave(100)
			play(t, p, s, func(r run) { r.wantOnTime(0.08) })
		})
	}
}

func TestTaskRateChanges(t *testing.T) {
	s := ordinary()
	s.TaskRate = sim.Steady(5).Then(30*minute, sim.Steady(2.5)).Then(hour, sim.Steady(10))
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantCaughtUp(34*minute, minute)
		r.wantNoTrouble()
		r.wantTasks(45*minute, 59*minute, 36, 46)
		r.wantTasks(75*minute, 2*hour, 8, 12)
	})
}

func TestUnevenJobsNearTheWait(t *testing.T) {
	s := ordinary()
	s.Duration, s.Arrivals, s.TaskRate, s.JobSpread, s.StopTimeout = 6*hour, wave(2), sim.Steady(0.1), 1, 2*minute
	play(t, waitPolicy(2*minute), s, func(r run) { r.wantOnTime(0.1) })
}

func TestBurstAtTheScaleOfTheDemo(t *testing.T) {
	p, s := waitPolicy(10*second), ordinary()
	p.Interval, s.StartUp, s.MinimumBill = second, 3*second, 0
	s.Duration, s.Tasks, s.TaskRate = 2*minute, 1, sim.Steady(10)
	s.Arrivals = sim.Steady(5).Then(3*second, sim.Steady(100)).Then(40*second, sim.Steady(5))
	play(t, p, s, func(r run) {
		r.wantOnTime(0.5)
		r.wantNoTrouble()
		r.wantTasks(20*second, 40*second, 8, 15)
		r.wantTasks(70*second, 2*minute, 1, 2)
	})
}

func TestColdStartIntoAMillionMessages(t *testing.T) {
	s := ordinary()
	s.Duration, s.Backlog, s.Tasks = hour, 1_000_000, 1
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantTasks(15*second, 15*minute, 200, 200)
		r.wantTrouble(10*minute, policy.TroubleAtMaximum, "the maximum is 200")
		r.wantCaughtUp(21*minute, minute)
		r.wantTasks(30*minute, hour, 17, 25)
		if r.idle() > 0.08 {
			r.Errorf("idle %.1f%%", 100*r.idle())
		}
	})
}

func TestABulkLoadIsSoonForgotten(t *testing.T) {
	s := ordinary()
	s.Duration, s.Arrivals = 5*hour, sim.Steady(100).Then(2*hour, sim.Steady(100_000)).Then(2*hour+10*second, sim.Steady(100))
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantTasks(2*hour+15*second, 2*hour+15*minute, 200, 200)
		r.wantTasks(2*hour+30*minute, 5*hour, 16, 26)
	})
}

func TestTrafficThatComesInShifts(t *testing.T) {
	s := ordinary()
	s.Duration, s.Arrivals = 12*hour, func(t time.Duration) float64 { return []float64{100, 10}[t/(2*hour)%2] }
	play(t, waitPolicy(2*minute), s, func(r run) {
		r.wantOnTime(0.04)
		r.wantTasks(10*hour+10*minute, 12*hour, 1, 4)
	})
}

func TestWakingFromZero(t *testing.T) {
	p, s := waitPolicy(2*minute), ordinary()
	p.Min, s.Tasks = 0, 0
	s.Arrivals = sim.Steady(0).Then(10*minute, sim.Steady(50)).Then(30*minute, sim.Steady(0)).Then(hour, sim.Steady(50)).Then(80*minute, sim.Steady(0))
	play(t, p, s, func(r run) {
		r.wantOnTime(0.25)
		r.wantNoTrouble()
		r.wantTasks(0, 10*minute, 0, 0)
		r.wantTasks(10*minute+5*second, 35*minute, 1, 25)
		r.wantTasks(40*minute, hour, 0, 0)
		r.wantTasks(90*minute, 2*hour, 0, 0)
	})
}

func TestTenMinuteJobs(t *testing.T) {
	for _, spread := range []float64{0, 0.3} {
		t.Run(fmt.Sprint("spread ", spread), func(t *testing.T) {
			s := ordinary()
			s.Duration, s.Tasks, s.Arrivals, s.TaskRate, s.JobSpread = 24*hour, 1, sim.Steady(20.0/600), sim.Steady(1.0/600), spread
			s.StopTimeout = hour // as with scale-in protection
			play(t, waitPolicy(30*minute), s, func(r run) {
				r.wantOnTime(0.2)
				r.wantNoTrouble()
				r.wantTasks(2*hour, 24*hour, 8, 70)
			})
		})
	}
}

func TestLongJobsAreNotCutShortWhileOthersWait(t *testing.T) {
	s := ordinary()
	s.Backlog, s.Tasks, s.Arrivals, s.TaskRate, s.JobSpread = 100, 1, sim.Steady(0), sim.Steady(1.0/600), 0
	play(t, waitPolicy(30*minute), s, func(r run) {
		if r.Unfinished > 0 || r.PeakTasks > 100 {
			r.Errorf("%d unfinished, at most %d tasks", r.Unfinished, r.PeakTasks)
		}
		r.wantTasks(100*minute, 2*hour, 1, 1)
	})
}

func TestPrefetch(t *testing.T) {
	for _, prefetch := range []int{10, 255, 10_000} {
		t.Run(fmt.Sprint(prefetch), func(t *testing.T) {
			s := ordinary()
			s.Arrivals, s.Prefetch = wave(100), prefetch
			play(t, waitPolicy(minute), s, func(r run) {
				r.wantOnTime(0.1)
				r.wantTasks(10*minute, 2*hour, 5, 50)
			})
		})
	}
}

func TestPrefetchThatMakesMessagesLate(t *testing.T) {
	s := ordinary()
	s.Duration, s.Backlog, s.Tasks, s.Prefetch = 30*minute, 20_000, 20, 10_000
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantTrouble(90*second, policy.TroubleWaitTooShort, "lower their prefetch")
		r.wantTasks(0, 30*minute, 12, 50)
		r.wantCaughtUp(20*minute, minute)
	})
}

func TestSlowJobsOnSeveralThreads(t *testing.T) {
	s := ordinary()
	s.Arrivals, s.TaskRate, s.Threads = wave(20), sim.Steady(1), 10
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantOnTime(0.12)
		r.wantNoTrouble()
	})
}

func TestTheLastMessagesOfABatchAreOnTime(t *testing.T) {
	s := ordinary()
	s.Duration, s.Arrivals = 30*minute, sim.Steady(100).Then(20*minute, sim.Steady(0))
	play(t, waitPolicy(2*minute), s, func(r run) {
		if r.LateShare() > 0.002 {
			r.Errorf("late %.2f%%", 100*r.LateShare())
		}
		r.wantTasks(24*minute, 30*minute, 1, 1)
	})
}

func TestQuietGoesToZeroAtTheScaleOfTheDemo(t *testing.T) {
	p, s := waitPolicy(10*second), ordinary()
	p.Min, p.Interval, p.QuietPeriod, s.StartUp, s.MinimumBill = 0, second, 3*second, 2*second, 0
	s.Duration, s.Tasks, s.TaskRate = minute, 0, sim.Steady(10)
	s.Arrivals = sim.Steady(0).Then(second, sim.Steady(10)).Then(8*second, sim.Steady(80)).Then(24*second, sim.Steady(0))
	play(t, p, s, func(r run) {
		r.wantTrouble(2*second, "", "no task running: waking the service")
		r.wantOnTime(0.4)
		r.wantTasks(39*second, minute, 0, 0)
	})
}

func TestCounterResetsFailoversAndOutages(t *testing.T) {
	s := ordinary()
	s.Source = sim.Source{
		NoRate: true, Resets: []time.Duration{20 * minute, 21 * minute}, Failovers: []time.Duration{40 * minute, 50 * minute, hour},
		Outages: []sim.Span{{From: 80 * minute, To: 90 * minute}},
	}
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantOnTime(0.02)
		r.wantTasks(15*minute, 2*hour, 18, 23)
	})
}

func TestSourcesThatShowLess(t *testing.T) {
	sqs := sim.Source{NoCounter: true, NoRate: true, Noise: 0.05, Lag: 10 * second}
	for _, c := range []struct {
		name     string
		source   sim.Source
		rate     float64
		wait     time.Duration
		mostIdle float64
	}{
		{"rate only", sim.Source{NoCounter: true}, 5, minute, 0.05},
		{"counts that trail the total", sim.Source{Sampled: 5 * second}, 5, minute, 0.05},
		{"exact backlog", sim.Source{NoCounter: true, NoRate: true}, 5, minute, 0.3},
		{"approximate backlog", sqs, 5, minute, 0.4},
		{"approximate backlog, late rate", sim.Source{NoCounter: true, LateRate: true, Noise: 0.05}, 5, minute, 0.4},
		{"very rough backlog", sim.Source{NoCounter: true, NoRate: true, Noise: 0.15, Lag: 30 * second}, 5, 3 * minute, 0.4},
		{"approximate backlog, fast tasks", sqs, 100, 2 * minute, 0.65},
		{"approximate backlog, slow tasks", sqs, 0.1, 2 * minute, 0.6},
		{"approximate backlog, long jobs", sqs, 1.0 / 600, 30 * minute, 0.6},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := ordinary()
			s.Duration, s.Source, s.Arrivals, s.TaskRate, s.StopTimeout = 4*hour, c.source, wave(20*c.rate), sim.Steady(c.rate), hour
			play(t, waitPolicy(c.wait), s, func(r run) {
				r.wantOnTime(c.mostIdle)
				// A rate that is only a lower bound can overshoot for a moment.
				if r.Troubles[policy.TroubleAtMaximum] < 3*minute {
					delete(r.Troubles, policy.TroubleAtMaximum)
				}
				r.wantNoTrouble()
			})
		})
	}
}

func TestABurstWithNoCounter(t *testing.T) {
	s := ordinary()
	s.Source, s.Tasks = sim.Source{NoCounter: true, NoRate: true, Noise: 0.05, Lag: 10 * second}, 5
	s.Arrivals = sim.Steady(20).Then(hour, sim.Steady(200)).Then(75*minute, sim.Steady(20))
	play(t, waitPolicy(2*minute), s, func(r run) { r.wantOnTime(0.8) })
}

func TestStuckConsumers(t *testing.T) {
	for name, s := range map[string]sim.Scenario{"after working": ordinary(), "from the start": ordinary()} {
		t.Run(name, func(t *testing.T) {
			s.TaskRate = sim.Steady(5).Then(20*minute, sim.Steady(0)).Then(hour, sim.Steady(5))
			if name == "from the start" {
				s.TaskRate = sim.Steady(0).Then(hour, sim.Steady(5))
			}
			play(t, waitPolicy(minute), s, func(r run) {
				r.wantTrouble(22*minute, policy.TroubleStuck, "consumers seem stuck")
				r.wantTasks(22*minute, 59*minute, 15, 100)
				r.wantProbe(22*minute, hour)
				r.wantCaughtUp(75*minute, minute)
				r.wantTasks(90*minute, 2*hour, 17, 25)
			})
		})
	}
}

func TestSaturatedDatabase(t *testing.T) {
	s := ordinary()
	s.Duration = 3 * hour
	s.Downstream = sim.Steady(1e6).Then(30*minute, sim.Steady(80)).Then(90*minute, sim.Steady(1e6))
	t.Run("counted", func(t *testing.T) {
		play(t, waitPolicy(minute), s, func(r run) {
			r.wantTrouble(45*minute, policy.TroubleNoGain, "something else is the bottleneck")
			r.wantTasks(45*minute, 89*minute, 16, 100)
			r.wantProbe(45*minute, 90*minute)
			r.wantCaughtUp(110*minute, minute)
			r.wantTasks(150*minute, 3*hour, 14, 30)
		})
	})
	t.Run("backlog only", func(t *testing.T) {
		s.Source = sim.Source{NoCounter: true, NoRate: true}
		play(t, waitPolicy(minute), s, func(r run) {
			if r.Troubles[policy.TroubleNoGain] < 40*minute || r.Troubles[policy.TroubleAtMaximum] > 10*minute {
				r.Errorf("troubles: %v", r.Troubles)
			}
			r.wantCaughtUp(110*minute, minute)
		})
	})
}

func TestStuckConsumersWithNoCounter(t *testing.T) {
	s := ordinary()
	s.Source, s.TaskRate = sim.Source{NoCounter: true, NoRate: true}, sim.Steady(5).Then(20*minute, sim.Steady(0)).Then(hour, sim.Steady(5))
	play(t, waitPolicy(minute), s, func(r run) {
		r.wantTrouble(35*minute, policy.TroubleNoGain, "finished no more messages")
		r.wantCaughtUp(80*minute, minute)
	})
}

func TestImpossibleWait(t *testing.T) {
	t.Run("the maximum is too low", func(t *testing.T) {
		p, s := waitPolicy(minute), ordinary()
		p.Max, s.Tasks = 15, 15
		play(t, p, s, func(r run) { r.wantTrouble(hour, policy.TroubleAtMaximum, "the maximum is 15") })
	})
	t.Run("a start-up takes longer", func(t *testing.T) {
		p, s := waitPolicy(20*second), ordinary()
		p.Min, s.Tasks = 0, 0
		s.Arrivals = sim.Steady(2).Then(10*minute, sim.Steady(0)).Then(hour, sim.Steady(2))
		play(t, p, s, func(r run) {
			r.wantTrouble(hour+15*second, policy.TroubleWaitTooShort, "raise minReplicaCount")
			r.wantCaughtUp(70*minute, 20*second)
		})
	})
	t.Run("a job takes longer", func(t *testing.T) {
		s := ordinary()
		s.Arrivals, s.TaskRate, s.Tasks = sim.Steady(0.2), sim.Steady(0.01), 10
		play(t, waitPolicy(30*second), s, func(r run) {
			if r.Troubles[policy.TroubleWaitTooShort] < hour {
				r.Errorf("troubles: %v", r.Troubles)
			}
			r.wantTasks(30*minute, 2*hour, 10, 70)
		})
	})
}

func TestUsersLimitsStillBind(t *testing.T) {
	p, s := waitPolicy(minute), ordinary()
	p.Out = policy.Direction{MaxStep: 3, Cooldown: minute}
	p.In = policy.Direction{MaxStep: 2, Cooldown: 2 * minute, Window: 10 * minute}
	p.Targets, p.ScaleInFactor = []policy.Target{{Signal: policy.MessageReceiveRate, PerTask: 10}}, 1
	s.Duration, s.Tasks = 3*hour, 1
	s.Arrivals = sim.Steady(100).Then(hour, sim.Steady(20))
	play(t, p, s, func(r run) {
		lastOut, lastIn := -hour, -hour
		for _, s := range r.steps {
			switch change := s.Desired - s.from; {
			case change > 3, change < -2, change > 0 && s.at-lastOut < minute, change < 0 && s.at-lastIn < 2*minute:
				r.Fatalf("at %v: from %d to %d: %s", s.at, s.from, s.Desired, s.Reason)
			case change > 0:
				lastOut = s.at
			case change < 0:
				lastIn = s.at
			}
		}
		r.wantTasks(hour, 69*minute, 18, 200)
		r.wantTasks(150*minute, 3*hour, 3, 6)
	})
}

func TestAnotherTargetMayAskForMore(t *testing.T) {
	p := waitPolicy(minute)
	p.Targets, p.ScaleInFactor = []policy.Target{{Signal: policy.MessageReceiveRate, PerTask: 2}}, 0.9
	play(t, p, ordinary(), func(r run) { r.wantTasks(minute, 2*hour, 45, 70) })
}
