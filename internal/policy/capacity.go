package policy

import "math"

const (
	rateDrift      = 0.00011
	surpriseMemory = 80.0
	surpriseLimit  = 2.1
	assumedStartup = 50.0
	startsKept     = 67.0
)

// A taskRate estimates how many messages one task finishes in a second.
type taskRate struct {
	finished, worked float64 // while busy, fading
	extra, extraVar  float64
	floorDone        float64
	floorWorked      float64
}

func (t *taskRate) known() bool { return t.worked > 0 }

func (t *taskRate) rate() float64 {
	if !t.known() {
		return (t.floorDone + 0.5) / (t.floorWorked + 1e-9)
	}
	return max(t.finished, 0.5) / t.worked
}

// doubt is the relative error of rate.
func (t *taskRate) doubt() float64 { return 1 / math.Sqrt(max(t.finished, t.floorDone, 0)+4) }

func (t *taskRate) observe(f flow) {
	work := f.tasks * f.seconds
	if work == 0 {
		return
	}
	keep := 1 - share(f.seconds, surpriseMemory)
	t.floorDone, t.floorWorked = t.floorDone*keep+f.finished, t.floorWorked*keep+work
	fade := 1 / (1 + max(t.finished, 1)*rateDrift*rateDrift*f.seconds)
	t.finished, t.worked = t.finished*fade, t.worked*fade
	if !f.busy {
		if t.known() && t.floorDone-surpriseLimit*math.Sqrt(max(t.floorDone, 1)) > t.rate()*t.floorWorked {
			t.finished, t.worked = t.floorDone, t.floorWorked
		}
		return
	}
	if t.known() {
		expected := t.rate() * work
		t.extra = t.extra*keep + f.finished - expected
		t.extraVar = t.extraVar*keep*keep + expected + square(f.finished-expected)/8
		if z := square(t.extra) / (t.extraVar + 1) / square(surpriseLimit); z > 1 {
			fade := min(1, max(1/z/2, t.extraVar/max(t.finished, 1)))
			t.finished, t.worked = t.finished*fade, t.worked*fade
		}
	}
	t.finished, t.worked = max(0, t.finished+f.finished), t.worked+work
}

// A startup estimates how long a task takes to start.
type startup struct {
	waited, started float64
	pending, age    float64
}

func (s *startup) seconds() float64 { return (s.waited + assumedStartup/20) / (s.started + 1.0/20) }

func (s *startup) observe(last meter, r *Reading, dt float64) {
	pending := float64(max(0, r.Desired-last.running))
	if pending > s.pending {
		s.age *= s.pending / pending
	}
	s.age += dt
	if started := min(pending, float64(r.Running-last.running)); started > 0 {
		keep := 1 - share(started, startsKept)
		s.waited, s.started = s.waited*keep+started*(s.age-dt/2), s.started*keep+started
	}
	if s.pending = float64(max(0, r.Desired-r.Running)); s.pending == 0 {
		s.age = 0
	}
}
