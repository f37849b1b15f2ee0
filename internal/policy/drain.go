package policy

const (
	// provenMemory is how long, in leads of busy time, a proven rate is believed. Tasks may have slowed since.
	provenMemory = 60.0
	// Only an empty queue proves that no message is late. While the last one is between one
	// and suspectWaits allowed waits ago, the rate fades within suspectMemory waits.
	suspectWaits  = 6.0
	suspectMemory = 4.0
	// roughness is the error allowed for in an approximate count.
	roughness = 0.05
	// leastSpare is the smallest part of the tasks that is taken to have drained a queue.
	leastSpare = 0.7
	// mostLeap is the factor by which a queue that vanishes can raise the rate.
	mostLeap = 3.0
	// slowJob is the job, as a part of the allowed wait, that is assumed for lack of proof.
	slowJob = 0.5
)

// A drain learns the rate per task from a source that shows only the backlog. A backlog cannot fall
// faster than the tasks work, so each fall proves a least rate. It errs low, which costs tasks, not time.
type drain struct {
	proven float64
	slots  float64 // how many messages a busy task holds
	load   float64 // how many tasks the arrivals kept busy when no message last waited
	tasks  float64 // the most there were lately, since a late count may still show their work

	peak                     float64 // the backlog that the present fall began at
	fall, steepest           fall
	busySeconds, calmSeconds float64 // of the present spell
}

// A fall is a drop in the backlog, the time that it took, and the load before it.
type fall struct {
	tally
	seconds, load float64
}

// rate credits the fall to the tasks that a load left free.
func (f fall) rate(load float64) float64 {
	return f.finished / (max(f.work-load*f.seconds, leastSpare*f.work) + tiny)
}

func (d *drain) observe(f *flow, now *sample, held, wait, lead float64) {
	if f.tasks == 0 {
		d.peak, d.fall = 0, fall{}
		return
	}
	k := share(f.seconds, recentMemory*lead)
	if d.slots = max(d.slots, 1); f.busy || held > d.slots*f.tasks {
		d.slots += k * (held/f.tasks - d.slots)
	}
	d.tasks = max(f.tasks, d.tasks+k*(f.tasks-d.tasks))
	d.watchFall(f, now, wait, lead)
	if f.busy {
		d.busySeconds, d.calmSeconds = d.busySeconds+f.seconds, 0
		memory := provenMemory * lead
		if d.busySeconds > wait && d.busySeconds < suspectWaits*wait {
			memory = suspectMemory * wait
		}
		d.proven *= 1 - share(f.seconds, memory)
		return
	}
	d.busySeconds, d.calmSeconds = 0, d.calmSeconds+f.seconds
	d.load += k * (held/max(d.slots, 1) - d.load)
	// Only once the queue is gone do the messages in hand show how many tasks the arrivals take.
	if d.calmSeconds > recentMemory*lead {
		d.proven, d.steepest = max(d.proven, d.steepest.rate(min(d.load, d.steepest.load))), fall{}
	}
}

func (d *drain) watchFall(f *flow, now *sample, wait, lead float64) {
	d.fall.work, d.fall.seconds = d.fall.work+d.tasks*f.seconds, d.fall.seconds+f.seconds
	// The jobs that were in hand at the peak may all have been about to end.
	sure := fall{tally{d.peak - now.backlog - d.slots*d.tasks, d.fall.work}, d.fall.seconds, d.load}
	if now.approximate {
		// A small fall may be all error, and believing it would allow a longer queue with larger errors.
		if sure.finished -= roughness * (d.peak + now.backlog); now.backlog > d.peak/4 {
			sure.finished = 0
		}
		sure.work, sure.seconds = sure.work+d.tasks*f.seconds, sure.seconds+f.seconds
	}
	// A purge is a fall too, and one that proves nothing.
	if !now.busy {
		sure.finished = min(sure.finished, mostLeap*max(d.proven, d.slowest(wait))*sure.work)
	}
	d.proven = max(d.proven, sure.rate(0))
	if sure.rate(sure.load) > d.steepest.rate(d.steepest.load) {
		d.steepest = sure
	}
	if now.backlog > d.peak || !now.busy || d.fall.seconds > lead {
		d.peak, d.fall = now.backlog, fall{}
	}
	if d.busySeconds > lead && f.growth > 0 {
		d.steepest = fall{} // too long ago for the load after it to be known
	}
}

func (d *drain) slowest(wait float64) float64 { return max(d.slots, 1) / (slowJob * wait) }

// finished estimates the messages finished in a flow.
func (d *drain) finished(f *flow, held, perTask float64) float64 {
	busyTasks := f.tasks
	if !f.busy {
		busyTasks = min(f.tasks, held/max(d.slots, 1))
	}
	return busyTasks * perTask * f.seconds
}
