package session_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/session"
)

var plain session.Config

func TestASavedSessionOutlivesItsInstance(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		a := w.instance(plain)
		user := w.user(a, values{"n": 1})
		user.put(a, "n", 2)
		user.sees(w.instance(plain), values{"n": 2})
	})
}

func TestCookieAndID(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store := w.instance(plain)
		chosen := strings.Repeat("A", 52)
		user := &browser{w, chosen}
		v := user.open(store).set("user", "ada")
		w.equal("IsNew", v.IsNew, true)
		w.is(v.save(), nil)
		if c := v.cookie; !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Path != "/" || c.MaxAge != 30*86400 {
			t.Errorf("cookie %s", c)
		}
		if user.id == chosen {
			t.Error("adopted an ID that the client chose")
		}
		if stored, _ := json.Marshal(w.table.Items()); strings.Contains(string(stored), user.id) {
			t.Error("the table holds the ID")
		}
		r := user.request()
		r.AddCookie(&http.Cookie{Name: "admin", Value: user.id})
		admin, err := store.Get(r, "admin")
		w.is(err, nil)
		w.equal("the session under another cookie's name", admin.Values, values{})
	})
}

func TestAnUnchangedSessionIsWrittenOnlyToMoveItsExpiry(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		config.MaxAge = 100 * time.Minute
		store := w.instance(config)
		w.is((&browser{world: w}).open(store).save(), nil)
		w.equal("writes for an empty session", w.writes(), 0)

		start := values{"m": map[string]int{"a": 1, "b": 2, "c": 3}}
		user := w.user(store, start)
		for range 200 {
			time.Sleep(time.Minute)
			before, v := w.writes(), user.open(store)
			w.is(v.save(), nil)
			w.equal("cookie sent", v.cookie != nil, w.writes() > before)
		}
		w.equal("writes in two lifetimes", w.writes(), 1+20)
		w.equal("TTL", *w.table.Items()[0]["expires"].N, fmt.Sprint(time.Now().Add(config.MaxAge).Unix()))

		time.Sleep(config.MaxAge - time.Second)
		late := user.open(store)
		w.equal("just before expiry", late.Values, start)
		time.Sleep(time.Second)
		user.sees(store, values{})
		w.is(late.set("x", true).save(), session.ErrEnded)
	})
}

func TestASessionKeepsItsOwnLifetime(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store := w.instance(session.Config{MaxAge: time.Hour})
		user := w.user(store, values{"n": 1})
		time.Sleep(10 * time.Minute)
		slow, remembered := user.open(store), user.open(store)
		remembered.Options.MaxAge = 86400
		w.is(remembered.save(), nil)
		w.is(slow.set("n", 2).save(), nil)
		if slow.cookie != nil && slow.cookie.MaxAge != 86400 {
			t.Fatalf("a slower request shortened the cookie to %d s", slow.cookie.MaxAge)
		}
		time.Sleep(20 * time.Hour)
		v := user.open(store)
		w.is(v.save(), nil)
		w.equal("values", v.Values, values{"n": 2})
		w.equal("MaxAge", v.cookie.MaxAge, 86400)

		v.Options.MaxAge = 0
		w.is(v.save(), nil)
		w.equal("a browser-session cookie", v.cookie.MaxAge, 0)
		time.Sleep(time.Hour)
		user.sees(store, values{})
	})
}

func TestConcurrentRequestsMergeDifferentKeys(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		store := w.instance(config)
		user := w.user(store, values{"flash": "hi", "n": 0})
		first, second, third := user.open(store), user.open(store), user.open(store)
		delete(first.Values, "flash")
		delete(second.Values, "flash")
		w.is(first.set("a", "1").set("n", 1).save(), nil)
		w.is(second.set("b", "2").save(), nil)
		w.is(third.set("c", "3").set("n", 1).save(), session.ErrConflict)
		w.is(second.set("b", "4").save(), nil)
		w.is(store.Flush(w.Context()), nil)
		user.sees(w.instance(plain), values{"a": "1", "b": "4", "n": 1})
	})
}

func TestUpdateLosesNoChange(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		w.table.Limit(fakedynamodb.Limits{Latency: 4 * time.Millisecond})
		stores := []*session.Store{w.instance(config), w.instance(config)}
		if config.Buffer != nil {
			stores = stores[:1] // sticky
		}
		user := w.user(stores[0], values{"n": 0})
		var requests sync.WaitGroup
		for i := range 60 {
			requests.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				store := stores[i%len(stores)]
				if err := user.addOne(store); err != nil {
					t.Error(err)
				}
				if i%7 == 0 {
					_ = store.Flush(w.Context()) // the last flush is checked
				}
			})
		}
		requests.Wait()
		w.is(stores[0].Flush(w.Context()), nil)
		user.sees(w.instance(plain), values{"n": 60})
	})
}

