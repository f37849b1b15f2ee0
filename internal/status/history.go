package status

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

// Everything tracked shares two allowances, so a few services get a point a second and
// many decisions each, and thousands get the least that still makes a chart.
const (
	span = 3600 // seconds

	allPoints   = 50_000
	longestStep = 60 // seconds

	allDecisions    = 15_000
	fewestDecisions = 3
	mostDecisions   = 40

	sweepEvery = 5 * time.Minute
)

// A History holds the last hour and the recent decisions of each service and tier.
type History struct {
	mu       sync.Mutex
	services map[string]*track[servicePoint]
	tiers    map[string]*track[tierPoint]
	swept    time.Time
}

// NewHistory returns an empty history.
func NewHistory() *History {
	return &History{services: map[string]*track[servicePoint]{}, tiers: map[string]*track[tierPoint]{}}
}

// A count is a number of tasks or instances. The largest value means unknown.
type count uint16

const unknownCount count = math.MaxUint16

func countOf(n int) count { return count(min(max(n, 0), int(unknownCount)-1)) }

// A level is a measurement. A negative one is unknown, and so loses to any other in a peak.
type level float32

func levelOf(v policy.Value) level {
	if !v.Known {
		return -1
	}
	return level(min(v.N, math.MaxFloat32))
}

type servicePoint struct {
	backlog, wait    level
	desired, running count
}

type tierPoint struct{ spotWanted, spotReady, onDemandReady, backfill count }

type timed[P any] struct {
	second uint32 // Unix time
	point  P
}

type track[P any] struct {
	points    []timed[P]
	decisions []Decision
	last      gist
}

// A gist is what makes a decision differ from the one before. Reasons drift with every reading.
type gist struct {
	from, to int
	limit    policy.Limit
}

// Observe is a controller's observer of services.
func (h *History) Observe(e controller.Event) {
	at := e.Reading.Time
	p := servicePoint{levelOf(e.Reading.MessageCount), levelOf(e.Decision.ExpectedWait), unknownCount, unknownCount}
	d := Decision{Time: at, From: e.Reading.Desired, To: e.Decision.Desired, Outcome: Held, Reason: e.Decision.Reason}
	if e.Decided {
		p.desired, p.running = countOf(d.From), countOf(e.Reading.Running)
	}
	if e.Changed {
		p.desired, d.Outcome = countOf(d.To), Made
	} else if d.From != d.To {
		d.Outcome = NotMade
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.sweep(at)
	t := trackOf(h.services, e.ID)
	if last := t.plot(at, h.step(), p); last != nil {
		p.backlog, p.wait = max(p.backlog, last.backlog), max(p.wait, last.wait)
		*last = p
	}
	g := gist{d.From, d.To, e.Decision.Limit}
	if e.Decided && (e.Changed || g != t.last && (d.Outcome == NotMade || g.limit != "")) {
		t.note(d, h.depth())
	}
	t.last = g
}

// ObserveTier is a controller's observer of tiers.
func (h *History) ObserveTier(s controller.TierStatus) {
	p := tierPoint{countOf(s.SpotWanted), countOf(s.SpotReady), countOf(s.OnDemandReady), countOf(s.Backfill)}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sweep(s.Time)
	t := trackOf(h.tiers, s.Name)
	if len(t.points) > 0 && s.Backfill != t.last.to {
		t.note(Decision{Time: s.Time, From: t.last.to, To: s.Backfill, Outcome: Made, Reason: s.Reason}, h.depth())
	}
	t.last.to = s.Backfill
	if last := t.plot(s.Time, h.step(), p); last != nil {
		*last = p
	}
}

func (h *History) tracked() int { return max(1, len(h.services)+len(h.tiers)) }

// step is the seconds that one point stands for.
func (h *History) step() uint32 { return uint32(min(longestStep, 1+span*h.tracked()/allPoints)) }

// depth is how many decisions each track keeps.
func (h *History) depth() int {
	return min(mostDecisions, max(fewestDecisions, allDecisions/h.tracked()))
}

// sweep forgets what has left the configuration.
func (h *History) sweep(now time.Time) {
	if now.Sub(h.swept) >= sweepEvery {
		h.swept = now
		dropSilent(h.services, now)
		dropSilent(h.tiers, now)
	}
}

func dropSilent[P any](tracks map[string]*track[P], now time.Time) {
	for name, t := range tracks {
		if t.expired(now) == len(t.points) {
			delete(tracks, name)
		}
	}
}

func trackOf[P any](tracks map[string]*track[P], name string) *track[P] {
	if tracks[name] == nil {
		tracks[name] = &track[P]{}
	}
	return tracks[name]
}

// expired is how many points are over an hour old.
func (t *track[P]) expired(now time.Time) int {
	n := 0
	for n < len(t.points) && int64(t.points[n].second) <= now.Unix()-span {
		n++
	}
	return n
}

// plot adds p, unless the newest point stands for that time: it then returns that one, to be merged into.
func (t *track[P]) plot(at time.Time, step uint32, p P) *P {
	second := uint32(at.Unix())
	// A clock that was set back must neither disorder the points nor freeze the chart.
	for n := len(t.points); n > 0 && t.points[n-1].second > second+longestStep; n-- {
		t.points = t.points[:n-1]
	}
	if n := len(t.points); n > 0 && t.points[n-1].second/step >= second/step {
		last := &t.points[n-1]
		last.second = max(last.second, second)
		return &last.point
	}
	t.points = append(slices.Delete(t.points, 0, t.expired(at)), timed[P]{second, p})
	return nil
}

// note adds a decision. Changes are what an operator looks back for, so the others make room first.
func (t *track[P]) note(d Decision, depth int) {
	unmade := func(d Decision) bool { return d.Outcome != Made }
	if n := len(t.decisions); n > 0 && d.Outcome == Held && t.decisions[n-1].Outcome == Held {
		t.decisions = t.decisions[:n-1]
	}
	for len(t.decisions) >= depth {
		i := max(0, slices.IndexFunc(t.decisions, unmade))
		t.decisions = slices.Delete(t.decisions, i, i+1)
	}
	t.decisions = append(t.decisions, d)
}
