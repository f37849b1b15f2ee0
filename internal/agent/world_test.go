package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
)

const (
	s       = time.Second
	ms      = time.Millisecond
	local   = "http://127.0.0.1:1" // never dialled: every request is served in memory
	aMoment = 600 * ms
)

// A world is an AWS account in virtual time.
type world struct {
	t        *testing.T
	aws      *sandbox.AWS
	elb      *fakeelb.Service
	asg      *fakeasg.Service
	balancer *fakeelb.Balancer // an ALB's target group, with AWS's defaults
	group    *fakeasg.Group
	zero     time.Time // of the last event that the test caused
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, aws: sandbox.NewAWS(), zero: time.Now()}
		w.elb, w.asg = fakeelb.New(w.aws), fakeasg.New(w.aws)
		w.balancer = w.elb.Add(fakeelb.Spec{Name: "web", VPC: fakeimds.VPC, Delay: 300 * s, Lag: 15 * s})
		test(w)
	})
}

// fleet makes the world's group, and returns its first instance with the agent not yet started.
func (w *world) fleet(size int, changes ...func(*fakeasg.Spec)) *host {
	spec := fakeasg.Spec{Name: "web", Min: 1, Max: 2 * size, Desired: size, Balancers: []*fakeelb.Balancer{w.balancer}}
	for _, change := range changes {
		change(&spec)
	}
	w.group = w.asg.Add(spec)
	return w.host(w.group.InService()[0])
}

// until lets time run to d after the last event.
func (w *world) until(d time.Duration) {
	time.Sleep(time.Until(w.zero.Add(d)))
	synctest.Wait()
}

// settle gives agents time to look around, and starts the clock.
func (w *world) settle() {
	time.Sleep(10 * s)
	w.zero = time.Now()
}

// fail answers the actions that begin with any of the prefixes with err.
func (w *world) fail(err error, prefixes ...string) {
	w.aws.Intercept(func(call *sandbox.Call) error {
		if slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(call.Action, p) }) {
			return err
		}
		return nil
	})
}

func (w *world) between(what string, at time.Time, from, to time.Duration) {
	w.t.Helper()
	if at.IsZero() {
		w.t.Errorf("%s never happened", what)
	} else if got := at.Sub(w.zero); got < from || got > to {
		w.t.Errorf("%s at %v, want %v to %v", what, got, from, to)
	}
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A host is an instance: its metadata, its application and its agent.
type host struct {
	*world
	Settings
	id, bootID, dir string
	metadata        *fakeimds.Service
	mux             *http.ServeMux
	agent           *Agent
	stop            func()
	noRegion        bool // in the SDK's settings

	mu      sync.Mutex
	log     bytes.Buffer
	posts   map[string][]delivery // by path
	respond func(*http.Request) int
}

type delivery struct {
	message
	at time.Time
}

func (w *world) host(id string, addresses ...string) *host {
	h := &host{world: w, Settings: DefaultSettings(), id: id, bootID: "first", metadata: fakeimds.New(id, addresses...), mux: http.NewServeMux(), posts: map[string][]delivery{}}
	h.FlushURL = local + "/flush"
	h.mux.Handle("/latest/", h.metadata)
	h.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		d := delivery{at: time.Now()}
		_ = json.NewDecoder(r.Body).Decode(&d.message) // a health check has no body
		h.mu.Lock()
		h.posts[r.URL.Path] = append(h.posts[r.URL.Path], d)
		respond := h.respond
		h.mu.Unlock()
		if respond != nil {
			w.WriteHeader(respond(r))
		}
	})
	return h
}

// withDisk adds a state file, and stop and start commands that leave a trace.
func (h *host) withDisk() *host {
	h.dir = h.t.TempDir()
	h.StateFile = filepath.Join(h.dir, "state.json")
	h.StopCommand, h.StartCommand = h.trace("stop"), h.trace("start")
	return h
}

func (h *host) trace(word string) string { return "printf '" + word + " ' >>'" + h.dir + "/trace'" }

func (h *host) traced() string {
	data, _ := os.ReadFile(h.dir + "/trace") // absent until a command runs
	return strings.TrimSpace(string(data))
}

func (h *host) start() *host {
	h.agent = New(Options{
		Settings: h.Settings, AWS: h.aws.Config(), MetadataEndpoint: local, BootID: h.bootID,
		Transport: sandbox.InMemory{Handler: h.mux}, Log: slog.New(slog.NewTextHandler(h, nil)),
	})
	if h.noRegion {
		h.agent.AWS.Region = ""
	}
	ctx, cancel := context.WithCancel(h.t.Context())
	var running sync.WaitGroup
	a := h.agent
	running.Go(func() { a.Run(ctx) })
	h.stop = func() { cancel(); running.Wait() }
	h.t.Cleanup(func() {
		running.Wait()
		if h.t.Failed() && h.agent == a && strings.HasSuffix(h.id, "001") {
			h.t.Log(&h.log)
		}
	})
	return h
}

func (h *host) ready() *host {
	h.start().settle()
	return h
}

func (h *host) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(line)
}

func (h *host) logged(text string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Count(h.log.String(), text)
}

func (h *host) answer(respond func(*http.Request) int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.respond = respond
}

func (h *host) received(path string) []delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.posts[path])
}

// flushed is the last flush of a phase.
func (h *host) flushed(p phase) (last delivery) {
	for _, d := range h.received("/flush") {
		if d.Phase == p {
			last = d
		}
	}
	return last
}

func (h *host) interrupt(action string) {
	h.zero = time.Now()
	h.metadata.Interrupt(action, h.zero.Add(spotWarning))
}

func (h *host) target() fakeelb.Target { return fakeelb.Target{ID: h.id} }
func (h *host) left() time.Time        { return h.balancer.Left(h.target()) }

func (h *host) health() int {
	h.t.Helper()
	request, _ := http.NewRequestWithContext(h.t.Context(), http.MethodGet, local+"/healthz", nil)
	reply, err := sandbox.InMemory{Handler: h.agent}.RoundTrip(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func (h *host) wantServing() {
	h.t.Helper()
	h.equal("state of the target", h.balancer.State(h.target()), fakeelb.Healthy)
	h.equal("health", h.health(), http.StatusOK)
}

func (h *host) wantUntouched() {
	h.t.Helper()
	h.wantServing()
	h.equal("flushes", len(h.received("/flush")), 0)
}
