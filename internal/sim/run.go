package sim

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/spillway/spillway/internal/policy"
)

// A tick is an eighth of a job where that lies between a second and a tenth of one.
const (
	ticksPerJob        = 8
	mostTicksPerSecond = 10
)

type world struct {
	Scenario
	fleet
	policy *policy.Policy
	state  policy.State
	gauge  gauge
	result Result

	tick                  tick
	rate, deadline        float64
	lastRunning           int
	nextReading           time.Duration
	traffic, jobs, starts dice
	owed                  float64 // the fraction of a message that paced arrivals carry over

	billedSeconds, runningSeconds, busySeconds float64
	longestWait                                float64 // in the present second
}

// Run plays a scenario against a policy, which is asked every p.Interval. It fails only if ctx ends.
func Run(ctx context.Context, p *policy.Policy, s Scenario) (Result, error) {
	w := newWorld(p, s)
	seconds := int(math.Ceil(s.Duration.Seconds()))
	series := newSeries(s.Points, seconds)
	for second := range seconds {
		if second%1024 == 0 && ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		series.add(second, w.playSecond(time.Duration(second)*time.Second))
	}
	w.result.Series = series.points
	return w.close(float64(seconds)), nil
}

func newWorld(p *policy.Policy, s Scenario) *world {
	s.Deadline = cmp.Or(s.Deadline, p.MaxWait)
	s.Threads = max(s.Threads, 1)
	if s.Start.IsZero() {
		s.Start = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC) // a Monday
	}
	w := &world{
		Scenario: s, policy: p, deadline: s.Deadline.Seconds(),
		traffic: newDice(s.Seed, 1), jobs: newDice(s.Seed, 2), starts: newDice(s.Seed, 3),
		gauge:  gauge{Source: s.Source, noise: newDice(s.Seed, 4), last: totals{arrived: s.Backlog}},
		result: Result{Messages: s.Backlog, PeakTasks: s.Tasks, Troubles: map[policy.Trouble]time.Duration{}},
	}
	// A service that starts empty was scaled to zero, not parked.
	w.state.OurZero = s.Tasks == 0
	for range s.Tasks {
		w.tasks = append(w.tasks, task{launched: math.Inf(-1)})
	}
	w.admit()
	w.deliver(s.Backlog)
	return w
}

func (w *world) playSecond(at time.Duration) Point {
	w.rate, w.longestWait = w.TaskRate(at)/float64(w.Threads), 0
	arrivals, limit, before := w.Arrivals(at), math.Inf(1), w.result.Messages
	if w.Downstream != nil {
		limit = w.Downstream(at)
	}
	ticks := int(min(math.Ceil(max(w.rate*ticksPerJob, 1/w.interval().Seconds())), mostTicksPerSecond))
	t, start := &w.tick, at.Seconds()
	t.length = 1 / float64(ticks)
	for i := range ticks {
		t.now = start + float64(i)*t.length
		now := at + time.Duration(i)*time.Second/time.Duration(ticks)
		if w.Source.Sampled > 0 {
			w.sample(now)
		}
		if now >= w.nextReading {
			w.decide(now)
		}
		w.admit()
		w.arrive(arrivals * t.length)
		t.speed = min(w.rate, limit/float64(max(1, min(w.working()+w.leaving.busy, w.backlog()))))
		w.billedSeconds += (float64(len(w.tasks)) + float64(w.leaving.busy)/float64(w.Threads)) * t.length
		w.runningSeconds += float64(w.running*w.Threads+w.leaving.busy) * t.length
		for _, c := range w.crews() {
			if c.messages() > 0 {
				w.work(c)
			}
		}
		t.work = t.workAtEnd()
	}
	for _, c := range w.crews() {
		if c.n > 0 {
			w.longestWait = max(w.longestWait, start+1-c.waiting()[0].arrived)
		}
	}
	w.result.PeakBacklog = max(w.result.PeakBacklog, w.backlog())
	return Point{float64(w.result.Messages - before), w.backlog(), w.longestWait, float64(len(w.tasks))}
}

func (w *world) crews() [3]*crew { return [3]*crew{&w.main, &w.hoarders, &w.leaving} }

func (w *world) interval() time.Duration { return cmp.Or(w.policy.Interval, 5*time.Second) }

func (w *world) arrive(mean float64) {
	var n int
	if w.Paced {
		n = int(w.owed + mean + 1e-9)
		w.owed += mean - float64(n)
	} else {
		n = w.traffic.poisson(mean)
	}
	w.result.Messages += n
	w.deliver(n)
}

func (w *world) decide(at time.Duration) {
	w.nextReading += w.interval()
	r := w.read(at)
	if w.LateRunning && at > 0 {
		r.Running = min(w.lastRunning, r.Desired)
	}
	state, d := w.policy.Decide(w.state, r)
	if d.Desired != r.Desired && r.Running != w.running {
		r.Running = w.running
		state, d = w.policy.Decide(w.state, r)
	}
	w.state, w.lastRunning = state, w.running
	if w.Watch != nil {
		w.Watch(at, r, d)
	}
	if d.Trouble != "" {
		w.result.Troubles[d.Trouble] += w.interval()
	}
	if d.Desired = min(d.Desired, MostTasks); d.Desired != r.Desired {
		w.result.Changes++
		w.result.PeakTasks = max(w.result.PeakTasks, d.Desired)
		w.resize(d.Desired)
	}
}

func (w *world) close(end float64) Result {
	w.result.Unfinished = w.backlog()
	for _, c := range w.crews() {
		for _, waiting := range c.waiting() {
			w.count(end-waiting.arrived, waiting.n)
		}
		for _, b := range c.batches {
			w.count(end-b.arrived, b.n)
		}
	}
	w.result.TaskHours, w.result.BusyHours = w.billedSeconds/3600, w.busySeconds/float64(w.Threads)/3600
	return w.result
}

// A series folds the seconds of a run into a fixed number of points.
type series struct {
	points         []Point
	seconds        int
	index, covered int
}

func newSeries(points, seconds int) series {
	return series{points: make([]Point, min(points, seconds)), seconds: seconds}
}

func (s *series) add(second int, p Point) {
	if len(s.points) == 0 {
		return
	}
	if i := second * len(s.points) / s.seconds; i != s.index {
		s.index, s.covered = i, 0
	}
	s.covered++
	sum := &s.points[s.index]
	sum.Arrivals += (p.Arrivals - sum.Arrivals) / float64(s.covered)
	sum.Tasks += (p.Tasks - sum.Tasks) / float64(s.covered)
	sum.Backlog, sum.Wait = max(sum.Backlog, p.Backlog), max(sum.Wait, p.Wait)
}
