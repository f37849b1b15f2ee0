package agent

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
)

func TestEveryRegistrationIsLeftAndNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("i-001", "10.0.0.5", "10.0.0.6")
		classic := w.elb.Add(fakeelb.Spec{Name: "old", Classic: true, Delay: time.Minute})
		byAddress := w.elb.Add(fakeelb.Spec{Name: "ip", IP: true, VPC: fakeimds.VPC, Delay: time.Minute})
		elsewhere := w.elb.Add(fakeelb.Spec{Name: "other-vpc", IP: true, VPC: "vpc-other", Delay: time.Minute})
		registrations := []struct {
			balancer *fakeelb.Balancer
			id       string
			port     int
			mine     bool
		}{
			{w.balancer, h.id, 80, true}, {w.balancer, h.id, 32768, true}, {w.balancer, "i-002", 80, false},
			{classic, h.id, 80, true}, {classic, "i-002", 80, false},
			{byAddress, "10.0.0.5", 80, true}, {byAddress, "10.0.0.6", 8080, true}, {byAddress, "10.0.0.50", 80, false},
			{elsewhere, "10.0.0.5", 80, false},
		}
		h.TargetGroupARNs, h.LoadBalancerNames = []string{w.balancer.ARN(), byAddress.ARN(), elsewhere.ARN()}, []string{"old"}
		h.ready() // before the registrations, so that what it knows is stale
		for _, r := range registrations {
			r.balancer.Register(fakeelb.Target{ID: r.id, Port: r.port})
		}
		h.agent.Drain()
		w.until(aMoment)
		for _, r := range registrations {
			w.equal(fmt.Sprint("left ", r.balancer.Name, " as ", r.id, ":", r.port), !r.balancer.Left(fakeelb.Target{ID: r.id, Port: r.port}).IsZero(), r.mine)
		}
		h.agent.Resume()
		w.settle()
		for _, r := range registrations {
			w.equal(fmt.Sprint("back in ", r.balancer.Name, " as ", r.id, ":", r.port), r.balancer.State(fakeelb.Target{ID: r.id, Port: r.port}), fakeelb.Healthy)
		}
		w.equal("where it never was", elsewhere.State(h.target()), fakeelb.Unused)
	})
}

func TestTheWaitFitsTheBalancer(t *testing.T) {
	for _, c := range []struct {
		spec     fakeelb.Spec
		from, to time.Duration
	}{
		{fakeelb.Spec{Name: "late-requests-outlast-the-delay", Delay: 5 * s}, 30 * s, 31 * s},
		{fakeelb.Spec{Name: "delay", Delay: 50 * s}, 50 * s, 51 * s},
		{fakeelb.Spec{Name: "deadline", Delay: time.Hour}, 94 * s, 96 * s},
		{fakeelb.Spec{Name: "idle-classic", Classic: true, Delay: 300 * s, Lag: 10 * s}, 30 * s, 31 * s},
		{fakeelb.Spec{Name: "busy-classic", Classic: true, Delay: 300 * s, Lag: 60 * s}, 60 * s, 63 * s},
		{fakeelb.Spec{Name: "nlb", Protocol: "TCP", Delay: 5 * s}, 94 * s, 96 * s},
	} {
		t.Run(c.spec.Name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.balancer = w.elb.Add(c.spec)
				h := w.fleet(3)
				h.KeepInGroup = true // so that only the agent deregisters
				h.ready().interrupt("terminate")
				w.until(spotWarning)
				w.between("leaving", h.left(), 0, aMoment)
				w.between("the final flush", h.flushed(finalFlush).at, c.from, c.to)
			})
		})
	}
}

func TestHealthStaysUpWhereAnNLBWouldCutConnections(t *testing.T) {
	for keeps, want := range map[bool]int{false: http.StatusOK, true: http.StatusServiceUnavailable} {
		inWorld(t, func(w *world) {
			w.balancer = w.elb.Add(fakeelb.Spec{Name: "nlb", Protocol: "TCP", Delay: 300 * s, KeepUnhealthyConnections: keeps})
			h := w.fleet(3).ready()
			h.interrupt("terminate")
			w.until(time.Minute)
			w.equal("health during the wait", h.health(), want)
			w.until(spotWarning)
			w.equal("health after it", h.health(), http.StatusServiceUnavailable)
		})
	}
}

func TestHealthMirrorsTheApplication(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.AppHealthURL = local + "/health"
		h.ready()
		for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusInternalServerError} {
			h.answer(func(*http.Request) int { return status })
			w.equal("health", h.health(), status)
		}
		h.answer(hang)
		w.equal("health of an application that hangs", h.health(), http.StatusServiceUnavailable)
	})
}

func TestTheLastHealthyTargetStaysUntilTheLastMoment(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(2, func(g *fakeasg.Spec) { g.Max = 2 })
		w.balancer.SetHealthy(fakeelb.Target{ID: w.group.InService()[1]}, false)
		h.ready().interrupt("terminate")
		w.until(64 * s)
		h.wantServing()
		w.between("the first flush", h.flushed(firstFlush).at, 0, aMoment)
		w.until(spotWarning)
		w.between("leaving", h.left(), 64*s, 66*s)
		w.between("the final flush", h.flushed(finalFlush).at, 94*s, 96*s)
		w.equal("desired capacity", w.group.Desired(), 2)
	})
}

