package agent

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
)

func TestAMetadataFaultNeitherDrainsNorHidesTheNextNotice(t *testing.T) {
	status := func(code int) func(*fakeimds.Service) {
		return func(m *fakeimds.Service) { m.Fault(func(*http.Request) int { return code }) }
	}
	item := func(path, body string) func(*fakeimds.Service) {
		return func(m *fakeimds.Service) { m.Set(path, body) }
	}
	for name, fault := range map[string]func(*fakeimds.Service){
		"401":                    status(http.StatusUnauthorized),
		"403":                    status(http.StatusForbidden),
		"429":                    status(http.StatusTooManyRequests),
		"503":                    status(http.StatusServiceUnavailable),
		"time-outs":              func(m *fakeimds.Service) { m.Fault(hang) },
		"revoked tokens":         (*fakeimds.Service).RevokeTokens,
		"stale termination-time": item("spot/termination-time", "1999-01-01T00:00:00Z"),
		"junk termination-time":  item("spot/termination-time", "soon"),
		"junk action":            item(fakeimds.InstanceAction, "<html>Bad Gateway</html>"),
		"junk events":            item(fakeimds.Scheduled, `[{"Code": "instance-stop", "State": "active", "NotBefore": "soon"}]`),
		"junk rebalance":         item(fakeimds.Rebalance, "null"),
		"junk lifecycle":         item(fakeimds.Lifecycle, "<html>"),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.fleet(3)
				h.DrainOnRebalance = true
				fault(h.ready().metadata)
				w.until(3 * time.Minute)
				h.wantUntouched()
				if n := h.logged("level=WARN"); n > 10 {
					t.Errorf("%d warnings of one lasting fault", n)
				}
				h.metadata.Fault(nil)
				h.interrupt("terminate")
				w.until(3 * s)
				w.between("leaving", h.left(), 0, s+aMoment)
			})
		})
	}
}

func TestOtherPathsThatHangDoNotDelayTheNotice(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).ready()
		h.metadata.Fault(func(r *http.Request) int {
			if strings.HasSuffix(r.URL.Path, fakeimds.InstanceAction) {
				return 0
			}
			return hang(r)
		})
		w.settle()
		h.interrupt("terminate")
		w.until(3 * s)
		w.between("leaving", h.left(), 0, aMoment)
	})
}

func TestMetadataThatIsDownAtStartAndDuringTheDrain(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.metadata.Fault(hang)
		h.ready().metadata.Fault(nil)
		w.settle()
		h.interrupt("stop")
		w.until(s)
		h.metadata.Fault(func(*http.Request) int { return http.StatusServiceUnavailable })
		w.until(6 * time.Minute)
		w.between("the final flush", h.flushed(finalFlush).at, 94*s, 96*s)
		w.equal("state, with no word that the notice has passed", w.balancer.State(h.target()), fakeelb.Unused)
	})
}

func TestTheFlushRunsWhenEveryAWSCallFails(t *testing.T) {
	for name, fault := range map[string]func(*sandbox.Call) error{
		"denied":    func(*sandbox.Call) error { return &sandbox.Error{Code: "AccessDeniedException"} },
		"500":       func(*sandbox.Call) error { return sandbox.ErrInternal },
		"throttled": func(*sandbox.Call) error { return sandbox.ErrThrottled },
		"silent":    func(call *sandbox.Call) error { <-call.Context().Done(); return sandbox.ErrInternal },
	} {
		for _, since := range []string{"start", "the notice"} {
			t.Run(name+" since "+since, func(t *testing.T) {
				inWorld(t, func(w *world) {
					h := w.fleet(3).withDisk()
					if since == "start" {
						w.aws.Intercept(fault)
					}
					h.ready().aws.Intercept(fault)
					h.interrupt("terminate")
					w.until(4 * s)
					w.between("the first flush", h.flushed(firstFlush).at, 0, aMoment)
					w.equal("health", h.health(), http.StatusServiceUnavailable)
					w.until(spotWarning)
					w.between("the final flush", h.flushed(finalFlush).at, 79*s, 81*s)
					w.equal("commands", h.traced(), "stop")
				})
			})
		}
	}
}

