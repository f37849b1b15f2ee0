package agent

import (
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
	"github.com/spillway/spillway/internal/secret"
)

func TestARestartedAgentFinishesTheDrain(t *testing.T) {
	for _, at := range []time.Duration{260 * ms, 10 * s, 79 * s, 100 * s} {
		t.Run(at.String(), func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.fleet(3).withDisk()
				h.WebhookURL = secret.New(local + "/webhook")
				h.ready().answer(func(r *http.Request) int {
					if r.URL.Path == "/flush" {
						time.Sleep(300 * ms)
					}
					return http.StatusOK
				})
				h.interrupt("terminate")
				w.until(at)
				h.stop()
				h.start().until(spotWarning)
				w.between("leaving", h.left(), 0, 2*s)
				w.between("the final flush", h.flushed(finalFlush).at, 79*s, 81*s)
				w.equal("commands", h.traced(), "stop")
				w.equal("webhooks", len(h.received("/webhook")), 1)
				w.equal("health", h.health(), http.StatusServiceUnavailable)
				w.equal("instances in service", len(w.group.InService()), 3)
			})
		})
	}
}

func TestARestartNeedsNoStateFileWhileTheNoticeStands(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).ready()
		h.interrupt("terminate")
		w.until(5 * s)
		h.stop()
		h.start().until(spotWarning)
		w.between("the final flush", h.flushed(finalFlush).at, 90*s, 100*s)
		w.equal("instances in service", len(w.group.InService()), 3)
	})
}

func TestARestartKeepsAnOperatorsDrain(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk().ready()
		h.agent.Drain()
		w.until(100 * s)
		h.stop()
		h.start().until(10 * time.Minute)
		w.between("the final flush", h.flushed(finalFlush).at, 300*s, 301*s)
		w.equal("state", w.balancer.State(h.target()), fakeelb.Unused)
	})
}

func TestAStoppedInstanceReturnsToService(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk().ready()
		h.interrupt("stop")
		w.until(spotWarning)
		h.stop()
		w.until(time.Hour)
		h.metadata.Set(fakeimds.InstanceAction, "")
		h.bootID = "second"
		h.ready().wantServing()
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.InService)
		w.equal("commands, when a boot has started the application", h.traced(), "stop")

		h.interrupt("terminate")
		w.until(s)
		w.between("leaving a second time", h.left(), 0, aMoment)
	})
}

func TestAHibernatedInstanceReturnsToService(t *testing.T) {
	for restarts, want := range map[bool]string{true: "stop start", false: ""} {
		inWorld(t, func(w *world) {
			h := w.host("i-001").withDisk()
			h.TargetGroupARNs = []string{w.balancer.ARN()}
			if !restarts {
				h.StartCommand = ""
			}
			w.balancer.Register(h.target())
			h.ready().interrupt("hibernate")
			w.until(5 * s)
			w.between("leaving", h.left(), 0, aMoment)
			h.metadata.Set(fakeimds.InstanceAction, "")
			h.metadata.RevokeTokens()
			w.settle()
			h.wantServing()
			w.equal("commands", h.traced(), want)
		})
	}
}

func TestASurvivorRejoinsItsGroup(t *testing.T) {
	for name, arrange := range map[string]func(*host){
		"the notice stays":        func(*host) {},
		"the notice is withdrawn": func(h *host) { time.AfterFunc(time.Minute, func() { h.metadata.Set(fakeimds.InstanceAction, "") }) },
		"a recommendation stays":  func(h *host) { h.metadata.Set(fakeimds.Rebalance, recommendation) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.fleet(3)
				h.DrainOnRebalance = true
				arrange(h)
				h.ready().interrupt("terminate")
				w.until(170 * s)
				w.equal("lifecycle", w.asg.State(h.id), fakeasg.Detached)
				w.until(15 * time.Minute)
				w.equal("lifecycle", w.asg.State(h.id), fakeasg.InService)
				h.wantServing()
				w.equal("flushes", len(h.received("/flush")), 2)
			})
		})
	}
}

func TestASurvivorThatItsGroupRefusesIsTerminated(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3, func(g *fakeasg.Spec) { g.Max = 3 }).ready()
		h.interrupt("terminate")
		w.until(8 * time.Minute)
		w.equal("lifecycle", w.asg.State(h.id), fakeasg.Terminated)
		w.equal("instances in service", len(w.group.InService()), 3)
	})
}

func TestAStateFileThatIsNotOursIsIgnored(t *testing.T) {
	const drain = `"bootId": "first", "events": [{"cause": "operator"}]}`
	for name, content := range map[string]string{
		"from the machine image": `{"version": 1, "instanceId": "i-999", ` + drain,
		"of a later version":     `{"version": 2, "instanceId": "i-001", ` + drain,
		"damaged":                `{"version": 1, "instanceId": "i-001", ` + drain[:len(drain)-1],
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.host("i-001").withDisk()
				w.balancer.Register(h.target())
				if err := os.WriteFile(h.StateFile, []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
				h.ready().wantUntouched()
			})
		})
	}
}

func TestAStateFileThatCannotBeWrittenStopsNoDrain(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).withDisk()
		h.StateFile = h.dir + "/missing/state.json"
		h.ready()
		w.equal("warnings at start", h.logged("cannot write the state file"), 1)
		h.interrupt("terminate")
		w.until(spotWarning)
		w.between("leaving", h.left(), 0, aMoment)
		w.equal("commands", h.traced(), "stop")
	})
}

func TestAnotherFileNamedAsTheStateFileIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		const settings = "flushCommand: sync\n"
		h := w.fleet(3).withDisk()
		if err := os.WriteFile(h.StateFile, []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		h.ready().interrupt("terminate")
		w.until(spotWarning)
		kept, _ := os.ReadFile(h.StateFile) // a failure shows below
		w.equal("the file", string(kept), settings)
		w.equal("warnings", h.logged("running without a state file"), 1)
		w.equal("commands", h.traced(), "stop")
	})
	if _, err := readState(t.TempDir()); !errors.Is(err, errForeign) {
		t.Errorf("a directory gave %v", err)
	}
}
