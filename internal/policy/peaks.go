package policy

import (
	"slices"
	"time"
)

type point struct {
	at    time.Time
	value float64
}

// A peakList answers "what was the largest value since then?". It holds only
// the points that no later point has matched, so values fall as times rise.
type peakList []point

// with returns a copy that has p and nothing older than span.
func (l peakList) with(p point, span time.Duration) peakList {
	for len(l) > 0 && (l[len(l)-1].value <= p.value || l[len(l)-1].at.After(p.at)) {
		l = l[:len(l)-1]
	}
	for len(l) > 0 && p.at.Sub(l[0].at) > span {
		l = l[1:]
	}
	return append(slices.Clip(l), p)
}

// within is the largest value of the last span before now. A span of 0 is the newest value.
func (l peakList) within(span time.Duration, now time.Time) Value {
	for i, p := range l {
		if now.Sub(p.at) <= span && (span > 0 || i == len(l)-1) {
			return Value{p.value, true}
		}
	}
	return Value{}
}

// peaks are the recent peaks of one signal. They are kept as read, not as task
// counts, so that they stay right when a reload changes the target.
type peaks struct {
	signal Signal
	list   peakList
}

func (s *State) peaksOf(signal Signal) peakList {
	for _, p := range s.peaks {
		if p.signal == signal {
			return p.list
		}
	}
	return nil
}

// metricLag is how old a CloudWatch average may be by the time we read it.
const metricLag = 4 * time.Minute

// A taskHistory bounds the number of tasks that a late average was taken over.
type taskHistory struct{ most, negatedFewest peakList }

func (h taskHistory) with(r *Reading, span time.Duration) taskHistory {
	return taskHistory{
		most:          h.most.with(point{r.Time, float64(r.Running)}, span+metricLag),
		negatedFewest: h.negatedFewest.with(point{r.Time, -float64(r.Running)}, span+metricLag),
	}
}
