package lease

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
)

type memo struct {
	Paused bool    `json:"paused,omitempty"`
	Rate   float64 `json:"rate"`
}

func load[T any](t testing.TB, store Store[T]) map[string]T {
	t.Helper()
	entries, err := store.Load(t.Context())
	is(t, err, nil)
	return entries
}

func setAside[T any](t testing.TB, store Store[T], cause string) *SetAsideError {
	t.Helper()
	entries, err := store.Load(t.Context())
	aside, ok := errors.AsType[*SetAsideError](err)
	if !ok || entries == nil || len(entries) > 0 || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, %v; want the state set aside for %q", entries, err, cause)
	}
	return aside
}

func openFile(t *testing.T, path string) *File[memo] {
	t.Helper()
	file, err := OpenFile[memo](path)
	is(t, err, nil)
	t.Cleanup(func() { file.Close() })
	return file
}

// contract is what every Store must do. reopen stands for a restart.
func contract(t *testing.T, reopen func() Store[memo]) {
	store, want := reopen(), map[string]memo{}
	is(t, store.Save(t.Context(), want), errNotLoaded)
	equal(t, "first load", load(t, store), want)
	random := rand.New(rand.NewPCG(1, 1))
	for step := range 2*rewriteAt + 40 {
		key := []string{"", "a/b", "<ü\n\"", "d"}[random.IntN(4)]
		if want[key] = (memo{Rate: random.Float64()}); random.IntN(4) == 0 {
			delete(want, key)
		}
		is(t, store.Save(t.Context(), want), nil)
		if step%37 == 0 {
			store = reopen()
			equal(t, "entries", load(t, store), want)
		}
	}
	is(t, store.Save(t.Context(), nil), nil)
	equal(t, "emptied", load(t, reopen()), map[string]memo{})
}

func TestFileContract(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	file := openFile(t, path)
	contract(t, func() Store[memo] {
		is(t, file.Close(), nil)
		file = openFile(t, path)
		return file
	})
}

func TestSharedContract(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		r := w.start("a")
		contract(w.T, func() Store[memo] {
			r.stop()
			r = w.start("a")
			return Shared[memo](w.awaitLead(r, time.Second))
		})
		if n := len(w.table.Items()); n > 1+2*rewriteAt {
			t.Errorf("the table has grown to %d items", n)
		}
	})
}

// The files in testdata are what format 1 stored. Never change them: later releases must open them.
var pinned = map[string]memo{"prod/mail": {Paused: true}, "prod/orders": {Rate: 2.5}}

func pinnedFile(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/format-1.json")
	is(t, err, nil)
	return data
}

// pinTable fills the table, after edit has changed the items. The first is the lease.
func (w *world) pinTable(edit func([]fakedynamodb.Item)) []fakedynamodb.Item {
	data, err := os.ReadFile("testdata/format-1-items.json")
	is(w, err, nil)
	var items []fakedynamodb.Item
	is(w, json.Unmarshal(data, &items), nil)
	edit(items)
	for _, item := range items {
		w.table.Set(item)
	}
	return items
}

func TestFormat1(t *testing.T) {
	var pretty bytes.Buffer
	is(t, json.Indent(&pretty, pinnedFile(t), "", "\t"), nil)
	for _, data := range []string{string(pinnedFile(t)), "\ufeff" + strings.ReplaceAll(pretty.String(), "\n", "\r\n")} {
		path := filepath.Join(t.TempDir(), "state.json")
		is(t, os.WriteFile(path, []byte(data), 0o600), nil)
		equal(t, "file", load(t, openFile(t, path)), pinned)
	}
	inVirtualTime(t, func(w *world) {
		w.pinTable(func([]fakedynamodb.Item) {})
		a := w.start("a")
		equal(w, "leader", a.Status().Leader, Replica{"old", "http://10.0.0.1:9090"})
		store := Shared[memo](w.awaitLead(a, 11*time.Second))
		equal(w, "table", load(w, store), pinned)
		before := w.table.Usage()
		is(w, store.Save(w.Context(), pinned), nil)
		equal(w, "usage of an unchanged save", w.table.Usage(), before)
	})
}

