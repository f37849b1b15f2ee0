package sim

import (
	"cmp"
	"slices"

	"github.com/spillway/spillway/internal/policy"
)

// A task's times are seconds since the start.
type task struct{ launched, ready float64 }

// A fleet is a service's tasks, in the order in which they are ready.
type fleet struct {
	tasks   []task
	running int

	// Tasks normally share one line. With prefetch, those that were there before a
	// scale-out keep what they hold, as hoarders, until the load has evened out.
	main, hoarders crew
	// leaving are stopped tasks that are finishing their last job.
	leaving crew
}

func (f *fleet) backlog() int { return f.main.messages() + f.hoarders.messages() + f.leaving.busy }
func (f *fleet) working() int { return f.main.tasks + f.hoarders.tasks }

// fed is the number of threads that get messages. To a crew, each is a task.
func (w *world) fed() int {
	switch w.Feeds.Kind {
	case "":
		return w.running * w.Threads
	case policy.LimitEgressOff:
		return 0
	}
	return min(w.running, w.Feeds.Tasks) * w.Threads
}

// buffer is how many messages a task holds besides the one at work.
func (w *world) buffer() int { return max(w.Prefetch-1, 0) }

func (w *world) resize(desired int) {
	now := w.tick.now
	for len(w.tasks) < desired {
		startUp := w.StartUp.Seconds() * (1 + w.StartJitter*(2*w.starts.Float64()-1))
		w.tasks = append(w.tasks, task{now, now + startUp})
	}
	slices.SortFunc(w.tasks[w.running:], func(a, b task) int { return cmp.Compare(a.ready, b.ready) })
	for _, t := range w.tasks[desired:] {
		w.billedSeconds += max(0, w.MinimumBill.Seconds()-(now-t.launched))
	}
	w.tasks, w.running = w.tasks[:desired], min(w.running, desired)
	for w.working() > w.fed() {
		if w.main.tasks == 0 {
			w.main.absorb(&w.hoarders)
		}
		w.stopOne(&w.main)
	}
}

// stopOne picks a task without regard to whether it is busy, as ECS does.
func (w *world) stopOne(c *crew) {
	pick := w.starts.IntN(c.tasks)
	c.tasks--
	for i, b := range c.batches {
		if pick -= b.n; pick >= 0 {
			continue
		}
		c.busy--
		if c.batches[i].n--; b.n == 1 {
			c.batches = slices.Delete(c.batches, i, i+1)
		}
		b.n = 1
		if b.due-w.tick.work <= w.StopTimeout.Seconds()*w.tick.speed {
			w.leaving.begin(b)
			return
		}
		w.billedSeconds += w.StopTimeout.Seconds() / float64(w.Threads)
		w.result.Redelivered++
		c.push(b.cohort)
		return
	}
}

// admit puts tasks that have started to work.
func (w *world) admit() {
	for w.running < len(w.tasks) && w.tasks[w.running].ready <= w.tick.now {
		w.running++
	}
	joining := w.fed() - w.working()
	if held := w.buffer() * w.main.tasks; joining > 0 && w.hoarders.tasks == 0 && held > 0 && w.main.n > 0 {
		w.hoarders = crew{tasks: w.main.tasks, busy: w.main.busy, batches: w.main.batches}
		w.main = crew{line: w.main.line}
		w.main.give(&w.hoarders.line, held)
	}
	w.main.tasks += joining
	if h, m := &w.hoarders, &w.main; h.tasks > 0 && h.n*m.tasks <= m.n*h.tasks {
		m.absorb(h)
	}
}

// deliver deals new messages to the tasks in turn, as far as they have room.
func (w *world) deliver(n int) {
	if h := &w.hoarders; h.tasks > 0 {
		share := w.jobs.round(float64(n) * float64(h.tasks) / float64(w.working()))
		share = min(share, max(0, w.buffer()*h.tasks-h.n))
		h.push(cohort{w.tick.now, share})
		n -= share
	}
	w.main.push(cohort{w.tick.now, n})
}

func (w *world) unacknowledged() int {
	return w.leaving.busy + w.hoarders.messages() + w.main.busy + min(w.main.n, w.buffer()*w.main.tasks)
}
