package daemon_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

func slow(d time.Duration) func(*fakesemp.Conditions) {
	return func(c *fakesemp.Conditions) {
		c.Proxy = func(http.ResponseWriter, *http.Request) bool {
			time.Sleep(d)
			return false
		}
	}
}

func TestASlowActiveBrokerDoesNotLoseToItsStandby(t *testing.T) {
	for _, delay := range []time.Duration{300 * time.Millisecond, 3 * time.Second} {
		for _, spoolDown := range []bool{true, false} {
			play(t, func(w *world) {
				w.head = twoBrokers
				s := w.add("a", 5, tenEach)
				w.backlog("a", 80)
				w.first.Change(slow(delay))
				w.second.Set("a", fakesemp.Queue{})
				w.second.Change(func(c *fakesemp.Conditions) { c.SpoolDown = spoolDown })
				w.start()
				w.wait(2 * poll)
				w.wantWrites(s, 8)
			})
		}
	}
}

func TestAStaleStandbyLowersNothingUntilItsQueuesMove(t *testing.T) {
	for _, name := range []string{"hung", "new password", "absent state", "overload"} {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				w.head = twoBrokers
				s := w.add("a", 5, tenEach)
				w.backlog("a", 79)
				w.second.Set("a", fakesemp.Queue{})
				w.start()
				w.backlog("a", 80)
				w.wait(poll)
				w.first.Change(brokerFaults[name])
				w.wait(10 * time.Minute)
				w.wantWrites(s, 8)
				w.wantProblem(w.Snapshot().Feeds[0].Problems, controller.ProblemDoubtful, "nothing is scaled in")
				if strings.Contains(w.log.String(), "service=prod/a kind=") {
					t.Error("the source's problem was logged for each service too")
				}
				w.second.Set("a", fakesemp.Queue{Messages: 18, Spooled: 500})
				w.wait(4 * poll)
				w.wantWrites(s, 8, 2)
			})
		})
	}
}

func TestOneRefusedRequestDoesNotLiftThePartitionLimit(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 1, tenEach)
		w.first.Set("a", fakesemp.Queue{Messages: 800, Partitions: 4})
		refused := false
		w.first.Change(func(c *fakesemp.Conditions) {
			c.Proxy = func(out http.ResponseWriter, r *http.Request) bool {
				if refused || !strings.Contains(r.URL.Path, "/queues") {
					return false
				}
				refused = true
				out.WriteHeader(http.StatusBadRequest)
				_, _ = io.WriteString(out, `{"meta":{"error":{"code":2,"status":"FAIL"}}}`)
				return true
			}
		})
		w.start()
		w.wait(3 * poll)
		w.wantWrites(s, 4)
	})
}

func TestAQueueThatIsReadLessOftenThanCPUIsActedOnAtOnce(t *testing.T) {
	play(t, func(w *world) {
		w.head += "  pollingInterval: 2m\n"
		s := w.add("a", 1, tenEach+", cpuUtilizationTarget: 60")
		w.backlog("a", 80)
		w.first.Change(slow(100 * time.Millisecond))
		w.start()
		w.wantWrites(s, 8)
	})
}

func TestAPollAtTheEdgeOfTheBudgetIsReportedOnce(t *testing.T) {
	play(t, func(w *world) {
		w.head += "  pollingInterval: 100ms\n"
		w.add("a", 1, tenEach)
		w.start()
		w.wait(time.Minute)
		if n := strings.Count(w.log.String(), fmt.Sprint("kind=", controller.ProblemStretched)); n != 1 {
			t.Errorf("it was logged %d times, want once", n)
		}
	})
}