func TestAnUnusableFileIsSetAside(t *testing.T) {
	good := string(pinnedFile(t))
	for cause, data := range map[string]string{
		"end of JSON":     good[:len(good)/2],
		"unexpected end":  "",
		"checksum":        strings.Replace(good, "2.5", "2.6", 1),
		"format 2":        `{"format":2,"sha256":[]}`,
		"no known format": `{}`,
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		is(t, os.WriteFile(path, []byte(data), 0o600), nil)
		file := openFile(t, path)
		aside := setAside(t, file, cause)
		is(t, file.Save(t.Context(), pinned), nil)
		for path, want := range map[string]string{aside.Where: data, path: good} {
			got, err := os.ReadFile(path)
			is(t, err, nil)
			equal(t, path, string(got), want)
		}
	}
}

func TestAFileHasOneUser(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "state.json"), filepath.Join(dir, "link.json")
	is(t, os.Symlink("state.json", link), nil)
	refuses := func(name, reason string) {
		t.Helper()
		if _, err := OpenFile[memo](name); err == nil || !strings.Contains(err.Error(), reason) {
			t.Fatalf("open %s: %v", name, err)
		}
	}
	refuses(link, "does not exist")
	first := openFile(t, path)
	refuses(path, "another process")
	load(t, first)
	is(t, first.Save(t.Context(), pinned), nil)
	refuses(path, "another process")
	refuses(link, "another process")
	is(t, first.Close(), nil)
	equal(t, "entries", load(t, openFile(t, link)), pinned)
}

func TestAnUnreadableFileIsNotEmptyState(t *testing.T) {
	path := filepath.Join(t.TempDir(), "folder")
	is(t, os.Mkdir(path, 0o700), nil)
	file := openFile(t, path)
	if entries, err := file.Load(t.Context()); entries != nil || err == nil {
		t.Errorf("got %v, %v", entries, err)
	}
	is(t, file.Save(t.Context(), pinned), errNotLoaded)
}

func TestUnusableItemsAreSetAside(t *testing.T) {
	manifest := func(from, to string) func([]fakedynamodb.Item) {
		return func(items []fakedynamodb.Item) {
			*items[0]["manifest"].S = strings.Replace(*items[0]["manifest"].S, from, to, 1)
		}
	}
	for cause, edit := range map[string]func([]fakedynamodb.Item){
		"checksum":    func(items []fakedynamodb.Item) { items[1]["data"].B[20]++ },
		"is wrong":    func(items []fakedynamodb.Item) { delete(items[2], "data") },
		"end of JSON": func(items []fakedynamodb.Item) { items[0]["manifest"] = fakedynamodb.Value{N: new("1")} },
		"format 2":    manifest(`"format":1`, `"format":2`),
		"no sense":    manifest(`"parts":2`, `"parts":2000000000`),
	} {
		inVirtualTime(t, func(w *world) {
			before := w.pinTable(edit)
			store := Shared[int](w.awaitLead(w.start("a"), 11*time.Second))
			aside := setAside(w, store, cause)
			for n := range rewriteAt + 2 {
				is(w, store.Save(w.Context(), map[string]int{"n": n}), nil)
			}
			equal(w, "new state", load(w, store), map[string]int{"n": rewriteAt + 1})
			after := map[string]fakedynamodb.Item{}
			for _, item := range w.table.Items() {
				after[*item["id"].S] = item
			}
			equal(w, "manifest", after[strings.Fields(aside.Where)[2]]["manifest"], before[0]["manifest"])
			for _, part := range before[1:] {
				equal(w, "part", after[*part["id"].S], part)
			}
		})
	}
	inVirtualTime(t, func(w *world) {
		w.pinTable(func([]fakedynamodb.Item) {})
		_ = setAside(w, Shared[int](w.awaitLead(w.start("a"), 11*time.Second)), "cannot unmarshal")
	})
}