func TestAnOutageOfAWSOnlyDelaysLeaving(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).ready()
		w.fail(sandbox.ErrInternal, "")
		h.interrupt("terminate")
		w.until(30 * s)
		w.equal("warnings", h.logged("cannot leave yet"), 1)
		w.fail(nil)
		w.until(spotWarning)
		w.between("leaving", h.left(), 30*s, 35*s)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.Detached)
	})
}

func TestMissingPermissionsAreReportedOnceAtStart(t *testing.T) {
	// These are called only by a last healthy target or on a return to service, and cannot be tried without effect.
	untried := "SetDesiredCapacity RegisterTargets RegisterInstancesWithLoadBalancer TerminateInstances"
	for _, p := range Permissions() {
		service, operation, _ := strings.Cut(p.Action, ":")
		if service == "ecs" || strings.Contains(untried, operation) {
			continue
		}
		t.Run(operation, func(t *testing.T) {
			inWorld(t, func(w *world) {
				classic := w.elb.Add(fakeelb.Spec{Name: "old", Classic: true, Delay: time.Minute})
				h := w.fleet(3, func(g *fakeasg.Spec) {
					g.Balancers, g.Hooks = append(g.Balancers, classic), []fakeasg.Hook{{Name: "drain", Timeout: time.Minute}}
				})
				w.aws.Enforce(func(call *sandbox.Call, _ string) bool { return call.Action != p.Action })
				for h.ready(); time.Since(w.zero) < 2*time.Minute; time.Sleep(time.Minute) {
					w.equal("reports", h.logged("missing permission"), 1)
					w.equal("mentions", h.logged(p.Action), 1)
				}
				h.wantUntouched()
				w.equal("desired capacity", w.group.Desired(), 3)
				h.interrupt("terminate")
				w.until(spotWarning)
				w.between("the final flush", h.flushed(finalFlush).at, 30*s, 96*s)
			})
		})
	}
}

func TestNamedBalancersNeedOnlyThePermissionToLeave(t *testing.T) {
	inWorld(t, func(w *world) {
		classic := w.elb.Add(fakeelb.Spec{Name: "old", Classic: true, Delay: time.Minute})
		h := w.fleet(3, func(g *fakeasg.Spec) { g.Balancers = append(g.Balancers, classic) })
		h.TargetGroupARNs, h.LoadBalancerNames = []string{w.balancer.ARN()}, []string{"old", "deleted"}
		w.aws.Enforce(func(call *sandbox.Call, _ string) bool { return strings.Contains(call.Action, ":Deregister") })
		h.ready().interrupt("terminate")
		w.until(spotWarning)
		w.between("leaving the target group", h.left(), 0, aMoment)
		w.between("leaving the Classic load balancer", classic.Left(h.target()), 0, aMoment)
	})
}

func TestARegistrationAfterStartIsKnownWhenAWSCannotBeRead(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).ready()
		late := fakeelb.Target{ID: h.id, Port: 8443}
		w.balancer.Register(late)
		w.until(time.Minute)
		w.fail(sandbox.ErrInternal, "elasticloadbalancing:Describe")
		h.interrupt("terminate")
		w.until(s)
		w.between("leaving", w.balancer.Left(late), 0, aMoment)
	})
}

func TestAFlushThatHangsOnlyHasItsHeadStartAndItsLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk().ready()
		h.answer(hang)
		h.interrupt("terminate")
		w.until(spotWarning - h.StopTimeout)
		w.between("leaving", h.left(), h.flushed(firstFlush).at.Sub(w.zero)+headStart, aMoment)
		w.equal("failed flushes", h.logged("flush failed"), 2)
		w.equal("commands", h.traced(), "stop")
	})
}

func TestBalancersFoundOnlyAfterTheDeadlineAreStillLeft(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.KeepInGroup = true // a detach would deregister too
		w.fail(sandbox.ErrInternal, "")
		h.metadata.Interrupt("terminate", w.zero)
		h.start().until(10 * s)
		w.between("the final flush", h.flushed(finalFlush).at, 0, 2*s)
		w.equal("warnings", h.logged("load balancers yet; still trying"), 1)
		w.fail(nil)
		w.until(20 * s)
		w.between("leaving", h.left(), 10*s, 15*s)
	})
}