func TestTheLastHealthyTargetLeavesOnceItsReplacementServes(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(1).ready()
		h.interrupt("terminate")
		w.until(aMoment)
		w.equal("instances in service", len(w.group.InService()), 2)
		replacement := fakeelb.Target{ID: w.group.InService()[1]}
		w.balancer.SetHealthy(replacement, false)
		w.until(40 * s)
		h.wantServing()
		w.balancer.SetHealthy(replacement, true)
		w.until(spotWarning)
		w.between("leaving", h.left(), 40*s, 43*s)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.Detached)
		w.equal("desired capacity", w.group.Desired(), 1)
		w.equal("instances in service", len(w.group.InService()), 1)
	})
}

// Each sees the others healthy, since none has left yet.
func TestInstancesReclaimedTogetherDoNotEmptyTheBalancer(t *testing.T) {
	for _, size := range []int{2, 3, 5} {
		inWorld(t, func(w *world) {
			w.aws.Intercept(func(*sandbox.Call) error { time.Sleep(20 * ms); return nil })
			w.fleet(size)
			var hosts []*host
			for _, id := range w.group.InService() {
				h := w.host(id)
				h.KeepInGroup = true // the sandbox's replacements would serve at once
				hosts = append(hosts, h.start())
			}
			w.settle()
			for _, h := range hosts {
				h.interrupt("terminate")
			}
			unserved := 0
			for at := time.Duration(0); at < 64*s; at += 100 * ms {
				w.until(at)
				serving := false
				for _, h := range hosts {
					serving = serving || h.left().IsZero() && h.health() == http.StatusOK
				}
				if !serving {
					unserved++
				}
			}
			if unserved > 10 { // late requests cover a gap as short as that
				t.Errorf("none of %d targets was in service for %v", size, time.Duration(unserved)*100*ms)
			}
			w.until(spotWarning)
			for _, h := range hosts {
				w.between("leaving", h.left(), 0, 70*s)
			}
		})
	}
}

// AWS cannot add to a desired capacity, so one raise can overwrite another. Slow calls make sure that some do.
func TestInstancesReclaimedTogetherLeaveTheGroupItsSize(t *testing.T) {
	for latency, replacements := range map[time.Duration]int{20 * ms: 6, 2500 * ms: 1} {
		inWorld(t, func(w *world) {
			w.aws.Intercept(func(call *sandbox.Call) error {
				if time.Sleep(20 * ms); strings.HasSuffix(call.Action, "SetDesiredCapacity") {
					time.Sleep(latency)
				}
				return nil
			})
			w.fleet(6, func(g *fakeasg.Spec) { g.Boot = 90 * s })
			var hosts []*host
			for _, id := range w.group.InService() {
				hosts = append(hosts, w.host(id).start())
			}
			w.settle()
			w.until(100 * ms) // between two polls, so that all hear at once
			for _, h := range hosts {
				h.interrupt("terminate")
			}
			w.until(s)
			for _, h := range hosts {
				w.balancer.SetHealthy(h.target(), false) // as until it has passed its checks again
			}
			w.until(10 * s)
			if got := w.group.Desired() - 6; got < replacements {
				t.Errorf("with calls of %v, %d replacements were asked for, want %d", latency, got, replacements)
			}
			w.until(spotWarning)
			w.equal("desired capacity", w.group.Desired(), 6)
		})
	}
}

func TestTwoHundredInstancesUnderTheRealThrottles(t *testing.T) {
	for name, age := range map[string]time.Duration{"just launched": s, "a minute old": time.Minute} {
		t.Run(name, func(t *testing.T) { twoHundred(t, age) })
	}
}

func twoHundred(t *testing.T, age time.Duration) {
	inWorld(t, func(w *world) {
		w.fleet(210)
		var hosts []*host
		for _, id := range w.group.InService()[:200] {
			h := w.host(id)
			h.KeepInGroup = true // a detach would deregister through the group's own bucket
			hosts = append(hosts, h.start())
		}
		w.until(age)
		for _, h := range hosts {
			h.interrupt("terminate")
		}
		w.until(spotWarning)
		var last time.Duration
		for _, h := range hosts {
			last = max(last, h.left().Sub(w.zero))
			w.between("the first flush", h.flushed(firstFlush).at, 0, aMoment)
			w.between("leaving", h.left(), 0, h.flushed(finalFlush).at.Sub(w.zero)-w.balancer.Lag)
			w.between("the final flush", h.flushed(finalFlush).at, 0, spotWarning-h.FlushTimeout)
		}
		t.Logf("the last left after %v; %d calls were throttled", last, w.aws.Throttled())
		if last < 45*s {
			t.Error("the throttles allow no less than 45 s")
		}
	})
}

func TestAnUnlistedInstanceIsDeregisteredAllTheSame(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.KeepInGroup = true
		sandbox.Query(w.aws, "elasticloadbalancing:DescribeTargetHealth", "2015-12-01", func(*sandbox.Call, url.Values) (struct{}, error) { return struct{}{}, nil })
		h.ready().interrupt("terminate")
		w.until(spotWarning)
		w.between("leaving", h.left(), 0, aMoment)
		w.between("the final flush", h.flushed(finalFlush).at, 30*s, 96*s)
	})
}

func hang(r *http.Request) int {
	<-r.Context().Done()
	return http.StatusGatewayTimeout
}
