package worker_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/worker"
)

// reaching returns options that reach an agent with no socket between.
func reaching(agent http.Handler, o worker.Options) worker.Options {
	o.AgentURI, o.Client = "http://127.0.0.1:1/api/task", &http.Client{Transport: sandbox.InMemory{Handler: agent}}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	return o
}

// A task is the only one of its service.
type task struct {
	*testing.T
	*fakeecs.Agent
	service *fakeecs.Service
	stop    <-chan struct{}
}

func inTask(t *testing.T, test func(task)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		k := task{T: t}
		k.service = fakeecs.New(sandbox.NewAWS()).Add(fakeecs.Spec{Cluster: "c", Name: "s", Desired: 1, Run: func(task *fakeecs.Task, stop <-chan struct{}) {
			k.Agent, k.stop = fakeecs.NewAgent(task), stop
		}})
		synctest.Wait()
		test(k)
	})
}

func newProtector(t *testing.T, o worker.Options) *worker.Protector {
	t.Helper()
	p, err := worker.New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close(context.Background()) })
	return p
}

func (k task) protector(o worker.Options) *worker.Protector {
	return newProtector(k.T, reaching(k.Agent, o))
}

func (k task) begin(p *worker.Protector) func() {
	k.Helper()
	end, err := p.Begin(k.Context())
	if err != nil {
		k.Fatal(err)
	}
	k.Cleanup(end)
	return end
}

func (k task) wantProtected(after time.Duration, want bool) {
	k.Helper()
	time.Sleep(after)
	synctest.Wait()
	if k.Protected() != want {
		k.Fatalf("protected is %v, want %v", !want, want)
	}
}

func stopped(stop <-chan struct{}) bool {
	select {
	case <-stop:
		return true
	default:
		return false
	}
}

func TestProtectionLastsUntilTheLastJobEnds(t *testing.T) {
	inTask(t, func(k task) {
		p := k.protector(worker.Options{})
		k.wantProtected(time.Minute, false)
		first, second := k.begin(p), k.begin(p)
		first()
		first()
		k.wantProtected(5*time.Minute, true)
		second()
		k.wantProtected(9*time.Second, true)
		k.wantProtected(time.Second, false)
		if k.Calls() != 2 {
			k.Errorf("%d calls, want one grant and one release", k.Calls())
		}
	})
}

func TestShortJobsShareCalls(t *testing.T) {
	inTask(t, func(k task) {
		p := k.protector(worker.Options{})
		var consumers sync.WaitGroup
		for range 4 {
			consumers.Go(func() {
				for range 2400 { // ten minutes
					end, err := p.Begin(k.Context())
					if err != nil || !k.Protected() {
						k.Error("a job began unprotected:", err)
						return
					}
					time.Sleep(50 * time.Millisecond)
					end()
					time.Sleep(200 * time.Millisecond)
				}
			})
		}
		consumers.Wait()
		if k.Calls() != 10 {
			k.Errorf("%d calls for 9,600 jobs, want one a minute", k.Calls())
		}
	})
}

func TestALongJobIsRenewedThroughAnOutage(t *testing.T) {
	inTask(t, func(k task) {
		k.begin(k.protector(worker.Options{Expiry: 10 * time.Minute}))
		for minute := range 300 {
			switch minute % 30 {
			case 10:
				k.Refuse(sandbox.ErrInternal)
			case 16:
				k.Refuse(nil)
			}
			k.wantProtected(time.Minute, true)
		}
	})
}

func TestADayLongJobOutlastsAScaleIn(t *testing.T) {
	inTask(t, func(k task) {
		end := k.begin(k.protector(worker.Options{}))
		k.service.SetDesired(0) // every renewal is refused from here on
		k.wantProtected(24*time.Hour, true)
		end()
		if k.wantProtected(0, false); !stopped(k.stop) {
			k.Error("the task did not leave")
		}
	})
}

