package session_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/session"
)

func TestTheTimerFlushesManySavesAsOneWrite(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a, b := w.instance(buffered), w.instance(plain)
		user := w.user(a, values{"n": 0})
		for range 20 {
			w.is(user.addOne(a), nil)
		}
		user.sees(a, values{"n": 20})
		user.sees(b, values{"n": 0})
		time.Sleep(time.Minute)
		user.sees(b, values{"n": 20})
		w.equal("writes", w.writes(), 2)
	})
}

func TestALateFlushNeverOverwritesOrRevives(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		var log bytes.Buffer
		a := w.instance(session.Config{Buffer: &session.Buffer{}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		b := w.instance(plain)
		var users [5]*browser
		for i := range users {
			users[i] = w.user(a, values{"cart": "old"})
			users[i].put(a, "cart", "buffered")
		}
		users[0].put(b, "cart", "newer")
		users[1].put(b, "theme", "dark")
		gone, back := *users[2], *users[3]
		w.is(users[2].open(b).logOut(), nil)
		w.is(users[3].open(b).logOut(), nil)
		users[4].put(b, "theme", "dark")

		back.sees(a, values{})
		users[4].sees(a, values{"cart": "buffered", "theme": "dark"})
		w.is(a.Flush(w.Context()), nil)
		users[0].sees(a, values{"cart": "newer"})
		users[1].sees(b, values{"cart": "buffered", "theme": "dark"})
		gone.sees(a, values{})
		w.equal("unsaved", a.Unsaved(), 0)
		w.equal("warnings", strings.Count(log.String(), "dropped"), 1)
	})
}

func TestARequestThatStraddlesAFlushIsToldOfItsConflict(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store := w.instance(buffered)
		user := w.user(store, values{"n": 0})
		slow := user.open(store)
		user.put(store, "n", 1)
		w.is(store.Flush(w.Context()), nil)
		w.is(slow.set("n", 2).save(), session.ErrConflict)
	})
}

func TestAFlushWithNoAnswerLosesNoLaterWrite(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store := w.instance(buffered)
		user := w.user(store, values{"n": 0})
		user.put(store, "n", 1)
		v := user.open(store)
		w.onPut(func() error { return errLost })
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		if store.Flush(ctx) == nil {
			t.Fatal("a flush that heard nothing reported success")
		}
		w.onPut(nil)
		w.is(v.set("n", 2).save(), nil)
		w.is(store.Flush(w.Context()), nil)
		user.sees(w.instance(plain), values{"n": 2})
	})
}

func TestTheBufferIsBoundedInWriteUnits(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a, b := w.instance(session.Config{Buffer: &session.Buffer{MaxUnsaved: 10}}), w.instance(plain)
		big := strings.Repeat("x", 2500) // three units
		for round := range 2 {
			for i := range 6 {
				user := w.user(a, values{"v": ""})
				user.put(a, "v", big)
				w.equal("written through", user.open(b).Values["v"] == big, i >= 3)
			}
			before := w.table.Usage().WriteUnits
			w.is(a.Flush(w.Context()), nil)
			if used := w.table.Usage().WriteUnits - before; used != 9 {
				t.Errorf("flush %d took %d units", round, used)
			}
		}
	})
}

func TestDrainWritesThroughUntilTheInstanceHasOutlivedItsDeadline(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a, b := w.instance(buffered), w.instance(plain)
		user := w.user(a, values{"n": 0})
		user.put(a, "n", 1)
		w.is(a.Drain(w.Context(), time.Now().Add(time.Hour)), nil)
		user.sees(b, values{"n": 1})
		w.is(a.Drain(w.Context(), time.Now().Add(-time.Hour)), nil)
		time.Sleep(74 * time.Minute)
		user.put(a, "n", 2)
		user.sees(b, values{"n": 2})
		time.Sleep(time.Minute + time.Second)
		user.put(a, "n", 3)
		w.equal("unsaved", a.Unsaved(), 1)
		w.is(a.Close(w.Context()), nil)
		user.sees(b, values{"n": 3})
		user.put(a, "n", 4)
		user.sees(b, values{"n": 4})
	})
}

func TestFlushOutlastsAnOutageAndThrottling(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a, b := w.instance(session.Config{Buffer: &session.Buffer{Interval: time.Hour}}), w.instance(plain)
		var users []*browser
		for i := range 200 {
			users = append(users, w.user(a, values{"n": -1}))
			users[i].put(a, "n", i)
		}
		w.outage()
		time.AfterFunc(5*time.Second, w.mend)
		w.table.Limit(fakedynamodb.Limits{WriteUnits: 20, Latency: 5 * time.Millisecond})
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		w.is(a.Flush(ctx), nil)
		w.equal("throttled", w.table.Usage().Throttled > 0, true)
		for i, user := range users {
			user.sees(b, values{"n": i})
		}
	})
}

func TestFlushListener(t *testing.T) {
	w := newWorld(t)
	store := w.instance(session.Config{Buffer: &session.Buffer{Interval: time.Hour}, Timeout: time.Minute})
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "localhost:0", "8081"} {
		if _, err := store.ListenForFlush(address); err == nil {
			t.Errorf("listens on %q", address)
		}
	}
	url, err := store.ListenForFlush("127.0.0.1:0")
	w.is(err, nil)
	call := func(alter func(*http.Request)) int {
		body := `{"cause":"spot-terminate","deadline":"2027-01-02T20:00:00Z","instanceId":"i-1","phase":"first"}`
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		alter(r)
		reply, err := http.DefaultClient.Do(r)
		w.is(err, nil)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	user := w.user(store, values{"n": 0})
	user.put(store, "n", 1)

	w.equal("GET", call(func(r *http.Request) { r.Method = http.MethodGet }), 405)
	w.equal("a form", call(func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") }), 415)
	w.equal("proxied", call(func(r *http.Request) { r.Header.Set("X-Forwarded-For", "192.0.2.1") }), 403)
	w.equal("another Host header", call(func(r *http.Request) { r.Host = "shop.example" }), 403)
	w.aws.Enforce(func(*sandbox.Call, string) bool { return false })
	w.equal("no permission", call(func(*http.Request) {}), 503)
	w.equal("unsaved", store.Unsaved(), 1)
	w.aws.Enforce(nil)
	w.equal("the agent", call(func(*http.Request) {}), 204)
	user.put(store, "m", 2)
	user.sees(w.instance(session.Config{Timeout: time.Minute}), values{"n": 1, "m": 2})
}
