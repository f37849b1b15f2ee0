package lease

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
)

func TestOneLeaderForEachGroup(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a, b := w.start("a"), w.replica("prod", "b")
		term := w.awaitLead(a, 0)
		b.ahead.Store(int64(5 * time.Hour))
		b.run(w.T, idle)
		other := w.replica("test", "a").run(w.T, idle)
		w.awaitLead(other, time.Second)
		time.Sleep(2 * time.Minute)
		equal(w, "the first term holds", term.Held(), true)
		equal(w, "leader", a.Status(), Status{Leading: true, Leader: Replica{"a", "http://a"}})
		equal(w, "standby", b.Status(), Status{Leader: Replica{"a", "http://a"}})
	})
}

func TestACleanStopSavesAndHandsOver(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a := w.replica("prod", "a").run(w.T, func(term *Term) {
			<-term.Context().Done()
			time.Sleep(30 * time.Second)
			store := Shared[int](term)
			_, err := store.Load(context.Background())
			is(w, err, nil)
			is(w, store.Save(context.Background(), map[string]int{"n": 1}), nil)
		})
		term := w.awaitLead(a, time.Second)
		b := w.start("b")
		a.stop()
		equal(w, "held after the stop", term.Held(), false)
		equal(w, "state", load(w, Shared[int](w.awaitLead(b, pollEvery+time.Millisecond))), map[string]int{"n": 1})
	})
}

func TestALeaderThatIsCutOffStopsFirst(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		term, start := w.awaitLead(a, 0), time.Now()
		a.connect(func(r *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		<-term.Context().Done()
		is(w, context.Cause(term.Context()), ErrLost)
		equal(w, "time to stop", time.Since(start), holdTime)
		equal(w, "the standby leads", b.Status().Leading, false)
		w.awaitLead(b, 3*time.Second)
		is(w, a.Status().Err, context.DeadlineExceeded)
	})
}

func TestAThawedLeaderKnowsBeforeItsTimersFire(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a := w.start("a")
		term := w.awaitLead(a, 0)
		a.ahead.Store(int64(holdTime))
		equal(w, "held", term.Held(), false)
		is(w, context.Cause(term.Context()), ErrLost)
		a.ahead.Store(0)
		equal(w, "held again", term.Held(), false)
		equal(w, "next term", w.awaitLead(a, 2*time.Second).number, int64(2))
	})
}

func TestAShortOutageEndsNoTerm(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		term := w.awaitLead(w.start("a"), 0)
		w.start("b")
		time.Sleep(renewEvery - time.Millisecond)
		w.aws.Intercept(func(*sandbox.Call) error { return sandbox.ErrThrottled })
		time.Sleep(5 * time.Second)
		w.aws.Intercept(nil)
		time.Sleep(time.Minute)
		equal(w, "held", term.Held(), true)
	})
}

func TestALeaseWonWithNoReplyIsNotWaitedFor(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a := w.replica("prod", "a")
		a.connect(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(r.Header.Get("X-Amz-Target"), "GetItem") {
				return send()
			}
			a.connect(nil)
			return deaf(r, send)
		})
		w.awaitLead(a.run(w.T, idle), time.Second)
	})
}

func TestResigningLetsAStandbyGoFirst(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		w.replica("prod", "a").run(w.T, func(*Term) { time.Sleep(time.Second) })
		synctest.Wait()
		w.awaitLead(w.start("b"), 2*time.Second)
	})
}

func TestAWipedOrDamagedLeaseIsWaitedOut(t *testing.T) {
	key, junk := fakedynamodb.Value{S: new("lease/prod")}, fakedynamodb.Value{BOOL: new(true)}
	for _, item := range []fakedynamodb.Item{{"id": key}, {"id": key, "beat": junk, "holder": junk, "term": junk, "fence": junk}} {
		inVirtualTime(t, func(w *world) {
			a, b := w.start("a"), w.start("b")
			term := w.awaitLead(a, 0)
			w.table.Set(item)
			for term.Held() {
				equal(w, "two leaders", b.Status().Leading, false)
				time.Sleep(100 * time.Millisecond)
			}
			load(w, Shared[int](w.awaitLead(b, leaseTime)))
		})
	}
}
