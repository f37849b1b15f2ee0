package daemon_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

func proxy(status int, body string) func(*fakesemp.Conditions) {
	return func(c *fakesemp.Conditions) {
		c.Proxy = func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.Contains(r.URL.Path, "/queues") {
				return false
			}
			_, password, _ := r.BasicAuth()
			w.WriteHeader(status)
			_, _ = io.WriteString(w, strings.ReplaceAll(body, "PASSWORD", password))
			return true
		}
	}
}

func healthy(c *fakesemp.Conditions) {
	*c = fakesemp.Conditions{State: "up", Password: fakesemp.Password}
}

var brokerFaults = map[string]func(*fakesemp.Conditions){
	"hung":           func(c *fakesemp.Conditions) { c.Hung = true },
	"down":           func(c *fakesemp.Conditions) { c.State = "down" },
	"standby":        func(c *fakesemp.Conditions) { c.State = "standby" },
	"no spool":       func(c *fakesemp.Conditions) { c.SpoolDown = true },
	"new password":   func(c *fakesemp.Conditions) { c.Password = "other" },
	"absent count":   func(c *fakesemp.Conditions) { c.Omit = []string{"msgs.count"} },
	"absent state":   func(c *fakesemp.Conditions) { c.Omit = []string{"state"} },
	"login page":     proxy(200, "<html>Sign in again, PASSWORD</html>"),
	"empty reply":    proxy(200, ""),
	"empty object":   proxy(200, "{}"),
	"only meta":      proxy(200, `{"meta":{"responseCode":200}}`),
	"cut short":      proxy(200, `{"data":{"queueName":"a"},"collections":{"msgs":{"count":0`),
	"null count":     proxy(200, `{"data":{"queueName":"a"},"collections":{"msgs":{"count":null}},"meta":{}}`),
	"negative count": proxy(200, `{"data":{"queueName":"a"},"collections":{"msgs":{"count":-1}},"meta":{}}`),
	"redirect":       proxy(302, ""),
	"overload":       proxy(503, "busy"),
	"no session":     proxy(529, `{"meta":{"error":{"code":1,"status":"FAIL","description":"no slot for PASSWORD"}}}`),
}

func TestUnknownIsNeverZeroAndAnOutageIsNotCalm(t *testing.T) {
	for name, fault := range brokerFaults {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				s := w.add("a", 5, tenEach+", scaleInConfig: {stabilizationWindow: 60}")
				w.backlog("a", 45)
				w.start()
				w.wait(2 * time.Minute)
				w.first.Change(fault)
				w.backlog("a", 0)
				w.wait(10 * time.Minute)
				if len(w.status("a").Problems) == 0 || !w.Alive() {
					t.Error("want a problem on a controller that is alive")
				}
				w.first.Change(healthy)
				w.wait(50 * time.Second)
				w.wantWrites(s)
				w.wait(time.Minute)
				w.wantWrites(s, 1)
				if problems := w.status("a").Problems; len(problems) > 0 {
					t.Errorf("problems outlast the fault: %v", problems)
				}
			})
		})
	}
}

func TestKnownSignalsStillRaiseTheCount(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 5, tenEach+", messageReceiveRateTarget: 10")
		w.first.Change(func(c *fakesemp.Conditions) { c.Omit = []string{"averageRxMsgRate"} })
		w.start()
		w.wait(5 * poll)
		w.backlog("a", 80)
		w.wait(poll)
		w.wantWrites(s, 8)
	})
}

func TestNoScaleInDuringADeployment(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 5, tenEach)
		s.Change(func(c *fakeecs.Conditions) { c.Deploying = true })
		w.start()
		w.wait(5 * poll)
		w.wantReason("a", "deployment")
		w.backlog("a", 70)
		w.wait(poll)
		w.backlog("a", 0)
		w.wait(5 * poll)
		w.wantWrites(s, 7)
		s.Change(func(c *fakeecs.Conditions) { c.Deploying = false })
		w.wait(2 * poll)
		w.wantWrites(s, 7, 1)
	})
}

