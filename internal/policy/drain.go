package policy

import "math"

const (
	// responseMemory is how long, in leads, the effect of a change in tasks is told apart from a change in arrivals.
	responseMemory = 0.4
	// responseHistory is how much busy time, in leads, the evidence is kept for.
	responseHistory = 30.0
)

// A response learns the rate per task from a source that shows only the backlog.
// While messages wait, each added task slows the backlog's growth by that rate,
// so it is the slope of a regression of the drain on the count.
type response struct {
	tasks, drain float64 // recent means
	seconds      float64 // of the present busy spell
	// Sums of products of the deviations from those means, and their weight.
	tasksTasks, tasksDrain, drainDrain, samples float64
	// fastest is a rate that the tasks have surely reached, since a backlog cannot fall faster than they work.
	fastest float64
	// slots is how many messages a busy task holds.
	slots float64
}

func (e *response) observe(f *flow, held, lead float64) {
	if f.tasks == 0 {
		return
	}
	if e.slots = max(e.slots, 1); f.busy || held > e.slots*f.tasks {
		e.slots += share(f.seconds, responseMemory*lead) * (held/f.tasks - e.slots)
	}
	if !f.busy {
		e.seconds = 0
		return
	}
	drain := -f.growth / f.seconds
	if e.seconds > 0 {
		dx, dy, keep := f.tasks-e.tasks, drain-e.drain, 1-share(f.seconds, responseHistory*lead)
		e.tasksTasks = e.tasksTasks*keep + dx*dx
		e.tasksDrain = e.tasksDrain*keep + dx*dy
		e.drainDrain = e.drainDrain*keep + dy*dy
		e.samples = e.samples*keep + 1
		e.fastest *= keep
	}
	k := share(f.seconds, min(e.seconds, responseMemory*lead))
	e.tasks += k * (f.tasks - e.tasks)
	e.drain += k * (drain - e.drain)
	if e.seconds += f.seconds; e.seconds > responseMemory*lead {
		e.fastest = max(e.fastest, (e.drain-k*surpriseLimit*e.noise())/e.tasks)
	}
}

// noise is the standard deviation of the drain that the count does not explain.
func (e *response) noise() float64 {
	explained := square(e.tasksDrain) / (e.tasksTasks + tiny)
	return math.Sqrt(max(e.drainDrain-explained, 0) / max(e.samples-1, 1))
}

// proven is the rate less its error, or 0. A rate taken too low costs tasks; one too high makes messages late.
func (e *response) proven() float64 {
	if e.tasksTasks < 1 || e.samples < 4 {
		return e.fastest
	}
	slope, doubt := e.tasksDrain/e.tasksTasks, 2*e.noise()/math.Sqrt(e.tasksTasks)
	return max(e.fastest, slope-doubt)
}

// slowest is the rate to assume for lack of proof: that of jobs that take most of the allowed wait.
func (e *response) slowest(wait float64) float64 { return max(e.slots, 1) / (0.75 * wait) }

// finished estimates the messages finished in a flow.
func (e *response) finished(f *flow, held, perTask float64) float64 {
	busyTasks := f.tasks
	if !f.busy {
		busyTasks = min(f.tasks, held/max(e.slots, 1))
	}
	return busyTasks * perTask * f.seconds
}
