package failover

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

// eager follows the backlog at once, with one task for each message.
const eager = `minReplicaCount: 1, maxReplicaCount: 5000, messageCountTarget: 1,
   scaleOutConfig: {cooldownPeriod: 0, stabilizationWindow: 0}, scaleInConfig: {cooldownPeriod: 0, stabilizationWindow: 0}`

var faults = []struct {
	name   string
	signal syscall.Signal
}{{"kill", syscall.SIGKILL}, {"freeze", syscall.SIGSTOP}, {"clean stop", syscall.SIGTERM}}

func TestFailover(t *testing.T) {
	l := newLab(t)
	run := func(name string, test func(*testing.T, lab)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
	for _, fault := range faults {
		run(fault.name, func(t *testing.T, l lab) { standbyTakesOver(t, l, fault.signal) })
	}
	run("a late write is corrected", lateWriteIsCorrected)
	run("state survives a failover", func(t *testing.T, l lab) { stateSurvives(t, l, "") })
	run("state survives a restart", func(t *testing.T, l lab) { stateSurvives(t, l, t.TempDir()+"/state.json") })
	run("a damaged table is set aside", damagedTableIsSetAside)
	run("a damaged file is set aside", damagedFileIsSetAside)
	run("a fast clock lengthens no cooldown", fastClockLengthensNoCooldown)
}

func standbyTakesOver(t *testing.T, l lab, signal syscall.Signal) {
	w := l.world(t, "", map[string]string{"orders": eager})
	first := w.start().leads()
	second := w.start().standsBy()
	w.backlog("orders", 4)
	w.awaitDesired("orders", 4)
	if writes := w.writesBy(second); len(writes) > 0 {
		t.Fatalf("the standby wrote %+v", writes)
	}

	first.Signal(signal)
	second.leads()
	w.backlog("orders", 9)
	w.awaitDesired("orders", 9)

	switch signal {
	case syscall.SIGSTOP:
		// It wakes to a backlog that calls for more than the count that it knows.
		first.Signal(syscall.SIGCONT)
		first.standsBy()
	case syscall.SIGTERM:
		if status := first.Stop(); status != 0 {
			t.Errorf("a clean stop gave status %d", status)
		}
		fallthrough
	default:
		first = w.start().standsBy()
	}
	w.backlog("orders", 12)
	w.awaitDesired("orders", 12)
	if writes := w.writesBy(second); len(writes) != 2 || slices.ContainsFunc(w.writesBy(first), func(x write) bool { return x.DesiredCount != 4 }) {
		t.Errorf("the successor wrote %+v, and the other %+v", writes, w.writesBy(first))
	}

	second.Stop()
	first.leads()
	w.backlog("orders", 15)
	w.awaitDesired("orders", 15)
}

func lateWriteIsCorrected(t *testing.T, l lab) {
	w := l.world(t, "", map[string]string{"orders": eager})
	first := w.start().leads()
	second := w.start().standsBy()
	frozen, land, landed := make(chan struct{}), make(chan struct{}), make(chan struct{})
	first.delay.Store(new(func(deliver func()) {
		first.Signal(syscall.SIGSTOP)
		close(frozen)
		<-land
		deliver()
		close(landed)
	}))
	w.backlog("orders", 3)
	<-frozen
	w.backlog("orders", 20)
	w.awaitDesired("orders", 20)

	close(land)
	<-landed
	first.Signal(syscall.SIGCONT)
	// The successor would have no reason to write again, had the late write not landed.
	w.await("the correction", func() bool { return len(w.writesBy(second)) == 2 })
	w.awaitDesired("orders", 20)
	if first.standsBy(); len(w.writesBy(first)) != 1 {
		t.Errorf("the old leader wrote %+v", w.writesBy(first))
	}
}

// BenchmarkTakeover times a fault until the successor's first UpdateService. Give it -benchtime=5x.
func BenchmarkTakeover(b *testing.B) {
	l := newLab(b)
	for _, fault := range faults {
		b.Run(fault.name, func(b *testing.B) {
			w := l.world(b, "", map[string]string{"orders": eager})
			// Every reading calls for a change, so a successor has work at once.
			w.broker.Change(func(c *fakesemp.Conditions) {
				c.Proxy = func(http.ResponseWriter, *http.Request) bool {
					w.broker.Update("orders", func(q *fakesemp.Queue) { q.Messages++ })
					return false
				}
			})
			var took []float64
			for leader := w.start().leads(); b.Loop(); {
				standby := w.start().standsBy()
				time.Sleep(rand.N(2 * time.Second)) // anywhere between two renewals
				struck := time.Now()
				leader.Signal(fault.signal)
				w.await("the successor's write", func() bool { return len(w.writesBy(standby)) > 0 })
				took = append(took, w.writesBy(standby)[0].at.Sub(struck).Seconds())
				leader.kill()
				leader = standby
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2], "s-median")
			b.ReportMetric(took[len(took)-1], "s-longest")
		})
	}
}