func TestAChangeStartsFromAFreshDesiredCount(t *testing.T) {
	play(t, func(w *world) {
		w.head += "aws: {describeInterval: 1h}\n"
		s := w.add("a", 1, tenEach+", scaleOutConfig: {maxScaleStep: 3}")
		w.start()
		s.SetDesired(40)
		w.backlog("a", 1000)
		w.wait(poll)
		w.wantWrites(s, 43)
	})
}

func TestAReadThatLagsOurWriteDoesNotRepeatIt(t *testing.T) {
	play(t, func(w *world) {
		w.head += "  pollingInterval: 1\n"
		s := w.add("a", 1, tenEach+", scaleOutConfig: {maxScaleStep: 3}")
		s.Change(func(c *fakeecs.Conditions) { c.Lag = 4 * time.Second })
		w.backlog("a", 100)
		w.start()
		w.wait(time.Minute)
		w.wantWrites(s, 4, 7, 10)
	})
}

func TestBoundsAndParking(t *testing.T) {
	play(t, func(w *world) {
		const behavior = "minReplicaCount: 3, maxReplicaCount: 6, messageCountTarget: 10"
		low, high, parked := w.add("low", 1, behavior), w.add("high", 9, behavior), w.add("parked", 0, behavior)
		w.backlog("high", 500)
		w.backlog("parked", 500)
		w.start()
		w.wait(5 * poll)
		w.wantWrites(low, 3)
		w.wantWrites(high, 6)
		w.wantWrites(parked)
		w.wantProblem(w.status("parked").Problems, "parked", "someone else")
		parked.SetDesired(1)
		w.wait(2 * poll)
		w.wantWrites(parked, 6)
	})
}

func TestAServiceThatCannotBeScaledIsNamedAndTheOthersGoOn(t *testing.T) {
	play(t, func(w *world) {
		w.add("daemon", 1, tenEach).Change(func(c *fakeecs.Conditions) { c.Daemon = true })
		w.add("deleted", 1, tenEach).Change(func(c *fakeecs.Conditions) { c.Deleted = true })
		w.add("shared", 1, tenEach).Change(func(c *fakeecs.Conditions) { c.AutoScaled = true })
		w.add("queueless", 1, tenEach)
		w.first.Delete("queueless")
		w.entry("missing", "queueName: a", tenEach)
		w.entry("lost", "queueName: a, region: eu-west-1", tenEach)
		s := w.add("a", 1, tenEach)
		for _, queue := range []string{"a", "daemon", "deleted"} {
			w.backlog(queue, 50)
		}
		w.start()
		w.wantWrites(s, 5)
		w.wait(10 * poll)
		w.wantProblem(w.status("daemon").Problems, controller.ProblemUnscalable, "DAEMON")
		w.wantProblem(w.status("deleted").Problems, controller.ProblemUnscalable, "deleted")
		w.wantProblem(w.status("missing").Problems, controller.ProblemUnscalable, "service does not exist")
		w.wantProblem(w.status("lost").Problems, controller.ProblemUnscalable, "cluster does not exist")
		w.wantProblem(w.status("shared").Problems, controller.ProblemConflict, "Application Auto Scaling")
		w.wantProblem(w.status("queueless").Problems, controller.ProblemSource, "no such queue")
		if n := strings.Count(w.log.String(), "msg=problem "); n != 6 || w.aws.Calls("ecs:UpdateService") != 1 {
			t.Errorf("%d problems were logged and %d changes tried, want 6 and 1", n, w.aws.Calls("ecs:UpdateService"))
		}
	})
}

var awsFaults = map[string]func(*sandbox.Call) error{
	"internal":  func(*sandbox.Call) error { return sandbox.ErrInternal },
	"throttled": func(*sandbox.Call) error { return sandbox.ErrThrottled },
	"expired":   func(*sandbox.Call) error { return &sandbox.Error{Code: "ExpiredTokenException"} },
	"hung": func(call *sandbox.Call) error {
		<-call.Context().Done()
		return sandbox.ErrInternal
	},
}

