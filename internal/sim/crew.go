package sim

import (
	"cmp"
	"math"
	"slices"
)

// A tick is one step of time. Jobs are timed on a work clock, which gains 1 in the
// length of a mean job, so a slowdown stretches those that have already begun.
type tick struct {
	now, length float64 // seconds
	work, speed float64 // the work clock at now, and its gain per second
}

func (t *tick) workAtEnd() float64          { return t.work + t.speed*t.length }
func (t *tick) timeOf(work float64) float64 { return t.now + (work-t.work)/t.speed }

// A batch is messages at work, one to a task, that finish together.
type batch struct {
	cohort
	due float64 // on the work clock
	// length is the mean of the batch's jobs, which is what holds the tasks.
	length float64
}

// A crew is tasks that share a line.
type crew struct {
	line
	tasks, busy int
	batches     []batch // soonest first
}

func (c *crew) messages() int { return c.n + c.busy }

func (c *crew) begin(b batch) {
	at, _ := slices.BinarySearchFunc(c.batches, b.due, func(b batch, due float64) int { return cmp.Compare(b.due, due) })
	c.batches = slices.Insert(c.batches, at, b)
	c.busy += b.n
}

// absorb takes over all that another crew has.
func (c *crew) absorb(other *crew) {
	other.give(&c.line, other.n)
	for _, b := range other.batches {
		c.begin(b)
	}
	c.tasks += other.tasks
	*other = crew{}
}

// work runs a crew for one tick.
func (w *world) work(c *crew) {
	t := &w.tick
	end := t.workAtEnd()

	// Tasks that come free are pooled at their mean time, which loses no work and keeps batches few.
	idle, freed, slack, done := max(c.tasks-c.busy, 0), 0, 0.0, 0
	for ; done < len(c.batches) && c.batches[done].due <= end && t.speed > 0; done++ {
		b := c.batches[done]
		w.finish(b)
		c.busy -= b.n
		freed += b.n
		slack += (b.due - t.work) * float64(b.n)
	}
	c.batches = slices.Delete(c.batches, 0, done)
	w.busySeconds += float64(c.busy) * t.length
	if done > 0 {
		w.busySeconds += slack / t.speed
	}
	free, from := min(idle+freed, c.n), t.work
	if c.tasks == 0 || free == 0 {
		return
	}
	if free > idle {
		from += slack / float64(freed) * float64(free-idle) / float64(free)
	}
	if c.waiting()[0].arrived >= t.now {
		from = max(from, t.work)
	}

	// Jobs shorter than a tick are done in whole rounds, without ever forming a batch.
	rounds := math.Floor(end - from)
	for quick, served := int(min(rounds*float64(free), float64(c.n))), 0; served < quick; {
		next := c.take(quick - served)
		round := float64((served+next.n/2)/free + 1)
		w.record(next, t.timeOf(from+round), 1/t.speed)
		w.busySeconds += float64(next.n) / t.speed
		served += next.n
	}
	for free > 0 && c.n > 0 {
		next := c.take(free)
		length := w.jobs.length(w.JobSpread, next.n*int(rounds+1))
		// The batch carries the luck of the rounds before it too.
		c.begin(batch{next, from + (rounds+1)*length, length})
		free -= next.n
		if t.speed > 0 {
			w.busySeconds += float64(next.n) * (end - from - rounds) / t.speed
		}
	}
}

func (w *world) finish(b batch) {
	// One job's length varies more than the mean of many.
	own := b.length
	if b.n > 1 {
		own = w.jobs.length(w.JobSpread, 1)
	}
	w.record(b.cohort, w.tick.timeOf(b.due+own-b.length), own/w.rate)
}

// record notes the wait of messages whose job took at least the given time.
func (w *world) record(c cohort, finished, job float64) {
	// Arrivals are stamped with their tick's start, which makes short jobs seem to queue.
	early := max(0, w.tick.length-1/w.tick.speed) / 2
	w.count(max(finished-c.arrived-early, job), c.n)
}

func (w *world) count(wait float64, n int) {
	w.result.Waits.add(wait, n)
	w.longestWait = max(w.longestWait, wait)
	if w.Deadline > 0 && wait > w.deadline {
		w.result.Late += n
	}
}
