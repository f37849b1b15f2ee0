package queue

import (
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

// A world is one queue, replicated on two brokers, and the messages in it.
type world struct {
	brokers [2]*fakesemp.Broker

	mu      sync.Mutex
	active  int
	waiting []time.Time // when each arrived
	held    int
	spooled int
	waits   []time.Duration
	worked  time.Duration // by all tasks together
}

func newWorld() *world {
	w := &world{brokers: [2]*fakesemp.Broker{fakesemp.New(vpn), fakesemp.New(vpn)}}
	w.activate(0, false)
	return w
}

// activate makes one broker the active one. The other stands by, or hangs.
func (w *world) activate(i int, otherHangs bool) {
	w.brokers[1-i].Change(func(c *fakesemp.Conditions) { c.State, c.Replicating, c.Hung = "standby", true, otherHangs })
	w.change(func() { w.active = i })
	w.brokers[i].Change(func(c *fakesemp.Conditions) { c.State, c.Replicating, c.Hung = "up", true, false })
}

func (w *world) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	w.brokers[w.active].Set(queueName, fakesemp.Queue{Messages: len(w.waiting) + w.held, Unacked: w.held, Spooled: w.spooled})
}

func (w *world) publish(n int) {
	w.change(func() {
		w.waiting, w.spooled = append(w.waiting, slices.Repeat([]time.Time{time.Now()}, n)...), w.spooled+n
	})
}

// consume is a task's program. Told to stop, it finishes the message that it holds.
func (w *world) consume(_ *fakeecs.Task, stop <-chan struct{}) {
	for tick := time.Tick(time.Second / taskRate); ; {
		var arrived time.Time
		w.change(func() {
			if len(w.waiting) > 0 {
				arrived, w.waiting, w.held = w.waiting[0], w.waiting[1:], w.held+1
			}
		})
		<-tick
		w.change(func() {
			if w.worked += time.Second / taskRate; !arrived.IsZero() {
				w.held, w.waits = w.held-1, append(w.waits, time.Since(arrived))
			}
		})
		select {
		case <-stop:
			return
		default:
		}
	}
}
