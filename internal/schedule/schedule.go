// Package schedule tells whether a moment lies between two cron expressions in a time zone.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	_ "time/tzdata" // a minimal container image has no zone files

	"github.com/robfig/cron/v3"
)

// A Cron is a five-field cron expression.
type Cron struct{ spec cron.Schedule }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Cron) UnmarshalText(text []byte) error {
	const form = `write minute, hour, day, month and weekday (0-6 or SUN-SAT), such as "0 8 * * MON-FRI"`
	if len(strings.Fields(string(text))) != 5 || strings.Contains(string(text), "=") {
		return errors.New("is not a cron expression; " + form)
	}
	spec, err := cron.ParseStandard("TZ=UTC " + string(text))
	if err != nil {
		return fmt.Errorf("%w; %s", err, form)
	}
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return errors.New("never happens; check the day and the month")
	}
	c.spec = spec
	return nil
}

// latest is the last match at or before t. The library only looks forward,
// so it looks from ever further back.
func (c Cron) latest(t time.Time) time.Time {
	var last time.Time
	for back := time.Minute; last.IsZero() && back < 16*366*24*time.Hour; back *= 2 {
		for next := c.spec.Next(t.Add(-back)); !next.IsZero() && !next.After(t); next = c.spec.Next(next) {
			last = next
		}
	}
	return last
}

// A Zone is an IANA time zone.
type Zone struct{ location *time.Location }

// UnmarshalText implements encoding.TextUnmarshaler.
func (z *Zone) UnmarshalText(text []byte) error {
	location, err := time.LoadLocation(string(text))
	if err != nil || location == time.Local {
		return fmt.Errorf("%.40q is not a time zone; use a name such as Europe/Berlin or UTC", text)
	}
	z.location = location
	return nil
}

// clock is what a wall clock in the zone shows at t, written as UTC. It never
// runs backwards: it stands still through the hour that is repeated in autumn.
// So every start and end happens once, and one that spring skips happens at the jump.
func (z Zone) clock(t time.Time) time.Time {
	wall := func(t time.Time) time.Time {
		_, offset := t.In(z.location).Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	changed, _ := t.In(z.location).ZoneBounds()
	if before := wall(changed.Add(-time.Second)); before.After(wall(t)) {
		return before
	}
	return wall(t)
}

// A Period runs from each match of Start to the next match of End.
type Period struct {
	Start, End Cron
	Zone       Zone
	known      atomic.Pointer[answer] // the last answer, since many readings fall in one minute
}

type answer struct {
	minute time.Time
	inside bool
}

// Contains reports whether t is inside the period.
func (p *Period) Contains(t time.Time) bool {
	minute := t.Truncate(time.Minute)
	if known := p.known.Load(); known != nil && known.minute.Equal(minute) {
		return known.inside
	}
	now := p.Zone.clock(minute)
	inside := p.End.spec.Next(p.Start.latest(now)).After(now)
	p.known.Store(&answer{minute, inside})
	return inside
}
