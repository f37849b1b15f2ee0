package session_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/sessions"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/session"
)

// One user moves between two instances. Moto judges every request and condition.
func TestAgainstMoto(t *testing.T) {
	client := programs.Table(t, programs.Moto(t), "sessions")
	is := func(err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got error %v, want %v", err, want)
		}
	}
	sticky, err := session.NewStore(client, session.Config{Table: "sessions", Timeout: time.Minute, Buffer: &session.Buffer{Interval: time.Hour}})
	is(err, nil)
	other, err := session.NewStore(client, session.Config{Table: "sessions", Timeout: time.Minute})
	is(err, nil)

	var id string
	request := func() *http.Request {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.AddCookie(&http.Cookie{Name: "sid", Value: id})
		return r
	}
	open := func(store *session.Store) *sessions.Session {
		t.Helper()
		s, err := store.Get(request(), "sid")
		is(err, nil)
		return s
	}
	put := func(s *sessions.Session, key string, value any) error {
		s.Values[key] = value
		defer func() { id = s.ID }()
		return s.Save(request(), httptest.NewRecorder())
	}
	sees := func(want map[any]any) {
		t.Helper()
		if diff := cmp.Diff(want, open(other).Values); diff != "" {
			t.Fatal(diff)
		}
	}

	is(put(open(sticky), "n", 1), nil)
	first, second, third := open(other), open(other), open(other)
	is(put(first, "n", 2), nil)
	is(put(second, "theme", "dark"), nil)
	is(put(third, "n", 3), session.ErrConflict)
	is(put(open(sticky), "cart", []string{"tea"}), nil)
	sees(map[any]any{"n": 2, "theme": "dark"})
	is(sticky.Flush(t.Context()), nil)

	old, login := id, open(other)
	session.Renew(login)
	is(put(login, "user", "ada"), nil)
	sees(map[any]any{"n": 2, "theme": "dark", "cart": []string{"tea"}, "user": "ada"})
	is(put(open(other), "big", strings.Repeat("x", 390<<10)), nil)
	is(put(open(other), "big", strings.Repeat("x", 400<<10)), session.ErrTooLarge)

	is(put(open(sticky), "n", 4), nil)
	renewed, out := id, open(other)
	out.Options.MaxAge = -1
	is(out.Save(request(), httptest.NewRecorder()), nil)
	is(sticky.Close(t.Context()), nil)
	for _, id = range []string{old, renewed} {
		sees(map[any]any{})
	}

	missing, err := session.NewStore(client, session.Config{Table: "missing"})
	is(err, nil)
	if _, err := missing.Get(request(), "sid"); err == nil {
		t.Error("a missing table gave an empty session")
	}
}
