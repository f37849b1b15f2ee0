package policy

const (
	// usualStartUp is a slow Fargate task's start-up in seconds, assumed until one has been seen.
	usualStartUp = 60.0
	// startsKept is how many starts the estimate averages.
	startsKept = 20.0
)

// A startUp learns how long a task takes from launch to running.
type startUp struct {
	mean, starts float64
	pending, age float64 // tasks on their way, and their mean age
}

// seconds is the start-up time. Until one is seen, it is at least as long as the pending tasks have taken.
func (s *startUp) seconds() float64 {
	if s.starts == 0 {
		return clamp(s.age, usualStartUp, 4*usualStartUp)
	}
	return s.mean
}

func (s *startUp) observe(runningBefore int, r *Reading, dt float64) {
	// Launches follow the last decision at once, and join the pending at age zero.
	pending := float64(max(0, r.Desired-runningBefore))
	if pending > s.pending {
		s.age *= s.pending / pending
	}
	s.age += dt
	if started := min(pending, float64(r.Running-runningBefore)); started > 0 {
		// A launch that waited for capacity is not the start-up to plan on.
		took := min(s.age-dt/2, 4*max(s.mean, usualStartUp))
		s.mean += share(started, s.starts) * (took - s.mean)
		s.starts = min(s.starts+started, startsKept)
	}
	if s.pending = float64(max(0, r.Desired-r.Running)); s.pending == 0 {
		s.age = 0
	}
}
