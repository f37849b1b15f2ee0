package lease

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/sandbox"
)

// A host runs a replica, on a clock that is wrong by up to a day and a tenth of its rate.
type host struct {
	*replica
	thaw atomic.Pointer[time.Time]
	dead atomic.Bool
	heal func() // gives it a sound network
}

// wake blocks while the host is frozen, whatever a context says.
func (h *host) wake() {
	if thaw := h.thaw.Load(); thaw != nil {
		time.Sleep(time.Until(*thaw))
	}
}

// A storm does one thing after another to whoever leads.
type storm struct {
	*world
	random   *rand.Rand // used by the test's own goroutine only
	hosts    []*host
	inFlight sync.WaitGroup

	mu         sync.Mutex
	leader     *host
	term       *Term
	holds      func() bool
	ready      time.Time // when leader had loaded the state
	sent, kept int       // the highest count that a leader tried to save, and that it was told was saved
}

func (s *storm) upTo(d time.Duration) time.Duration { return time.Duration(s.random.Int64N(int64(d))) }

func (s *storm) boot(slot int) {
	h := &host{replica: s.replica("prod", fmt.Sprint(slot))}
	// The extremes are what could break the lease, so half of the clocks have them.
	rate := []float64{0.9, 1.1, 1, 0.9 + s.random.Float64()/5}[s.random.IntN(4)]
	start, offset, latency := time.Now(), s.upTo(48*time.Hour)-24*time.Hour, s.upTo(20*time.Millisecond)
	clock := func() time.Time { return start.Add(offset + time.Duration(float64(time.Since(start))*rate)) }
	h.now = func() time.Time {
		h.wake()
		return clock()
	}
	h.heal = func() {
		h.connect(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			time.Sleep(latency)
			h.wake() // frozen after the last check, with the request still unsent
			defer h.wake()
			defer time.Sleep(latency)
			return send()
		})
	}
	h.heal()
	s.hosts[slot] = h
	h.run(s.T, func(term *Term) {
		s.lead(h, term, func() bool {
			return !h.dead.Load() && term.held.Err() == nil && clock().Sub(*term.renewed.Load()) < holdTime
		})
	})
}

// lead checks the promises. holds says what Held would, if the host could run at this moment.
func (s *storm) lead(h *host, term *Term, holds func() bool) {
	if !term.Held() {
		return
	}
	s.mu.Lock()
	// Held never turns true again, so two terms overlap only if one holds when another starts.
	if s.holds != nil && s.holds() {
		s.Errorf("terms %d and %d overlap", s.term.number, term.number)
	}
	s.term, s.holds = term, holds
	floor := s.kept
	s.mu.Unlock()

	store := Shared[int](term)
	state, err := store.Load(term.Context())
	if _, damaged := errors.AsType[*SetAsideError](err); damaged {
		s.Error(err)
	} else if err != nil {
		return
	}
	s.mu.Lock()
	if state["n"] < floor || state["n"] > s.sent || state["n"] != -state["mirror"] {
		s.Errorf("term %d loaded %v; %d was saved and %d sent", term.number, state, floor, s.sent)
	}
	s.leader, s.ready = h, time.Now()
	s.mu.Unlock()

	for more := true; more; more = await.Time(term.Context(), 5*time.Second) {
		s.mu.Lock()
		s.sent++
		n := s.sent
		s.mu.Unlock()
		if store.Save(context.Background(), map[string]int{"n": n, "mirror": -n}) == nil {
			s.mu.Lock()
			s.kept = max(s.kept, n)
			s.mu.Unlock()
		}
	}
}

// next waits for a leader that has loaded the state since a time.
func (s *storm) next(since time.Time) (*host, time.Duration) {
	for ; time.Since(since) < 2*time.Minute; time.Sleep(50 * time.Millisecond) {
		s.mu.Lock()
		leader, ready, holds := s.leader, s.ready, s.holds
		s.mu.Unlock()
		if leader != nil && !ready.Before(since) && holds() {
			return leader, ready.Sub(since)
		}
	}
	s.Fatal("nobody leads")
	return nil, 0
}

// A fault returns what ends it. limit is the promised time to a working successor, if there is one.
var faults = []struct {
	name   string
	limit  time.Duration
	strike func(s *storm, h *host) (end func())
}{
	{"kill", 15 * time.Second, func(s *storm, h *host) func() {
		h.connect(cut)
		h.dead.Store(true)
		s.inFlight.Go(h.stop)
		return func() { s.boot(slices.Index(s.hosts, h)) }
	}},
	{"clean stop", 2 * time.Second, func(s *storm, h *host) func() {
		s.inFlight.Go(h.stop)
		return func() { s.boot(slices.Index(s.hosts, h)) }
	}},
	{"freeze", 15 * time.Second, func(s *storm, h *host) func() {
		// Some thaw just before a standby takes over, and some after.
		h.thaw.Store(new(time.Now().Add(9*time.Second + s.upTo(6*time.Second))))
		return h.wake
	}},
	{"partition", 15 * time.Second, func(_ *storm, h *host) func() {
		h.connect(cut)
		return h.heal
	}},
	{"lost replies", 0, func(_ *storm, h *host) func() {
		h.connect(deaf)
		return h.heal
	}},
	{"late requests", 0, func(s *storm, h *host) func() {
		delay := 3*time.Second + s.upTo(15*time.Second)
		h.connect(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			s.inFlight.Go(func() {
				time.Sleep(delay)
				_, _ = deaf(r, send)
			})
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		return h.heal
	}},
	{"throttling", 0, func(s *storm, _ *host) func() {
		until, readsToo := time.Now().Add(9*time.Second+s.upTo(5*time.Second)), s.random.IntN(2) == 0
		s.aws.Intercept(func(call *sandbox.Call) error {
			if time.Now().Before(until) && (readsToo || !strings.HasSuffix(call.Action, "GetItem")) {
				return sandbox.ErrThrottled
			}
			return nil
		})
		return func() {}
	}},
}

func TestAThousandFailovers(t *testing.T) {
	const seeds, each = 20, 50
	var mu sync.Mutex
	took := map[string][]time.Duration{}
	t.Cleanup(func() {
		for _, fault := range faults {
			if times := slices.Sorted(slices.Values(took[fault.name])); len(times) > 0 {
				t.Logf("%-13s %3d times, median %.1f s, longest %.1f s", fault.name, len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
			}
		}
	})
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			inVirtualTime(t, func(w *world) {
				s := &storm{world: w, random: rand.New(rand.NewPCG(seed, 0)), hosts: make([]*host, 2+seed%4/3)}
				start := time.Now()
				for slot := range s.hosts {
					s.boot(slot)
				}
				leader, _ := s.next(start)
				for range each {
					fault := faults[s.random.IntN(len(faults))]
					time.Sleep(s.upTo(renewEvery))
					start, end := time.Now().Add(1), fault.strike(s, leader)
					var wait time.Duration
					leader, wait = s.next(start)
					if fault.limit > 0 && wait > fault.limit {
						w.Errorf("a successor took %v after a %s", wait, fault.name)
					}
					end()
					time.Sleep(callLimit) // calls that the fault swallowed run out
					mu.Lock()
					took[fault.name] = append(took[fault.name], wait)
					mu.Unlock()
				}
				for _, h := range s.hosts {
					h.stop()
				}
				s.inFlight.Wait()
			})
		})
	}
}
