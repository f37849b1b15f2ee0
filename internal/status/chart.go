package status

import (
	"math"
	"slices"
	"strconv"
	"time"
)

// A Series is one line of a chart. An unknown value is NaN here, and null in JSON.
type Series []float32

// MarshalJSON implements json.Marshaler.
func (s Series) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, v := range s {
		if i > 0 {
			text = append(text, ',')
		}
		if math.IsNaN(float64(v)) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, float64(v), 'f', -1, 32)
		}
	}
	return append(text, ']'), nil
}

func (l level) plotted() float32 {
	if l < 0 {
		return float32(math.NaN())
	}
	return float32(l)
}

func (c count) plotted() float32 {
	if c == unknownCount {
		return float32(math.NaN())
	}
	return float32(c)
}

// recall copies a track's last hour and its decisions, newest first.
func recall[P any](h *History, tracks map[string]*track[P], name string, now time.Time) ([]timed[P], []Decision) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := tracks[name]
	if t == nil {
		return nil, []Decision{}
	}
	decisions := append([]Decision{}, t.decisions...)
	slices.Reverse(decisions)
	return slices.Clone(t.points[t.expired(now):]), decisions
}

func column[P any](points []timed[P], value func(P) float32) Series {
	s := make(Series, len(points))
	for i, p := range points {
		s[i] = value(p.point)
	}
	return s
}

func times[P any](points []timed[P]) []uint32 {
	seconds := make([]uint32, len(points))
	for i, p := range points {
		seconds[i] = p.second
	}
	return seconds
}

func (h *History) service(id string, now time.Time) (ServiceChart, []Decision) {
	points, decisions := recall(h, h.services, id, now)
	return ServiceChart{
		Time:         times(points),
		Backlog:      column(points, func(p servicePoint) float32 { return p.backlog.plotted() }),
		ExpectedWait: column(points, func(p servicePoint) float32 { return p.wait.plotted() }),
		Desired:      column(points, func(p servicePoint) float32 { return p.desired.plotted() }),
		Running:      column(points, func(p servicePoint) float32 { return p.running.plotted() }),
	}, decisions
}

func (h *History) tier(name string, now time.Time) (TierChart, []Decision) {
	points, decisions := recall(h, h.tiers, name, now)
	return TierChart{
		Time:          times(points),
		SpotWanted:    column(points, func(p tierPoint) float32 { return p.spotWanted.plotted() }),
		SpotReady:     column(points, func(p tierPoint) float32 { return p.spotReady.plotted() }),
		OnDemandReady: column(points, func(p tierPoint) float32 { return p.onDemandReady.plotted() }),
		Backfill:      column(points, func(p tierPoint) float32 { return p.backfill.plotted() }),
	}, decisions
}

const trendPoints = 30

// trend is a service's backlog in a few peaks, oldest first.
func (h *History) trend(id string, now time.Time) Series {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.services[id]
	if t == nil {
		return nil
	}
	points := t.points[t.expired(now):]
	trend := make(Series, min(trendPoints, len(points)))
	for i := range trend {
		peak := level(-1)
		for _, p := range points[i*len(points)/len(trend) : (i+1)*len(points)/len(trend)] {
			peak = max(peak, p.point.backlog)
		}
		trend[i] = peak.plotted()
	}
	return trend
}
