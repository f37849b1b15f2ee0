package agent

import (
	"net/http"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
	"github.com/spillway/spillway/internal/secret"
)

const recommendation = `{"noticeTime": "2000-01-01T00:00:00Z"}`

func TestSpotNotice(t *testing.T) {
	for action, want := range map[string]cause{"terminate": spotTerminate, "stop": spotStop, "vanish": spotTerminate} {
		t.Run(action, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.fleet(3).withDisk()
				h.WebhookURL = secret.New(local + "/webhook")
				h.ready().wantUntouched()
				h.interrupt(action)

				w.until(aMoment)
				w.between("leaving", h.left(), 0, aMoment)
				w.between("the first flush", h.flushed(firstFlush).at, 0, h.left().Sub(w.zero))
				w.equal("health", h.health(), http.StatusServiceUnavailable)
				w.equal("lifecycle", w.asg.State(h.id), fakeasg.Detached)
				w.equal("instances in service", len(w.group.InService()), 3)

				w.until(79 * s)
				w.equal("commands while requests may be in flight", h.traced(), "")
				w.until(spotWarning)
				final := h.flushed(finalFlush)
				w.between("the final flush", final.at, 79*s, spotWarning-h.FlushTimeout-h.StopTimeout)
				w.equal("message", final.message, message{Cause: want, Deadline: "2000-01-01T00:02:10Z", InstanceID: h.id, Phase: finalFlush})
				w.equal("commands", h.traced(), "stop")
				w.equal("flushes", len(h.received("/flush")), 2)
				w.equal("webhooks", len(h.received("/webhook")), 1)
				w.equal("errors", h.logged("level=ERROR"), 0)
			})
		})
	}
}

func TestANoticeWithNoTimeLeftStillFlushesAndLeaves(t *testing.T) {
	for name, body := range map[string]string{
		"past":      `{"action": "terminate", "time": "1999-12-31T20:00:00Z"}`,
		"hibernate": `{"action": "hibernate", "time": "2000-01-01T00:02:10Z"}`,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.fleet(3).ready()
				h.metadata.Set(fakeimds.InstanceAction, body)
				w.until(time.Minute)
				w.between("leaving", h.left(), 0, aMoment)
				w.between("the first flush", h.flushed(firstFlush).at, 0, aMoment)
				w.between("the final flush", h.flushed(finalFlush).at, 0, 2*s)
				w.equal("flushes", len(h.received("/flush")), 2)
			})
		})
	}
}

func TestANoticeThatIsAlreadyThereAtStart(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.interrupt("terminate")
		h.start().until(spotWarning)
		w.between("leaving", h.left(), 0, aMoment)
		w.between("the final flush", h.flushed(finalFlush).at, 90*s, 100*s)
	})
}

func TestScaleIn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.balancer.Delay = 10 * s
		h := w.fleet(3, func(g *fakeasg.Spec) { g.Hooks = []fakeasg.Hook{{Name: "drain", Timeout: 30 * s}} }).withDisk()
		h.LateRequestWindow = 2 * time.Minute // outlasts the hook, but for heartbeats
		h.ready()
		w.group.ScaleIn(h.id)
		h.metadata.Set(fakeimds.Lifecycle, "Terminated")

		w.until(119 * s)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.TerminatingWait)
		w.equal("cause", h.flushed(firstFlush).Cause, scaleIn)
		w.until(123 * s)
		w.equal("commands", h.traced(), "stop")
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.Terminated)
		w.equal("instances in service", len(w.group.InService()), 2)
	})
}

func TestAHookThatIsNotYetActiveIsCompletedLater(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3, func(g *fakeasg.Spec) { g.Hooks = []fakeasg.Hook{{Name: "drain", Timeout: time.Hour}} })
		h.DrainTimeout = time.Minute
		h.ready()
		w.group.ScaleIn(h.id)
		h.metadata.Set(fakeimds.Lifecycle, "Terminated")
		w.until(311 * s)
		w.between("the final flush", h.flushed(finalFlush).at, 30*s, time.Minute)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.Terminated)
	})
}

func TestAnotherOwnersHookIsLeftAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3, func(g *fakeasg.Spec) {
			g.Hooks = []fakeasg.Hook{{Name: "ship-logs", Timeout: time.Hour}, {Name: "web-Spillway", Timeout: 2 * time.Hour}}
		}).ready()
		w.group.ScaleIn(h.id)
		h.metadata.Set(fakeimds.Lifecycle, "Terminated")
		w.until(time.Hour)
		w.equal("lifecycle while the other hook holds", w.asg.State(h.id), fakeasg.TerminatingWait)
		w.until(time.Hour + 301*s)
		w.equal("lifecycle once it has timed out", w.asg.State(h.id), fakeasg.Terminated)
	})
}

func TestAWarmPool(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.metadata.Set(fakeimds.Lifecycle, "Warmed:Running")
		h.ready().wantUntouched()
		h.metadata.Set(fakeimds.Lifecycle, "InService")
		w.settle()
		h.metadata.Set(fakeimds.Lifecycle, "Warmed:Stopped")
		w.until(3 * s)
		w.between("leaving", h.left(), 0, 3*s)
	})
}

