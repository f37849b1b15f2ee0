package session

import (
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Buffer describes buffered writes. An instance that dies with no notice loses up to Interval
// of them. New sessions, renewals and logouts are never buffered.
type Buffer struct {
	// Interval is the time between flushes: 10 seconds if zero.
	Interval time.Duration
	// MaxUnsaved is the most sessions that wait in memory, 500 if zero; further ones are written
	// through. A session counts once for each KiB, as DynamoDB counts write units.
	MaxUnsaved int
}

// A buffer holds changes that were acknowledged and are not in the table yet.
// A session's entry is changed only under that session's lock.
type buffer struct {
	limit int // in write units; zero buffers nothing

	// epochs count this instance's writes to the table, by a hash of the session. A request
	// whose epoch has passed may have read an older version. Its change goes straight to the
	// table, where a conflict is found while the request can still be told.
	epochs [4096]atomic.Uint64

	mu           sync.Mutex
	unsaved      map[string]change
	units        int
	throughUntil time.Time
}

func (b *buffer) epoch(key string) *atomic.Uint64 {
	return &b.epochs[crc32.ChecksumIEEE([]byte(key))%uint32(len(b.epochs))]
}

func units(c change) int { return (c.next.size() + 1023) / 1024 }

func (b *buffer) find(key string) (change, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c, ok := b.unsaved[key]
	return c, ok
}

func (b *buffer) keys() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.unsaved))
}

// hold takes the change if it safely can, and reports whether it did.
func (b *buffer) hold(key string, c *change, epoch uint64) (bool, error) {
	if b.limit == 0 || b.epoch(key).Load() != epoch || c.base.version == unknownVersion {
		return false, nil
	}
	entry, merged, freed := *c, *c, 0
	if waiting, ok := b.find(key); ok {
		// A change that has been sent must stay as it is until we know what became of it.
		if waiting.sends > 0 || waiting.base.version != c.base.version {
			return false, nil
		}
		if err := merged.rebase(waiting.next); err != nil {
			return false, err
		}
		entry, freed = waiting, units(waiting)
		entry.next = merged.next
	}
	if entry.next.size() > maxItemSize {
		return false, ErrTooLarge
	}
	extra := units(entry) - freed
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.units+extra > b.limit || time.Now().Before(b.throughUntil) {
		return false, nil
	}
	b.unsaved[key] = entry
	b.units += extra
	*c = merged
	return true, nil
}

// replace keeps what a failed flush has learned.
func (b *buffer) replace(key string, c change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.units += units(c) - units(b.unsaved[key])
	b.unsaved[key] = c
}

// forget is called after each write to the table.
func (b *buffer) forget(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.epoch(key).Add(1)
	if c, ok := b.unsaved[key]; ok {
		b.units -= units(c)
		delete(b.unsaved, key)
	}
}

func (b *buffer) writeThroughUntil(t time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.After(b.throughUntil) {
		b.throughUntil = t
	}
}

// load reads the table even when a change is waiting here, since another instance may have
// changed the session or logged it out.
func (s *Store) load(ctx context.Context, key string) (record, uint64, error) {
	for {
		epoch := s.buffer.epoch(key).Load()
		waiting, buffered := s.buffer.find(key)
		stored, err := s.table.get(ctx, key)
		switch {
		case err != nil || !buffered:
			return stored, epoch, err
		case stored.version == waiting.base.version:
			stored.values = waiting.next.values
			return stored, epoch, nil
		}
		if err := s.locks.with(ctx, key, func() error { return s.settle(ctx, key) }); err != nil {
			return record{}, 0, err
		}
	}
}

// write buffers the change or stores it. A new expiry is always stored, since the TTL acts on it.
func (s *Store) write(ctx context.Context, key string, c *change, epoch uint64, extended bool) error {
	return s.locks.with(ctx, key, func() error {
		if !extended {
			if held, err := s.buffer.hold(key, c, epoch); held || err != nil {
				return err
			}
		}
		if err := s.settle(ctx, key); err != nil {
			return err
		}
		defer s.buffer.forget(key)
		return s.table.commit(ctx, key, c)
	})
}

// settle stores the session's waiting change, or drops it if it can never be stored.
// The caller holds the session's lock.
func (s *Store) settle(ctx context.Context, key string) error {
	c, ok := s.buffer.find(key)
	if !ok {
		return nil
	}
	switch err := s.table.commit(ctx, key, &c); {
	case err == nil, errors.Is(err, ErrEnded):
	case errors.Is(err, ErrConflict), errors.Is(err, ErrTooLarge), errors.Is(err, ErrUnreadable), errors.Is(err, errInDoubt):
		s.log.Warn("dropped a buffered write, since another instance has changed the session; are sessions sticky?", "item", key, "error", err)
	default:
		c.sends = max(c.sends, 1) // a Client other than the SDK's does not count them
		s.buffer.replace(key, c)
		return err
	}
	s.buffer.forget(key)
	return nil
}
