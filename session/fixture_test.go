package session_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/sessions"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/session"
)

type values = map[any]any

// A world is one table and the network that leads to it.
type world struct {
	*testing.T
	aws   *sandbox.AWS
	table *fakedynamodb.Table

	mu       sync.Mutex
	afterPut func() error // an error loses the reply
}

func newWorld(t *testing.T) *world {
	aws := sandbox.NewAWS()
	return &world{T: t, aws: aws, table: fakedynamodb.New(aws).CreateTable("sessions")}
}

func inVirtualTime(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(newWorld(t)) })
}

// inBothModes runs a test that must pass with and without a buffer.
func inBothModes(t *testing.T, test func(*world, session.Config)) {
	for name, config := range map[string]session.Config{"write-through": {}, "buffered": buffered} {
		t.Run(name, func(t *testing.T) { inVirtualTime(t, func(w *world) { test(w, config) }) })
	}
}

var buffered = session.Config{Buffer: &session.Buffer{}}

func (w *world) Do(r *http.Request) (*http.Response, error) {
	response, err := sandbox.InMemory{Handler: w.aws}.RoundTrip(r)
	w.mu.Lock()
	after := w.afterPut
	w.mu.Unlock()
	if err == nil && after != nil && r.Header.Get("X-Amz-Target") == "DynamoDB_20120810.PutItem" {
		if err := after(); err != nil {
			return nil, err
		}
	}
	return response, err
}

func (w *world) onPut(f func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.afterPut = f
}

var errLost = errors.New("read: connection reset by peer")

// loseReply lets the next write through, runs meanwhile, and loses the write's reply.
func (w *world) loseReply(meanwhile func()) {
	w.onPut(func() error {
		w.onPut(nil)
		meanwhile()
		return errLost
	})
}

func (w *world) outage()     { w.aws.Intercept(func(*sandbox.Call) error { return sandbox.ErrInternal }) }
func (w *world) mend()       { w.aws.Intercept(nil) }
func (w *world) writes() int { return w.aws.Calls("dynamodb:PutItem") }

// instance starts a store, as one instance of the application would.
func (w *world) instance(config session.Config) *session.Store {
	cloud := w.aws.Config()
	cloud.HTTPClient = w
	config.Table = "sessions"
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	store, err := session.NewStore(dynamodb.NewFromConfig(cloud), config)
	w.is(err, nil)
	w.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = store.Close(ctx) // only to stop the timer
	})
	return store
}

func (w *world) is(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got error %v, want %v", err, want)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// A browser keeps one cookie.
type browser struct {
	*world
	id string
}

// user returns a browser whose session holds start.
func (w *world) user(store *session.Store, start values) *browser {
	w.Helper()
	b := &browser{world: w}
	v := b.open(store)
	v.Values = start
	w.is(v.save(), nil)
	return b
}

func (b *browser) request() *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	if b.id != "" {
		r.AddCookie(&http.Cookie{Name: "sid", Value: b.id})
	}
	return r
}

// A visit is a request in progress.
type visit struct {
	*sessions.Session
	browser *browser
	request *http.Request
	cookie  *http.Cookie // set by the last save
}

func (b *browser) try(store *session.Store) (*visit, error) {
	r := b.request()
	s, err := store.Get(r, "sid")
	return &visit{Session: s, browser: b, request: r}, err
}

func (b *browser) open(store *session.Store) *visit {
	b.Helper()
	v, err := b.try(store)
	b.is(err, nil)
	return v
}

func (v *visit) set(key string, value any) *visit {
	v.Values[key] = value
	return v
}

func (v *visit) save() error {
	reply := httptest.NewRecorder()
	err := v.Save(v.request, reply)
	if v.cookie, _ = http.ParseSetCookie(reply.Header().Get("Set-Cookie")); v.cookie != nil {
		v.browser.id = v.cookie.Value
	}
	return err
}

func (v *visit) logOut() error {
	v.Options.MaxAge = -1
	return v.save()
}

func (b *browser) put(store *session.Store, key string, value any) {
	b.Helper()
	b.is(b.open(store).set(key, value).save(), nil)
}

func (b *browser) sees(store *session.Store, want values) {
	b.Helper()
	b.equal("session", b.open(store).Values, want)
}

func (b *browser) addOne(store *session.Store) error {
	return store.Update(b.request(), httptest.NewRecorder(), "sid", func(s *sessions.Session) error {
		s.Values["n"] = s.Values["n"].(int) + 1
		return nil
	})
}
