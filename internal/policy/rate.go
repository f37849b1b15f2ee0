package policy

import "math"

const (
	// rateDrift is how far the rate per task may wander in a second, as a share: 6% an hour.
	rateDrift = 0.001
	// surpriseLimit is how many standard deviations tell a change from noise.
	surpriseLimit = 3.0
	// surpriseMemory is how long, in leads, deviations add up.
	surpriseMemory = 0.31
)

// A tally is messages finished in some task-seconds of work.
type tally struct{ finished, work float64 }

func (t tally) scaled(by float64) tally { return tally{t.finished * by, t.work * by} }
func (t tally) plus(o tally) tally      { return tally{t.finished + o.finished, t.work + o.work} }

// A taskRate learns how many messages one task finishes in a second, from a source that counts arrivals.
type taskRate struct {
	busy   tally // while messages waited, which shows the true rate
	recent tally // busy or not, which shows the least that it can be
	// surprise is how many more were finished lately than expected.
	surprise, surpriseVariance float64

	// A run of flows in which nothing finished is held back until it proves to be a long job or a stall.
	silent        tally
	silentSeconds float64
	silentWork    float64 // task-seconds with a message to work on, busy or not
	doubted       bool    // the last flow was too odd to learn from
}

func (t *taskRate) known() bool { return t.busy.work > 0 }

// perSecond is the rate if it is known, and otherwise a lower bound or a guess.
func (t *taskRate) perSecond(wait float64) float64 {
	switch {
	case t.known():
		return max(t.busy.finished, 0.5) / t.busy.work
	case t.recent.finished > 0:
		return max(t.recent.finished/t.recent.work, 1/wait)
	}
	// No job has ended yet. The best guess is that they are half done.
	return max(1/(2*t.silentSeconds+1), 1/wait)
}

// doubt is the relative error of the rate.
func (t *taskRate) doubt() float64 { return 1 / math.Sqrt(max(t.busy.finished, t.recent.finished)+4) }

// stalled reports whether the tasks have had work and finished none for longer than chance or a long job explains.
func (t *taskRate) stalled(wait float64) bool {
	if !t.known() {
		return t.silentSeconds > wait
	}
	rate := t.perSecond(wait)
	return t.silentWork*rate > square(surpriseLimit) && t.silentSeconds > max(2/rate, wait/2)
}

func (t *taskRate) observe(f *flow, backlog, wait, lead float64) {
	now := tally{f.finished(), f.work()}
	if now.work == 0 {
		t.silent, t.silentSeconds, t.silentWork = tally{}, 0, 0
		return
	}
	t.busy = t.busy.scaled(1 / (1 + max(t.busy.finished, 1)*square(rateDrift)*f.seconds))
	if now.finished <= 0 && backlog > 0 {
		t.silentSeconds += f.seconds
		t.silentWork += min(backlog, f.tasks) * f.seconds
		if f.busy {
			t.silent = t.silent.plus(now)
		}
		return
	}
	elapsed, waited := f.seconds+t.silentSeconds, t.silent
	// A stall, or the fabulous speed of a purged queue, says nothing of the rate unless it happens twice in a row.
	odd := t.stalled(wait) || now.finished > 4*(t.perSecond(wait)*(now.work+waited.work)+f.tasks+4)
	t.silent, t.silentSeconds, t.silentWork = tally{}, 0, 0
	if t.doubted = odd && t.known() && !t.doubted; t.doubted {
		return
	}
	keep := 1 - share(elapsed, surpriseMemory*lead+1/t.perSecond(wait))
	t.recent = t.recent.scaled(keep).plus(now).plus(waited)
	t.recent.finished = max(t.recent.finished, 0)
	if f.busy && !f.settling || waited.work > 0 {
		waited = waited.plus(now)
	}
	if waited.work > 0 {
		t.learn(waited, keep, wait)
	}
	if least := t.recent.finished - surpriseLimit*math.Sqrt(t.recent.finished+f.tasks); !f.busy && t.known() && least > t.perSecond(wait)*t.recent.work {
		t.busy = t.recent
	}
}

// learn adds busy time. Old evidence is dropped to the degree that the new contradicts it.
func (t *taskRate) learn(now tally, keep, wait float64) {
	if t.known() {
		expected := t.perSecond(wait) * now.work
		miss := now.finished - expected
		t.surprise = t.surprise*keep + miss
		// Counting noise, and a part of the miss itself, since consumers that work in batches are noisier.
		t.surpriseVariance = t.surpriseVariance*keep*keep + expected + square(miss)/16
		if excess := square(t.surprise/surpriseLimit) / (t.surpriseVariance + 1); excess > 1 {
			t.busy = t.busy.scaled(min(1, max(0.5/excess, expected/(1-keep)/max(t.busy.finished, 1))))
		}
	}
	t.busy = t.busy.plus(now)
	t.busy.finished = max(t.busy.finished, 0)
}
