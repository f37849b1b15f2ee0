package backfill

import (
	"slices"
	"time"
)

// A level remembers since when a count has been at least each of its values.
// Counts and times both ascend, so it is never longer than the count.
type level []mark

type mark struct {
	count int
	since time.Time
}

// with returns the level after a new count. It leaves l as it was.
func (l level) with(count int, now time.Time) level {
	if i := slices.IndexFunc(l, func(m mark) bool { return m.count >= count }); i >= 0 {
		return append(l[:i:i], mark{count, l[i].since})
	}
	return append(slices.Clip(l), mark{count, now})
}

// heldFor is the largest count that has held for all of the last d.
func (l level) heldFor(d time.Duration, now time.Time) int {
	for _, m := range slices.Backward(l) {
		if now.Sub(m.since) >= d {
			return m.count
		}
	}
	return 0
}
