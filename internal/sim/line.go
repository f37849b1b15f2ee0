package sim

import (
	"cmp"
	"slices"
)

// A cohort is messages that arrived together, in seconds since the start.
type cohort struct {
	arrived float64
	n       int
}

// A line is waiting messages, oldest first.
type line struct {
	cohorts []cohort
	head    int // cohorts before it have left
	n       int
}

const mostCohorts = 8192

func (l *line) waiting() []cohort { return l.cohorts[l.head:] }

// push puts messages in their place by age, which for new ones is the end.
func (l *line) push(c cohort) {
	if c.n == 0 {
		return
	}
	if l.head > len(l.cohorts)/2 {
		l.cohorts, l.head = l.cohorts[:copy(l.cohorts, l.waiting())], 0
	}
	at := len(l.waiting())
	if at > 0 && l.waiting()[at-1].arrived > c.arrived {
		at, _ = slices.BinarySearchFunc(l.waiting(), c, func(a, b cohort) int { return cmp.Compare(a.arrived, b.arrived) })
	}
	l.cohorts = slices.Insert(l.cohorts, l.head+at, c)
	l.n += c.n
	if len(l.waiting()) > mostCohorts {
		l.coarsen()
	}
}

// coarsen joins neighbours, moving none by more than a 4,000th of the oldest message's age.
func (l *line) coarsen() {
	all := l.waiting()
	grain := (all[len(all)-1].arrived - all[0].arrived) / (mostCohorts / 2)
	kept, opened := l.cohorts[:1], all[0].arrived
	kept[0] = all[0]
	for _, c := range all[1:] {
		if c.arrived-opened > grain {
			kept, opened = append(kept, c), c.arrived
			continue
		}
		last := &kept[len(kept)-1]
		last.n += c.n
		last.arrived += (c.arrived - last.arrived) * float64(c.n) / float64(last.n)
	}
	l.cohorts, l.head = kept, 0
}

// take removes up to n messages of the oldest cohort. The line must not be empty.
func (l *line) take(n int) cohort {
	first := &l.cohorts[l.head]
	n = min(n, first.n)
	l.n -= n
	if first.n -= n; first.n == 0 {
		l.head++
	}
	return cohort{first.arrived, n}
}

// give moves up to n of the oldest messages to another line.
func (l *line) give(to *line, n int) {
	for n > 0 && l.n > 0 {
		c := l.take(n)
		to.push(c)
		n -= c.n
	}
}
