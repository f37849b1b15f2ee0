package asg

import (
	"context"
	"fmt"
	"time"
)

// Tag is on the On-Demand group for as long as it holds backfill.
const Tag = "spillway:backfill"

// A record is the tag's value. Backfill is the group's minimum less the floor, so one call
// changes it. The tag is written first and names the minimum both before and after that
// call: a crash in between loses nothing, and any other minimum is someone's new floor.
type record struct{ floor, min, was int }

const recordFormat = "v1 floor=%d min=%d was=%d"

// String is empty for a record that says nothing.
func (r record) String() string {
	if r.min == r.floor && r.was == r.floor {
		return ""
	}
	return fmt.Sprintf(recordFormat, r.floor, r.min, r.was)
}

func parseRecord(tag string) (r record, ok bool) {
	_, err := fmt.Sscanf(tag, recordFormat, &r.floor, &r.min, &r.was)
	return r, err == nil && r.String() == tag && r.floor >= 0 && min(r.min, r.was) >= r.floor
}

// A ledger keeps the record. Its own copy overrules the tag, which a read may show late and a deployment may remove.
type ledger struct {
	record
	written bool
	changed time.Time
}

// settleTime is how long after a change a read may still show the old minimum.
const settleTime = 30 * time.Second

// A share divides the On-Demand group's desired capacity.
type share struct{ floor, own, backfill int }

func (l *ledger) open(g *group) (share, error) {
	switch r, ok := parseRecord(g.tag); {
	case l.written && l.String() != "":
	case g.tag == "" && l.String() == "":
		l.record, l.written = record{g.min, g.min, g.min}, false
	case g.tag == "":
	case !ok:
		return share{}, fmt.Errorf("group %s has a tag %s of %.80q, which this version cannot read; set the group's minimum to its floor and remove the tag", g.name, Tag, g.tag)
	case r != l.record:
		l.record, l.written, l.changed = r, false, time.Now()
	}
	return l.share(g), nil
}

func (r record) share(g *group) share {
	s := share{floor: r.floor, backfill: g.min - r.floor}
	if g.min != r.min && g.min != r.was {
		s = share{floor: g.min, backfill: min(r.min-r.floor, g.desired-g.min)}
	}
	s.own = g.desired - s.backfill
	return s
}

// apply brings the group to an amount of backfill, and the tag into line with it.
func (l *ledger) apply(ctx context.Context, api *api, g *group, s share, backfill int, mayWrite func() bool) error {
	least := s.floor + backfill
	next, resize := record{s.floor, least, g.min}, least != g.min || backfill != s.backfill
	if !resize && s.floor == l.floor && time.Since(l.changed) < settleTime {
		return nil
	}
	if next.String() != g.tag || next.String() != l.String() {
		if !mayWrite() {
			return nil
		}
		if err := api.tag(ctx, g.name, next.String(), mayWrite); err != nil {
			return err
		}
		l.record, l.written, l.changed = next, true, time.Now()
	}
	if !resize {
		return nil
	}
	l.changed = time.Now()
	return api.resize(ctx, g.name, least, s.own+backfill, mayWrite)
}