func TestALostReplyIsNotAppliedTwice(t *testing.T) {
	for _, others := range []int{0, 1, 7, 8} {
		inVirtualTime(t, func(w *world) {
			a, b := w.instance(plain), w.instance(plain)
			w.loseReply(func() {})
			user := w.user(a, values{"n": 0})
			w.loseReply(func() {
				for range others {
					w.is(user.addOne(b), nil)
				}
			})
			// The item names its last 8 writes. Beyond them the store must say that it cannot tell.
			w.equal("an error", user.addOne(a) != nil, others >= 8)
			user.sees(b, values{"n": 1 + others})
		})
	}
}

func TestLogoutBeatsARequestInProgress(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		store := w.instance(config)
		user := w.user(store, values{"user": "ada"})
		thief := *user
		user.put(store, "n", 1)
		slow, login, out := user.open(store), user.open(store), user.open(store)
		w.is(out.logOut(), nil)
		w.equal("cookie", out.cookie.MaxAge, -1)
		w.is(slow.set("x", 1).save(), session.ErrEnded)
		session.Renew(login.Session)
		w.is(login.save(), session.ErrEnded)
		w.is(store.Flush(w.Context()), nil)
		w.equal("the browser's ID", user.id, "")
		thief.sees(store, values{})
	})
}

func TestLogoutSurvivesTheBrowserHangingUp(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store := w.instance(plain)
		user := w.user(store, values{"user": "ada"})
		thief, v := *user, user.open(store)
		ctx, cancel := context.WithCancel(w.Context())
		cancel()
		v.request = v.request.WithContext(ctx)
		w.is(v.logOut(), nil)
		thief.sees(store, values{})
	})
}

func TestRenewMovesTheNewestValuesAndEndsTheOldID(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		store := w.instance(config)
		user := w.user(store, values{"n": 1})
		thief := *user
		login, slow := user.open(store), user.open(store)
		user.put(store, "n", 2)
		puts := 0
		w.onPut(func() error {
			if puts++; puts%2 == 1 {
				return errLost
			}
			return nil
		})
		session.Renew(login.Session)
		w.is(login.set("user", "ada").save(), nil)
		w.onPut(nil)
		w.is(slow.set("x", 1).save(), session.ErrEnded)
		w.is(login.set("y", 1).save(), nil)
		user.sees(store, values{"n": 2, "user": "ada", "y": 1})
		thief.sees(store, values{})
	})
}

func TestAnUnreachableTableIsAnError(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		store := w.instance(config)
		user := w.user(store, values{"n": 1})
		out := user.open(store)
		w.aws.Intercept(func(call *sandbox.Call) error {
			<-call.Context().Done()
			return sandbox.ErrInternal
		})
		start := time.Now()
		v, err := user.try(store)
		w.is(err, context.DeadlineExceeded)
		w.equal("wait", time.Since(start), 5*time.Second)
		w.is(out.logOut(), context.DeadlineExceeded)
		w.mend()
		w.is(v.set("n", 0).save(), context.DeadlineExceeded)
		user.sees(store, values{"n": 1})
	})
}

func TestTheSizeLimitIsDynamoDBs(t *testing.T) {
	inBothModes(t, func(w *world, config session.Config) {
		store := w.instance(config)
		user := w.user(store, values{"n": 1})
		for i := range 9 {
			user.put(store, "n", i)
		}
		fits := ""
		for size := 400<<10 - 320; size <= 400<<10; size += 32 {
			big := strings.Repeat("x", size)
			if err := user.open(store).set("big", big).save(); err == nil {
				fits = big
			} else {
				w.is(err, session.ErrTooLarge)
			}
			w.is(store.Flush(w.Context()), nil)
		}
		if len(fits) == 0 || len(fits) == 400<<10 || user.open(store).Values["big"] != fits {
			t.Errorf("the largest session that was accepted, of %d bytes, did not come back", len(fits))
		}
	})
}

func TestBadConfigurations(t *testing.T) {
	client := dynamodb.NewFromConfig(sandbox.NewAWS().Config())
	for want, config := range map[string]session.Config{
		"table name":    {},
		"time.Duration": {Table: "t", MaxAge: 3600},
		"negative":      {Table: "t", Buffer: &session.Buffer{Interval: -1}},
		"nil":           {Table: "t", Types: []any{nil}},
	} {
		if _, err := session.NewStore(client, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word about %s", err, want)
		}
	}
}