func TestRetirement(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).ready()
		for _, ignored := range [][2]string{{"instance-retirement", "canceled"}, {"instance-retirement", "completed"}, {"system-maintenance", "active"}} {
			h.metadata.Schedule(ignored[0], ignored[1], time.Now())
			w.settle()
			h.wantUntouched()
		}
		h.metadata.Schedule("instance-retirement", "active", w.zero.Add(20*time.Minute))
		w.until(13 * time.Minute)
		h.wantUntouched()
		w.until(20 * time.Minute)
		w.between("leaving", h.left(), 14*time.Minute, 14*time.Minute+3*s)
		w.equal("cause", h.flushed(finalFlush).Cause, retirement)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.InService)

		h.metadata.Set(fakeimds.Scheduled, "[]")
		w.settle()
		h.wantServing()
	})
}

func TestAnOperatorDrainsAndResumes(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk().ready()
		h.agent.Drain()
		w.until(20 * time.Minute)
		w.between("leaving", h.left(), 0, aMoment)
		w.between("the final flush, after the whole delay,", h.flushed(finalFlush).at, 300*s, 301*s)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.InService)

		h.agent.Resume()
		w.settle()
		h.wantServing()
		w.equal("commands", h.traced(), "stop start")

		h.interrupt("terminate")
		w.until(s)
		h.agent.Resume()
		w.until(10 * s)
		w.equal("state after a resume during a notice", w.balancer.State(h.target()), fakeelb.Draining)
	})
}

func TestRebalanceOnlyWarnsAndRunsItsHook(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk()
		h.RebalanceCommand = h.trace("rebalance")
		h.ready().metadata.Set(fakeimds.Rebalance, recommendation)
		w.settle()
		h.stop()
		h.ready().wantUntouched()
		w.equal("commands", h.traced(), "rebalance")
		w.equal("warnings", h.logged("rebalance recommended"), 1)

		for _, body := range []string{"", recommendation} {
			h.metadata.Set(fakeimds.Rebalance, body)
			w.settle()
		}
		w.equal("commands after a second recommendation", h.traced(), "rebalance rebalance")
	})
}

func TestRebalanceDrainsWhenAsked(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3)
		h.DrainOnRebalance = true
		h.ready().metadata.Set(fakeimds.Rebalance, recommendation)
		w.until(10 * time.Minute)
		w.between("leaving", h.left(), 0, 3*s)
		w.equal("cause", h.flushed(finalFlush).Cause, rebalance)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.InService)
	})
}

func TestASecondEventShortensTheDrainAndRepeatsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk()
		h.WebhookURL = secret.New(local + "/webhook")
		h.ready().agent.Drain()
		w.settle()
		deregistrations := w.aws.Calls("elasticloadbalancing:DeregisterTargets")
		h.interrupt("terminate")
		w.until(30 * s)
		h.agent.Drain()
		h.metadata.Set(fakeimds.Lifecycle, "Terminated")
		w.until(6 * time.Minute)

		w.between("the final flush", h.flushed(finalFlush).at, 79*s, 81*s)
		w.equal("cause", h.flushed(finalFlush).Cause, spotTerminate)
		w.equal("flushes", len(h.received("/flush")), 2)
		w.equal("webhooks", len(h.received("/webhook")), 1)
		w.equal("commands", h.traced(), "stop")
		w.equal("deregistrations", w.aws.Calls("elasticloadbalancing:DeregisterTargets"), deregistrations)
	})
}

func TestNoEarlyReplacement(t *testing.T) {
	for name, arrange := range map[string]func(*host){
		"the group has launched one": func(h *host) { h.group.Surge() },
		"keepInGroup":                func(h *host) { h.KeepInGroup = true },
		"a stop with no state file":  func(h *host) { h.StateFile = "" },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.fleet(3).withDisk()
				arrange(h)
				before := len(w.group.InService())
				h.ready().interrupt("stop")
				w.until(spotWarning)
				w.between("leaving", h.left(), 0, aMoment)
				w.equal("lifecycle", w.asg.State(h.id), fakeasg.InService)
				w.equal("instances in service", len(w.group.InService()), before)
			})
		})
	}
}

func TestAnECSContainerInstanceIsSetToDraining(t *testing.T) {
	inWorld(t, func(w *world) {
		const arn = "arn:aws:ecs:us-east-1:123456789012:container-instance/prod/abc"
		type request struct {
			Status             string
			ContainerInstances []string
		}
		type described struct {
			Status string `json:"status"`
			Tasks  int    `json:"runningTasksCount"`
		}
		status := make(chan string, 1)
		status <- "ACTIVE"
		read := func() string {
			now := <-status
			status <- now
			return now
		}
		tasksEnd := time.Now().Add(50 * s)
		sandbox.JSON(w.aws, "ecs:UpdateContainerInstancesState", func(_ *sandbox.Call, in request) (struct{}, error) {
			if in.ContainerInstances[0] == arn {
				<-status
				status <- in.Status
			}
			return struct{}{}, nil
		})
		sandbox.JSON(w.aws, "ecs:DescribeContainerInstances", func(*sandbox.Call, request) (map[string][]described, error) {
			return map[string][]described{"containerInstances": {{read(), max(0, int(time.Until(tasksEnd).Seconds()))}}}, nil
		})
		h := w.host("i-001")
		h.ECSAgentURL = local
		h.mux.HandleFunc("/v1/metadata", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"Cluster": "prod", "ContainerInstanceArn": "` + arn + `"}`))
		})
		h.ready()
		w.equal("status before the notice", read(), "ACTIVE")
		h.interrupt("stop")
		w.until(aMoment)
		w.equal("status", read(), "DRAINING")
		w.until(spotWarning)
		w.between("the final flush, once no task runs,", h.flushed(finalFlush).at, 39*s, 43*s)

		h.metadata.Set(fakeimds.InstanceAction, "")
		w.settle()
		w.equal("status after the return", read(), "ACTIVE")
	})
}
