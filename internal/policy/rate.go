package policy

import "math"

const (
	// rateDrift is how far the rate per task may wander in a second, as a share.
	rateDrift = 0.0032
	// surpriseLimit is how many standard deviations tell a change from noise.
	surpriseLimit = 3.0
	// surpriseMemory is how long, in leads, deviations add up.
	surpriseMemory = 0.084
	// leastJobs is the shortest memory of the rate, in jobs' lengths.
	leastJobs = 25.0
	// leastEvidence is how many messages a lower bound counts for when the first queue comes.
	leastEvidence = 3.0
	// leastStall is the shortest silence, in seconds, that is more than a pause to reconnect or collect garbage.
	leastStall = 30.0
)

// A tally is messages finished in some task-seconds of work.
type tally struct{ finished, work float64 }

func (t tally) scaled(by float64) tally       { return tally{t.finished * by, t.work * by} }
func (t tally) atMost(finished float64) tally { return t.scaled(min(1, finished/(t.finished+tiny))) }
func (t tally) plus(o tally) tally            { return tally{t.finished + o.finished, t.work + o.work} }

// A taskRate learns how many messages one task finishes in a second, from a source that counts arrivals.
type taskRate struct {
	busy   tally // while messages waited, which shows the true rate
	recent tally // busy or not, which shows the least that it can be
	// surprise is how many more were finished lately than expected.
	surprise, surpriseVariance float64
	// unsettled is the recent change in jobs under way, by which completions may be off.
	unsettled float64
	// Tasks seem slow until their first round of jobs has ended.
	first   tally
	settled bool

	silence silence
	stale   bool // no queue has shown the rate for a long time
	doubted bool // the last flow was too odd to learn from
}

// A silence is a run of flows in which nothing finished. It is held back until it proves to be a long job or a stall.
type silence struct {
	busy    tally
	seconds float64
	work    float64 // task-seconds with a message to work on, busy or not
}

func (t *taskRate) known() bool { return t.settled && t.busy.work > 0 }

// perSecond is the rate if it is known, and otherwise a lower bound or a guess.
func (t *taskRate) perSecond(wait float64) float64 {
	switch {
	case t.known():
		return max(t.busy.finished, 0.5) / t.busy.work
	case t.recent.finished > 0:
		return max(t.recent.finished/t.recent.work, 1/wait)
	}
	// No job has ended yet. The best guess is that they are half done.
	return max(1/(2*t.silence.seconds+1), 1/wait)
}

// doubt is the relative error of the rate.
func (t *taskRate) doubt() float64 { return 1 / math.Sqrt(max(t.busy.finished, t.recent.finished)+4) }

// stalled reports whether the tasks have had work and finished none for longer than chance or a long job explains.
func (t *taskRate) stalled(wait float64) bool {
	if !t.known() {
		return t.silence.seconds > max(wait, leastStall)
	}
	rate := t.perSecond(wait)
	return t.silence.work*rate > square(surpriseLimit) && t.silence.seconds > max(2/rate, wait, leastStall)
}

// observe takes a flow, and the smaller of the backlogs at its ends.
func (t *taskRate) observe(f *flow, backlog, wait, lead float64) {
	now := tally{f.finished(), f.work()}
	if now.work == 0 {
		t.silence = silence{}
		return
	}
	job := t.age(f, wait)
	if now.finished <= 0 && backlog > 0 {
		t.silence.seconds += f.seconds
		t.silence.work += min(backlog, f.tasks) * f.seconds
		if f.busy {
			t.silence.busy = t.silence.busy.plus(now)
		}
		return
	}
	if !t.settled {
		t.first = t.first.plus(now)
		t.settled = t.first.finished >= f.held || t.first.work > f.tasks*wait/2
	}

	// A stall, or the fabulous speed of a purged queue, says nothing of the rate unless it happens twice in a row.
	before := t.silence
	odd := t.stalled(wait) || now.finished > 4*(t.perSecond(wait)*(now.work+before.busy.work)+f.tasks+4)
	t.silence, t.doubted = silence{}, odd && t.known() && !t.doubted
	if t.doubted {
		return
	}

	keep := 1 - share(f.seconds+before.seconds, surpriseMemory*lead+job)
	t.recent = t.recent.scaled(keep).plus(now).plus(tally{before.busy.finished, before.work})
	t.recent.finished = max(t.recent.finished, 0)
	switch {
	// A queue that is short next to what passed through it has probably been empty in between.
	case before.busy.work > 0, f.busy && !f.settling && backlog-f.tasks > math.Sqrt(now.finished)/2:
		t.learn(before.busy.plus(now), min(f.held, f.tasks), keep, wait)
	case !f.busy && t.known():
		// Tasks with time to spare finished more than we thought they could.
		if least := t.recent.finished - surpriseLimit*math.Sqrt(t.recent.finished+f.tasks+square(t.unsettled)); least > t.perSecond(wait)*t.recent.work {
			t.busy = t.recent
		}
	}
}

// age fades old evidence, and returns about how long a job takes. A job that is
// under way has had work and is not yet finished, so only many jobs' time shows the rate.
func (t *taskRate) age(f *flow, wait float64) (job float64) {
	single := 1 / t.perSecond(wait)
	job = clamp(single*f.held/f.tasks, single, wait)
	t.busy = t.busy.scaled(1 / (1 + f.seconds*min(max(t.busy.finished, 1)*square(rateDrift), 1/(leastJobs*job))))
	t.unsettled += f.heldGrowth - t.unsettled*share(f.seconds, job)
	return job
}

// learn adds busy time. Old evidence is dropped to the degree that the new contradicts it.
func (t *taskRate) learn(now tally, held, keep, wait float64) {
	switch {
	case t.busy.work == 0:
		t.busy = t.recent.atMost(leastEvidence) // one flow is too little to go by
	case t.stale:
		t.busy, t.stale = t.busy.atMost(memoWeight), false
	case t.known():
		expected := t.perSecond(wait) * now.work
		miss := now.finished - expected
		t.surprise = t.surprise*keep + miss
		// Counting noise, and a part of the miss itself, since consumers that work in batches are noisier.
		t.surpriseVariance = t.surpriseVariance*keep*keep + expected + square(miss)/16
		if excess := square(t.surprise/surpriseLimit) / (t.surpriseVariance + square(t.unsettled/2) + held + 1); excess > 1 {
			t.busy = t.busy.scaled(min(1, max(0.5/excess, expected/(1-keep)/max(t.busy.finished, 1))))
		}
	}
	t.busy = t.busy.plus(now)
	t.busy.finished = max(t.busy.finished, 0)
}