func TestOnlyAConfirmationIsAGrant(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		temporary  bool
	}{
		{200, `{"failure":{"Arn":"a","Detail":null,"Reason":"DEPLOYMENT_BLOCKED"}}`, "wants to stop", true},
		{200, `{"failure":{"Arn":"a","Detail":null,"Reason":"MISSING"}}`, "MISSING", true},
		{200, `{"failure":{"Arn":"a","Detail":null,"Reason":"TASK_NOT_VALID"}}`, "of a service", false},
		{400, `{"requestID":"r","error":{"Code":"AccessDeniedException","Message":"no"}}`, "allow ecs:UpdateTaskProtection", false},
		{400, `{"error":{"Code":"ThrottlingException","Message":"Rate exceeded"}}`, "Rate exceeded", true},
		{504, `{"error":{"Code":"RequestCanceled","Message":"late"}}`, "late", true},
		{429, `slow down`, "429", true},
		{404, `404 page not found`, "404", false},
		{200, `{"protection":{"ProtectionEnabled":false}}`, "does not confirm", true},
		{200, `{}`, "does not confirm", true},
		{200, `<html>`, "invalid character", true},
		{200, ``, "EOF", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			p := newProtector(t, reaching(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}), worker.Options{Log: slog.New(slog.NewTextHandler(&log, nil))}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := p.Begin(ctx)
			refusal, ok := errors.AsType[*worker.Error](err)
			if !ok || !strings.Contains(err.Error(), c.want) || refusal.Temporary != c.temporary || errors.Is(err, context.DeadlineExceeded) != c.temporary {
				t.Errorf("%d %s gave %v", c.status, c.body, err)
			}
			if _ = p.Close(t.Context()); !strings.Contains(log.String(), c.want) {
				t.Errorf("%d %s logged %q", c.status, c.body, &log)
			}
		})
	}
}

func TestBeginWaitsOutAFaultWithFewCalls(t *testing.T) {
	// An internal error may hide a grant, so releases are tried as well.
	for fault, most := range map[*sandbox.Error]int{sandbox.ErrThrottled: 7, sandbox.ErrInternal: 28} {
		inTask(t, func(k task) {
			k.Refuse(fault)
			time.AfterFunc(time.Minute, func() { k.Refuse(nil) })
			k.begin(k.protector(worker.Options{}))
			if k.wantProtected(0, true); k.Calls() > most {
				k.Errorf("%d calls in a minute of %v", k.Calls(), fault)
			}
		})
	}
}

func TestAGrantWhoseReplyWasLostIsReleased(t *testing.T) {
	inTask(t, func(k task) {
		var answered atomic.Bool
		p := newProtector(k.T, reaching(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if k.ServeHTTP(w, r); !answered.Swap(true) {
				<-r.Context().Done()
			}
		}), worker.Options{}))
		if _, err := p.TryBegin(k.Context()); err == nil {
			k.Fatal("no answer was taken as a grant")
		}
		k.wantProtected(time.Second, false)
	})
}

func TestAFailedReleaseIsTriedAgain(t *testing.T) {
	inTask(t, func(k task) {
		end := k.begin(k.protector(worker.Options{}))
		k.Refuse(sandbox.ErrInternal)
		end()
		k.wantProtected(time.Minute, true)
		k.Refuse(nil)
		k.wantProtected(5*time.Second, false)
	})
}

// keepBusy runs overlapping ten-minute jobs until the task is stopped, or for a time.
func (k task) keepBusy(p *worker.Protector, limit time.Duration) (wait func()) {
	ctx, cancel := context.WithTimeout(k.Context(), limit)
	var consumers sync.WaitGroup
	for i := range 3 {
		consumers.Go(func() {
			for time.Sleep(time.Duration(i) * 3 * time.Minute); ; {
				end, err := p.Begin(ctx)
				if err != nil {
					return
				}
				if time.Sleep(10 * time.Minute); stopped(k.stop) || !k.Protected() {
					k.Error("a job was not protected to its end")
				}
				end()
			}
		})
	}
	return func() {
		consumers.Wait()
		cancel()
	}
}

