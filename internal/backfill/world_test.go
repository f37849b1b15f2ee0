package backfill_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/wire"
)

// A world is the sandbox, in which a configuration file is run as `spillway run` does it.
type world struct {
	*testing.T
	file   string
	aws    *sandbox.AWS
	broker *fakesemp.Broker
	dryRun bool
}

func inWorld(t *testing.T, file string, plot func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, file: file, aws: sandbox.NewAWS(), broker: fakesemp.New("shop")}
		fakedynamodb.New(w.aws).CreateTable("state")
		plot(w)
	})
}

// A replica is one process.
type replica struct {
	*daemon.Daemon
	t      *testing.T
	stop   func()
	hangUp chan os.Signal
	cutOff atomic.Bool // from AWS

	mu  sync.Mutex
	log bytes.Buffer
}

func (w *world) start() *replica {
	// Out of step with the sandbox, so that no reading falls between two instances that boot at one instant.
	time.Sleep(time.Second / 7)
	defer time.Sleep(time.Second / 7)
	r := &replica{t: w.T, hangUp: make(chan os.Signal)}
	sdk := w.aws.Config()
	sdk.HTTPClient = link{&r.cutOff, sdk.HTTPClient}
	var err error
	if r.Daemon, err = daemon.New(w.Context(), daemon.Options{
		File:    daemon.File{Name: "file", Read: func(context.Context) ([]byte, error) { return []byte(w.file), nil }},
		Builder: &wire.Builder{Accounts: cloud.NewAccounts(sdk), Log: slog.New(slog.NewTextHandler(r, nil)), Transport: sandbox.InMemory{Handler: w.broker}},
		DryRun:  w.dryRun, Reload: r.hangUp,
	}); err != nil {
		w.Fatal(err)
	}
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(r.stop)
	return r
}

type link struct {
	cut  *atomic.Bool
	next interface {
		Do(*http.Request) (*http.Response, error)
	}
}

func (l link) Do(r *http.Request) (*http.Response, error) {
	if l.cut.Load() {
		return nil, syscall.ENETUNREACH
	}
	return l.next.Do(r)
}

func (r *replica) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

// logged counts the times that the log has the text.
func (r *replica) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

func (r *replica) reload() { r.hangUp <- syscall.SIGHUP }

func (r *replica) tier() controller.TierStatus { return r.Snapshot().Tiers[0] }

// expectProblem wants the cause both in the status and in the log, and a log that does not go on about it.
func (r *replica) expectProblem(kind controller.ProblemKind, cause string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.tier().Problems, func(p controller.Problem) bool { return p.Kind == kind && strings.Contains(p.Message, cause) }) {
		r.t.Errorf("no problem %s because of %q in %+v", kind, cause, r.tier())
	}
	if r.logged(cause) == 0 || r.logged("\n") > 15 {
		r.t.Errorf("want a short log that has %q, got:\n%s", cause, &r.log)
	}
}

// expect waits for d, and wants a count to go through just these values.
func (w *world) expect(d time.Duration, count func() int, want ...int) {
	w.Helper()
	var got []int
	for last, end := count(), time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(time.Second)
		synctest.Wait()
		if now := count(); now != last {
			got, last = append(got, now), now
		}
	}
	if !slices.Equal(got, want) {
		w.Fatalf("went through %v, want %v", got, want)
	}
}
