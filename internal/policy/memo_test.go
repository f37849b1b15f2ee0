package policy

import (
	"math"
	"strings"
	"testing"
	"time"
)

// A plant is 100 arrivals a second, and tasks that start in 30 s and finish 5 messages a second.
type plant struct {
	State
	policy  Policy
	reading Reading
	ordered [6]int // the desired counts of the last 30 s
	last    Decision
}

func newPlant() *plant {
	return &plant{
		policy:  Policy{Bounds: Bounds{Min: 1, Max: 500}, MaxWait: time.Minute, Interval: 5 * time.Second, QuietPeriod: time.Hour},
		reading: Reading{Time: start, Queue: Queue{MessageCount: Known(0), MessagesReceived: Known(0)}, Desired: 10, Running: 10},
	}
}

func (p *plant) poll() {
	r := &p.reading
	r.Time = r.Time.Add(5 * time.Second)
	r.MessagesReceived.N += 500
	r.MessageCount.N = max(0, r.MessageCount.N+500-25*float64(r.Running))
	r.Running = min(r.Desired, max(r.Running, p.ordered[0]))
	p.State, p.last = p.policy.Decide(p.State, *r)
	r.Desired = p.last.Desired
	p.ordered = [6]int(append(p.ordered[1:], r.Desired))
}

func (p *plant) run(d time.Duration) *plant {
	for range d / p.policy.Interval {
		p.poll()
	}
	return p
}

func TestLearnedFiguresSurviveARestart(t *testing.T) {
	p := newPlant().run(20 * time.Minute)
	if math.Abs(p.TaskRate-5) > 0.5 || math.Abs(p.StartUp-30) > 5 {
		t.Fatalf("learned %+v, want 5 a second and 30 s", p.Memo)
	}
	// The very first reading is enough to size for a backlog.
	r := Reading{Time: p.reading.Time.Add(time.Hour), Queue: Queue{MessageCount: Known(9000), MessagesReceived: Known(0)}, Desired: 2, Running: 2}
	s, d := p.policy.Decide(restarted(t, p.State), r)
	if d.Desired < 30 || !strings.Contains(d.Reason, "at 5/s a task") || s.TaskRate != p.TaskRate || s.StartUp != p.StartUp {
		t.Errorf("%d tasks with %+v: %s", d.Desired, s.Memo, d.Reason)
	}
}

func TestAWrongSavedRateIsSoonCorrected(t *testing.T) {
	for _, rate := range []float64{0.05, 1, 20, 500, -1, 1e300} {
		p := newPlant()
		p.TaskRate, p.StartUp = rate, rate
		if p.run(15 * time.Minute); math.Abs(p.TaskRate-5) > 1 || p.last.Desired > 25 || p.last.ExpectedWait.N > 60 {
			t.Errorf("from %g: %+v: %s", rate, p.Memo, p.last.Reason)
		}
	}
}

func TestSteadyFiguresAreNotSavedAgain(t *testing.T) {
	p := newPlant().run(20 * time.Minute)
	before := p.Memo
	if p.run(time.Hour); p.TaskRate != before.TaskRate || p.StartUp != before.StartUp {
		t.Errorf("saved %+v, then %+v", before, p.Memo)
	}
}

func BenchmarkWaitTime(b *testing.B) {
	p := newPlant()
	for b.Loop() {
		p.poll()
	}
}