func TestATaskThatIsAlwaysBusyLeavesOnAScaleIn(t *testing.T) {
	inTask(t, func(k task) {
		p := k.protector(worker.Options{})
		defer k.keepBusy(p, time.Hour)()
		time.Sleep(25 * time.Minute)
		k.service.SetDesired(0)
		time.Sleep(2 * time.Minute)
		if _, err := p.TryBegin(k.Context()); !errors.Is(err, worker.ErrLeaving) {
			k.Errorf("a new job got %v", err)
		}
		if time.Sleep(7 * time.Minute); !stopped(k.stop) {
			k.Error("the task outlasted its jobs")
		}
	})
}

// ECS does not promise a refusal to every task that a deployment is waiting for.
func TestATaskThatIsNeverRefusedStillRests(t *testing.T) {
	inTask(t, func(k task) {
		defer k.keepBusy(k.protector(worker.Options{}), 2*time.Hour)()
		var rested time.Duration
		for range 71 * 60 {
			if time.Sleep(time.Second); !k.Protected() {
				rested += time.Second
			}
		}
		if rested < 29*time.Second || rested > 32*time.Second || !k.Protected() {
			k.Errorf("it rested for %v in a turn and a job, want 30s and then more work", rested)
		}
	})
}

func TestATaskThatIsWantedAgainGoesBackToWork(t *testing.T) {
	inTask(t, func(k task) {
		p := k.protector(worker.Options{})
		k.begin(p)
		k.service.SetDesired(0)
		time.Sleep(2 * time.Minute)
		start := time.Now()
		time.AfterFunc(time.Minute, func() { k.service.SetDesired(1) })
		if k.begin(p); time.Since(start) < time.Minute || time.Since(start) > 80*time.Second {
			k.Errorf("the job began after %v", time.Since(start))
		}
	})
}

func TestCloseWaitsForJobs(t *testing.T) {
	inTask(t, func(k task) {
		p, start := k.protector(worker.Options{}), time.Now()
		time.AfterFunc(time.Minute, k.begin(p))
		if err := p.Close(k.Context()); err != nil || time.Since(start) != time.Minute || k.Protected() {
			k.Errorf("Close gave %v after %v", err, time.Since(start))
		}
		if _, err := p.Begin(k.Context()); !errors.Is(err, worker.ErrClosed) {
			k.Errorf("Begin gave %v", err)
		}
	})
}

func TestProcessesCountTheirJobsTogether(t *testing.T) {
	inTask(t, func(k task) {
		o := worker.Options{Dir: k.TempDir()}
		one, two := k.protector(o), k.protector(o)
		endOne, endTwo := k.begin(one), k.begin(two)
		if k.Calls() != 1 {
			k.Errorf("%d calls", k.Calls())
		}
		endOne()
		if err := one.Close(k.Context()); err != nil {
			k.Fatal(err)
		}
		k.wantProtected(time.Minute, true)
		endTwo()
		k.wantProtected(time.Minute, false)

		notes, _ := filepath.Glob(filepath.Join(o.Dir, "*.json"))
		if err := os.WriteFile(notes[0], []byte(`{"Held":tr`), 0o600); err != nil {
			k.Fatal(err)
		}
		k.begin(two)
		k.wantProtected(0, true)
	})
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	t.Setenv("ECS_AGENT_URI", "")
	for want, o := range map[string]worker.Options{
		"not an ECS task": {},
		"1m to 48h":       {Optional: true, Expiry: 49 * time.Hour},
		"not an HTTP URL": {AgentURI: "127.0.0.1:1"},
		"no such file":    {AgentURI: "http://127.0.0.1:1", Dir: filepath.Join(t.TempDir(), "absent")},
	} {
		if _, err := worker.New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
