package main

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
)

const (
	notice    = 2 * time.Minute
	roundTrip = 30 * time.Millisecond // of a call to AWS
)

// An account has one group behind one target group, with AWS's defaults and throttles.
// It speaks TLS, since the handshakes and the system's root certificates cost time and memory.
type account struct {
	bench
	aws      *sandbox.AWS
	server   *httptest.Server
	balancer *fakeelb.Balancer
	ids      []string
	hosts    []*host
}

func (b bench) account(size int) *account {
	a := &account{bench: b, aws: sandbox.NewAWS()}
	a.aws.Intercept(func(*sandbox.Call) error { time.Sleep(roundTrip); return nil })
	a.balancer = fakeelb.New(a.aws).Add(fakeelb.Spec{Name: "web", VPC: fakeimds.VPC, Delay: 300 * time.Second})
	a.ids = fakeasg.New(a.aws).Add(fakeasg.Spec{Name: "web", Max: 2 * size, Desired: size, Balancers: []*fakeelb.Balancer{a.balancer}}).InService()
	a.server = httptest.NewUnstartedServer(a.aws)
	a.server.Config.ErrorLog = log.New(io.Discard, "", 0) // a killed agent breaks its handshake off
	a.server.StartTLS()
	return a
}

func (a *account) close() {
	for _, h := range a.hosts {
		kill(h.agent)
		h.server.Close()
	}
	a.server.Close()
}

// A host is an instance: its metadata, an application that takes flushTime to flush, and the agent.
type host struct {
	target    fakeelb.Target
	metadata  *fakeimds.Service
	server    *sandbox.Server
	agent     *harness.Process
	flushTime time.Duration

	mu      sync.Mutex
	flushes map[string]time.Time // when each phase ended
}

// boot starts the agent of the group's next instance, with a state file as under the shipped unit.
func (a *account) boot(flushTime time.Duration, flags ...string) (*host, error) {
	id := a.ids[len(a.hosts)]
	h := &host{target: fakeelb.Target{ID: id}, metadata: fakeimds.New(id), flushTime: flushTime, flushes: map[string]time.Time{}}
	dir, err := os.MkdirTemp(a.dir, id)
	if err != nil {
		return nil, err
	}
	root := filepath.Join(dir, "root.pem")
	if err := os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.server.Certificate().Raw}), 0o600); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/latest/", h.metadata)
	mux.HandleFunc("/flush", h.flush)
	if h.server, err = sandbox.Serve(mux); err != nil {
		return nil, err
	}
	cmd := harness.Agent(a.binary, a.server.URL, h.server.URL, append(flags, "--flush-url="+h.server.URL+"/flush", "--state-file="+dir+"/state.json")...)
	cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+root) // the system's directory of roots is read as well
	if h.agent, err = harness.Start(cmd); err != nil {
		h.server.Close()
		return nil, err
	}
	a.hosts = append(a.hosts, h)
	return h, awaitLog(h.agent, "watching for notices")
}

func (h *host) flush(_ http.ResponseWriter, r *http.Request) {
	var about struct{ Phase string }
	_ = json.NewDecoder(r.Body).Decode(&about) // an unreadable one counts as no flush
	time.Sleep(h.flushTime)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.flushes[about.Phase] = time.Now()
}

func (h *host) flushed(phase string) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.flushes[phase]
}
