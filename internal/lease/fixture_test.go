package lease

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
)

type world struct {
	*testing.T
	aws   *sandbox.AWS
	table *fakedynamodb.Table
}

func inVirtualTime(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		aws := sandbox.NewAWS()
		test(&world{t, aws, fakedynamodb.New(aws).CreateTable("leases")})
	})
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// A network stands between a replica and the table. It may call send late, or not at all.
type network func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error)

var errCut = errors.New("read: connection reset by peer")

func cut(*http.Request, func() (*http.Response, error)) (*http.Response, error) { return nil, errCut }

func deaf(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if reply, err := send(); err == nil {
		reply.Body.Close()
	}
	return nil, errCut
}

// A replica is an Elector with a network and a clock of its own.
type replica struct {
	*Elector
	network  atomic.Pointer[network]
	ahead    atomic.Int64 // added to its clock
	endpoint http.Handler
	stop     func()
}

func (w *world) replica(group, name string) *replica {
	r := &replica{endpoint: w.aws}
	config := w.aws.Config()
	config.HTTPClient = r
	r.Elector = New(dynamodb.NewFromConfig(config), Config{"leases", group, Replica{name, "http://" + name}, slog.New(slog.DiscardHandler)})
	r.now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	return r
}

func (r *replica) connect(n network) { r.network.Store(&n) }

func (r *replica) Do(request *http.Request) (*http.Response, error) {
	// What has been sent takes effect whether or not the sender still waits.
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	sent := request.Clone(context.Background())
	sent.Body = io.NopCloser(bytes.NewReader(body))
	send := func() (*http.Response, error) { return sandbox.InMemory{Handler: r.endpoint}.RoundTrip(sent) }
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	if n := r.network.Load(); n != nil && *n != nil {
		return (*n)(request, send)
	}
	return send()
}

// run leads with lead until stop, or the end of the test.
func (r *replica) run(t *testing.T, lead func(*Term)) *replica {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Lead(ctx, lead) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

func idle(term *Term) { <-term.Context().Done() }

// start adds a replica that does nothing as leader.
func (w *world) start(name string) *replica {
	defer synctest.Wait()
	return w.replica("prod", name).run(w.T, idle)
}

// awaitLead returns the replica's term, and fails the test if it takes longer than limit.
func (w *world) awaitLead(r *replica, limit time.Duration) *Term {
	w.Helper()
	for end := time.Now().Add(limit); !r.Status().Leading; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			w.Fatalf("%s does not lead after %v", r.self.Name, limit)
		}
	}
	return r.term.Load()
}
