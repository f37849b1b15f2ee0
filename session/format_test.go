package session_test

import (
	"encoding/json"
	"maps"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/session"
)

type Cart struct {
	Items []string
	Total int
}

var withCart = session.Config{Types: []any{Cart{}}}

func str(s string) fakedynamodb.Value { return fakedynamodb.Value{S: &s} }

// pinned loads items as format 1 stored them. Never change that file: later releases must open it.
func pinned(w *world) (live fakedynamodb.Item, owner *browser) {
	data, err := os.ReadFile("testdata/format-1.json")
	w.is(err, nil)
	var items []fakedynamodb.Item
	w.is(json.Unmarshal(data, &items), nil)
	for _, item := range items {
		w.table.Set(item)
	}
	return items[0], &browser{w, strings.Repeat("A", 52)}
}

func TestFormat1(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		stored, owner := pinned(w)
		store := w.instance(withCart)
		want := values{
			"_flash": []any{"saved", 3}, "at": time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), "big": int64(1<<53 + 1),
			"cart": &Cart{[]string{"tea"}, 250}, "key": []byte{1, 2}, "n": 7,
			"prefs": map[string]any{"size": 2, "theme": "dark"}, "ratio": 0.5, "tags": []string{"a"}, "user": "ada",
		}
		owner.sees(store, want)
		w.equal("MaxAge", owner.open(store).Options.MaxAge, 86400)
		(&browser{w, strings.Repeat("B", 52)}).sees(store, values{})

		// Other languages read what we write, so that is pinned too.
		v := (&browser{world: w}).open(store)
		v.Values, v.Options.MaxAge = want, 86400
		w.is(v.save(), nil)
		matches := 0
		for _, item := range w.table.Items() {
			if item["version"].N != nil && *item["version"].N == "1" {
				item["id"], item["version"], item["writes"] = stored["id"], stored["version"], stored["writes"]
				w.equal("written item", item, stored)
				matches++
			}
		}
		w.equal("new items", matches, 1)
	})
}

func TestAnotherLanguagesSpellingIsNoChange(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		item, owner := pinned(w)
		delete(item, "types")
		item["data"] = str(`{ "id": 9007199254740993, "name": "Zo\u00eb" }`)
		w.table.Set(item)
		store := w.instance(plain)
		w.is(owner.open(store).save(), nil)
		w.equal("writes", w.writes(), 0)
		owner.put(store, "x", true)
		if stored, _ := json.Marshal(w.table.Items()); !strings.Contains(string(stored), "9007199254740993") {
			t.Errorf("an untouched number was rounded: %s", stored)
		}
	})
}

func TestAnUnreadableSessionIsKeptUntilLogout(t *testing.T) {
	for _, damage := range []fakedynamodb.Item{
		{"format": {N: new("2")}},
		{"expires": str("tomorrow")},
		{"version": {N: new("0")}},
		{"data": str(`{"secret`)},
		{"data": str(`null`)},
		{"data": str(`{"at":"secret"}`)},
		{"types": str(`{"user":"main.Unknown"}`)},
	} {
		inVirtualTime(t, func(w *world) {
			item, owner := pinned(w)
			maps.Copy(item, damage)
			w.table.Set(item)
			store, same := w.instance(withCart), *owner
			v, err := owner.try(store)
			w.is(err, session.ErrUnreadable)
			w.equal("error quotes a value", strings.Contains(err.Error(), "secret"), false)
			w.is(v.set("n", 1).save(), session.ErrUnreadable)
			w.equal("writes", w.writes(), 0)
			w.is(v.logOut(), nil)
			same.sees(store, values{})
		})
	}
}

func TestValuesKeepTheirTypesOrAreRefused(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store := w.instance(withCart)
		user := w.user(store, values{"v": 0})
		for _, v := range []any{
			nil, `\ufffd` + "\ufffd<\x00", uint64(1<<64 - 1), float32(0.1), time.Minute, Cart{}, (*Cart)(nil), []any(nil), []any{},
			map[string]any(nil), map[string][]*Cart{"a": {{Total: 1}}}, []any{map[string]any{"a": []any{int8(1), Cart{}}}},
		} {
			user.put(store, "v", v)
			user.sees(store, values{"v": v})
		}
		cycle := map[string]any{}
		cycle["self"] = cycle
		type unlisted struct{}
		for _, v := range []any{unlisted{}, []any{unlisted{}}, "\xff", []string{"\\\xff"}, func() {}, cycle} {
			if user.open(store).set("v", v).save() == nil {
				t.Errorf("saved a %T", v)
			}
		}
		v := user.open(store)
		v.Values[42] = true
		if v.save() == nil {
			t.Error("saved a key that is not a string")
		}
	})
}

func TestTheStoreDoesNotKeepSessionsAlive(t *testing.T) {
	w := newWorld(t)
	store := w.instance(session.Config{Timeout: time.Minute})
	pointer := weak.Make(w.user(store, values{"n": 1}).open(store).Session)
	// The runtime drops a stopped timer, and with it the request's context, only after a while.
	collected := harness.Await(2*time.Minute, func() bool {
		runtime.GC()
		return pointer.Value() == nil
	})
	if !collected {
		t.Error("a finished request's session is still in memory")
	}
	runtime.KeepAlive(store)
}

// FuzzItem checks that whatever is read without an error can be saved and read again.
func FuzzItem(f *testing.F) {
	f.Add(`{"a":[1,{"b":2}],"c":null}`, `{"a":["int",{"b":"*int8"}],"c":"map[string][]session_test.Cart"}`)
	f.Fuzz(func(t *testing.T, data, types string) {
		inVirtualTime(t, func(w *world) {
			item, owner := pinned(w)
			item["data"], item["types"] = str(data), str(types)
			w.table.Set(item)
			store := w.instance(withCart)
			v, err := owner.try(store)
			if err != nil {
				w.is(err, session.ErrUnreadable)
				return
			}
			w.is(v.set("new", 1).save(), nil)
			owner.sees(store, v.Values)
		})
	})
}