func TestAnUnreachableTableIsNotEmptyState(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		w.pinTable(func([]fakedynamodb.Item) {})
		a := w.start("a")
		store := Shared[memo](w.awaitLead(a, 11*time.Second))
		a.connect(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(r.Header.Get("X-Amz-Target"), "GetItem") {
				return nil, errCut
			}
			return send()
		})
		_, err := store.Load(w.Context())
		is(w, err, errCut)
		is(w, store.Save(w.Context(), nil), errNotLoaded)
		a.connect(nil)
		equal(w, "entries", load(w, store), pinned)
	})
}

// noise does not compress much, so that a few entries fill several parts.
func noise(seed byte, entries, size int) map[string][]byte {
	random, state := rand.NewChaCha8([32]byte{seed}), map[string][]byte{}
	for i := range entries {
		state[fmt.Sprint(i)] = make([]byte, size)
		_, _ = random.Read(state[fmt.Sprint(i)]) // never fails
	}
	return state
}

// From each of a save's writes on, the rest are held up on the way. They arrive after the
// next saves, which the same leader or its successor makes.
func TestNoTornOrLateSaveIsLoaded(t *testing.T) {
	states := make([]map[string][]byte, 4)
	for i := range states {
		states[i] = noise(byte(i), 3+i%2, 70<<10)
	}
	for step := range 6 {
		inVirtualTime(t, func(w *world) {
			passes, failover := step/2, step%2 == 1
			a := w.start("a")
			old := Shared[[]byte](w.awaitLead(a, 0))
			load(w, old)
			is(w, old.Save(w.Context(), states[0]), nil)
			var late []func() (*http.Response, error)
			a.connect(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if passes--; passes >= 0 {
					return send()
				}
				late = append(late, send)
				return nil, errors.ErrUnsupported
			})
			ctx, cancel := context.WithTimeout(w.Context(), time.Second)
			defer cancel()
			if old.Save(ctx, states[1]) == nil {
				t.Fatal("the save was not interrupted")
			}
			held, store := slices.Clone(late), old //nolint:bodyclose // none has been sent yet
			a.connect(nil)
			if failover {
				a.connect(cut)
				store = Shared[[]byte](w.awaitLead(w.start("b"), 12*time.Second))
				equal(w, "the last whole save is loaded", maps.EqualFunc(load(w, store), states[0], bytes.Equal), true)
				a.connect(nil)
				is(w, old.Save(w.Context(), states[2]), ErrLost)
			}
			is(w, store.Save(w.Context(), states[2]), nil)
			is(w, store.Save(w.Context(), states[3]), nil)
			for _, send := range held {
				_, _ = deaf(nil, send) //nolint:bodyclose // deaf closes it
			}
			equal(w, "the newest save is loaded", maps.EqualFunc(load(w, store), states[3], bytes.Equal), true)
		})
	}
}

func TestASaveCostsWhatChanged(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		store, state := Shared[[]byte](w.awaitLead(w.start("a"), 0)), noise(1, 5000, 220)
		load(w, store)
		is(w, store.Save(w.Context(), state), nil)
		before := w.table.Usage().WriteUnits
		state["7"] = []byte("changed")
		is(w, store.Save(w.Context(), state), nil)
		equal(w, "write units", w.table.Usage().WriteUnits-before, 2)
		equal(w, "loaded", maps.EqualFunc(load(w, store), state, bytes.Equal), true)
	})
}

func TestATermNumberSetBackDoesNotBlockSaves(t *testing.T) {
	inVirtualTime(t, func(w *world) {
		w.pinTable(func(items []fakedynamodb.Item) {
			items[0]["term"] = fakedynamodb.Value{N: new("0")}
			*items[0]["manifest"].S = `{"format":1,"name":"PINNEDPINNED","bank":1}`
		})
		store := Shared[memo](w.awaitLead(w.start("a"), 11*time.Second))
		load(w, store)
		is(w, store.Save(w.Context(), pinned), nil)
		equal(w, "entries", load(w, store), pinned)
	})
}

func FuzzParseFile(f *testing.F) {
	f.Add(pinnedFile(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if entries, _, err := parseFile[memo](data); err == nil {
			equal(t, "entries that passed the checksum", entries, pinned)
		}
	})
}
