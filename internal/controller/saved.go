package controller

import (
	"context"
	"errors"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/policy"
)

// Saved is what is kept of a service across a restart. Its JSON is a stored format.
type Saved struct {
	policy.Memo
	Pause *Pause `json:"pause,omitempty"`
}

// A Store keeps each service's Saved by its id.
type Store interface {
	// Load may return an empty map with an error, to say that damaged state was set aside.
	Load(context.Context) (map[string]Saved, error)
	Save(context.Context, map[string]Saved) error
}

const (
	saveEvery = 30 * time.Second // for learned rates, which drift all the time
	saveGap   = time.Second      // between the saves that changes ask for
	saveLimit = 5 * time.Second
)

// restore waits for the saved state, since acting without it could undo a pause. It is false if ctx ends first.
func (c *Controller) restore(ctx context.Context, store Store) bool {
	if store == nil {
		return true
	}
	loading, loaded := context.WithCancel(ctx)
	defer loaded()
	every(loading, saveGap, func() {
		saved, err := store.Load(ctx)
		if saved == nil {
			if ctx.Err() == nil {
				c.Report(ProblemState, err)
			}
			return
		}
		c.Report(ProblemState, nil)
		c.Report(ProblemSetAside, err)
		for _, s := range c.services {
			s.mu.Lock()
			kept := saved[s.spec.ID]
			// The clock of the host that saved these may be ahead, which must not lengthen a cooldown.
			kept.LastOut, kept.LastIn = notAfterNow(kept.LastOut), notAfterNow(kept.LastIn)
			s.state, s.unconfirmed = policy.State{Memo: kept.Memo}, nil
			s.before, s.status.Pause, s.status.Reading, s.status.Decided = s.state, kept.Pause, policy.Reading{}, false
			s.mu.Unlock()
		}
		loaded()
	})
	return ctx.Err() == nil
}

func notAfterNow(t time.Time) time.Time {
	if now := time.Now(); t.After(now) {
		return now
	}
	return t
}

func (c *Controller) keepSaving(ctx context.Context, t *term) {
	if t.store == nil {
		return
	}
	var err error
	every(ctx, saveGap, func() {
		if err != nil || await.SignalOrTime(ctx, c.changed, saveEvery) {
			err = c.save(ctx, t)
		}
	})
	if t.held() {
		_ = c.save(context.WithoutCancel(ctx), t) // it reports its own failure
	}
}

func (c *Controller) save(ctx context.Context, t *term) error {
	if t.store == nil {
		return nil
	}
	t.saving.Lock()
	defer t.saving.Unlock()
	c.mu.Lock()
	services := c.services
	c.mu.Unlock()
	all := make(map[string]Saved, len(services))
	for _, s := range services {
		s.mu.Lock()
		all[s.spec.ID] = Saved{s.state.Memo, s.status.Pause}
		s.mu.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, saveLimit)
	defer cancel()
	err := t.store.Save(ctx, all)
	if err != nil {
		await.Nudge(c.changed)
	}
	if !errors.Is(err, context.Canceled) {
		c.Report(ProblemState, err)
	}
	return err
}