func TestAFaultInOneRegionDelaysNoOther(t *testing.T) {
	for name, fault := range awsFaults {
		for action, kind := range map[string]controller.ProblemKind{"ecs:DescribeServices": controller.ProblemCounts, "ecs:UpdateService": controller.ProblemChange} {
			t.Run(name+" "+action, func(t *testing.T) {
				play(t, func(w *world) {
					far := w.ecs.Add(fakeecs.Spec{Region: "eu-west-1", Cluster: "prod", Name: "far", Desired: 1})
					w.entry("far", "queueName: a, region: eu-west-1", tenEach)
					near := w.add("a", 1, tenEach)
					w.aws.Intercept(func(call *sandbox.Call) error {
						if call.Region == "eu-west-1" && call.Action == action {
							return fault(call)
						}
						return nil
					})
					w.backlog("a", 50)
					w.start()
					w.wantWrites(near, 5)
					w.wait(time.Minute)
					w.wantProblem(w.status("far").Problems, kind, action)
					w.aws.Intercept(nil)
					w.wait(3 * poll)
					w.wantWrites(far, 5)
				})
			})
		}
	}
}

func TestScaleOutGoesFirstWithinHalfOfTheBudget(t *testing.T) {
	play(t, func(w *world) {
		w.aws.Throttle(26, 2.5, "ecs:UpdateService")
		w.aws.Throttle(51, 10, "ecs:DescribeServices")
		var idle []*fakeecs.Service
		for i := range 150 {
			idle = append(idle, w.add(fmt.Sprint("s", i), 9, tenEach))
		}
		burst := w.add("z", 1, tenEach)
		w.start()
		w.wait(poll)
		w.backlog("z", 50)
		w.wait(poll)
		w.wantWrites(burst, 5)
		waiting := func() bool {
			return slices.ContainsFunc(idle, func(s *fakeecs.Service) bool { return s.Desired() > 1 })
		}
		if !waiting() {
			t.Error("the budget was never short")
		}
		w.wait(time.Minute)
		if waiting() || w.aws.Throttled() > 0 {
			t.Errorf("scale-ins still waiting: %v; calls over half of the budget: %d", waiting(), w.aws.Throttled())
		}
	})
}

func TestFollowsTheActiveBroker(t *testing.T) {
	for _, name := range []string{"hung", "down", "standby", "no spool", "new password"} {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				w.head = twoBrokers
				s := w.add("a", 1, tenEach)
				w.backlog("a", 30)
				w.second.Set("a", fakesemp.Queue{Messages: 80}) // a standby's depth can look believable
				w.second.Change(brokerFaults[name])
				w.start()
				w.wantWrites(s, 3)
				w.first.Change(brokerFaults[name])
				w.second.Change(healthy)
				w.wait(2 * poll)
				w.wantWrites(s, 3, 8)
				w.second.Set("a", fakesemp.Queue{})
				w.wait(3 * poll)
				w.wantWrites(s, 3, 8, 1)
			})
		})
	}
}

func TestOfTwoBrokersThatClaimTheVPNTheMovingOneIsFollowed(t *testing.T) {
	play(t, func(w *world) {
		w.head = twoBrokers
		s := w.add("a", 1, tenEach)
		w.backlog("a", 60) // and stale for ever
		w.second.Set("a", fakesemp.Queue{Messages: 20})
		w.start()
		w.wantWrites(s, 6)
		w.second.Set("a", fakesemp.Queue{Messages: 18, Spooled: 500})
		w.wait(3 * poll)
		w.wantWrites(s, 6, 2)
		w.wantProblem(w.Snapshot().Feeds[0].Problems, controller.ProblemDoubtful, "both say")
	})
}
