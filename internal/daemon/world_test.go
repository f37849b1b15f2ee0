package daemon_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/wire"
)

// A world is the whole scaler, SEMP client and AWS SDK included, against the sandbox in virtual time.
type world struct {
	*testing.T
	*daemon.Daemon
	aws           *sandbox.AWS
	ecs           *fakeecs.ECS
	first, second *fakesemp.Broker
	options       daemon.Options
	head          string // the file down to ecsServiceConfig
	entries       []string
	hangUp        chan os.Signal
	stop          func()
	log           lockedBuffer
}

const (
	poll  = 10 * time.Second
	login = "username: " + fakesemp.Username + ", password: " + fakesemp.Password

	oneBroker = `brokerConfig:
  msgVpnName: prod
  activeMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:2", ` + login + "}\n"
	twoBrokers = oneBroker + `  standbyMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:3", ` + login + "}\n"

	tenEach = "minReplicaCount: 1, maxReplicaCount: 200, messageCountTarget: 10"
)

func play(t *testing.T, story func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, aws: sandbox.NewAWS(), first: fakesemp.New("prod"), second: fakesemp.New("prod"), head: oneBroker, hangUp: make(chan os.Signal), stop: func() {}}
		w.ecs = fakeecs.New(w.aws)
		defer func() {
			w.stop()
			w.ecs.Close()
			if strings.Contains(w.log.String(), fakesemp.Password) {
				t.Error("the log shows the password")
			}
			if log := w.log.String(); t.Failed() {
				t.Log(log[max(0, len(log)-6000):])
			}
			time.Sleep(time.Minute) // requests to a hung server end at their deadline
		}()
		story(w)
	})
}

// add creates a service and its empty queue, which share a name.
func (w *world) add(name string, desired int, behavior string) *fakeecs.Service {
	w.first.Set(name, fakesemp.Queue{})
	w.entry(name, "queueName: "+name, behavior)
	return w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name, Desired: desired, StartDelay: 30 * time.Second})
}

func (w *world) entry(name, keys, behavior string) {
	w.entries = append(w.entries, fmt.Sprintf("- {ecsCluster: prod, ecsService: %s, %s, scalerBehaviorConfig: {%s}}\n", name, keys, behavior))
}

func (w *world) file() []byte {
	return []byte(w.head + "ecsServiceConfig:\n" + strings.Join(w.entries, ""))
}

// start runs the scaler for its first second.
func (w *world) start() {
	w.Helper()
	brokers := http.NewServeMux()
	brokers.HandleFunc("/", func(out http.ResponseWriter, r *http.Request) {
		map[string]*fakesemp.Broker{"2": w.first, "3": w.second}[r.URL.Port()].ServeHTTP(out, r)
	})
	o := w.options
	if o.File.Read == nil {
		file := w.file()
		o.File = daemon.File{Name: "spillway.yaml", Read: func(context.Context) ([]byte, error) { return file, nil }}
	}
	o.Reload = w.hangUp
	o.Builder = &wire.Builder{
		Accounts: cloud.NewAccounts(w.aws.Config()), Log: slog.New(slog.NewTextHandler(&w.log, nil)), Transport: sandbox.InMemory{Handler: brokers},
	}
	var err error
	if w.Daemon, err = daemon.New(w.Context(), o); err != nil {
		w.Fatal(err)
	}
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { w.Daemon.Run(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	w.wait(time.Second)
}

func (w *world) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) backlog(queue string, messages int) {
	w.first.Update(queue, func(q *fakesemp.Queue) { q.Spooled, q.Messages = q.Spooled+max(0, messages-q.Messages), messages })
}

// wantWrites checks every count that the scaler has set so far.
func (w *world) wantWrites(s *fakeecs.Service, want ...int) {
	w.Helper()
	var got []int
	for _, u := range s.Updates() {
		got = append(got, u.Desired)
	}
	if !slices.Equal(got, want) {
		w.Fatalf("the counts set were %v, want %v", got, want)
	}
}

func (w *world) status(name string) controller.ServiceStatus {
	w.Helper()
	s, ok := w.Service("prod/" + name)
	if !ok {
		w.Fatalf("no service %s", name)
	}
	return s
}

func (w *world) wantReason(name, part string) {
	w.Helper()
	if reason := w.status(name).Decision.Reason; !strings.Contains(reason, part) {
		w.Errorf("the reason is %q, want %q in it", reason, part)
	}
}

func (w *world) wantProblem(problems []controller.Problem, kind controller.ProblemKind, part string) {
	w.Helper()
	if !slices.ContainsFunc(problems, func(p controller.Problem) bool { return p.Kind == kind && strings.Contains(p.Message, part) }) {
		w.Errorf("the problems are %+v, want %s with %q", problems, kind, part)
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
	mute bool
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.mute {
		return len(p), nil
	}
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
