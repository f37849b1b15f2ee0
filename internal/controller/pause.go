package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spillway/spillway/internal/policy"
)

// A Pause holds a service's count.
type Pause struct {
	Count *int      `json:"count,omitempty"` // nil holds whatever count the service has
	Until time.Time `json:"until,omitzero"`  // zero lasts until it is lifted
}

func (p *Pause) over(now time.Time) bool { return !p.Until.IsZero() && !now.Before(p.Until) }

// LogValue implements slog.LogValuer.
func (p *Pause) LogValue() slog.Value {
	var terms []slog.Attr
	if p.Count != nil {
		terms = append(terms, slog.Int("count", *p.Count))
	}
	if !p.Until.IsZero() {
		terms = append(terms, slog.Time("until", p.Until))
	}
	return slog.GroupValue(terms...)
}

func (p *Pause) hold() *policy.Pause {
	if p == nil {
		return nil
	}
	return &policy.Pause{Count: p.Count}
}

// The ways in which Hold can fail. With ErrUnsaved the change is in force, but would not survive a restart.
var (
	ErrNoService = errors.New("no such service")
	ErrStandby   = errors.New("this replica is not leading")
	ErrCount     = errors.New("the count is out of range")
	ErrUnsaved   = errors.New("it is in force, but is not saved yet")
)

// Hold pauses a service, or resumes it if pause is nil. It acts at once, and returns when the change is saved.
func (c *Controller) Hold(ctx context.Context, id string, pause *Pause) error {
	c.mu.Lock()
	s, t := c.byID[id], c.term
	c.mu.Unlock()
	switch {
	case t == nil:
		return ErrStandby
	case s == nil:
		return fmt.Errorf("%w: %q", ErrNoService, id)
	}
	if err := s.hold(pause); err != nil {
		return err
	}
	if pause != nil {
		c.Log.Info("paused", "service", id, slog.Any("", pause))
	} else {
		c.Log.Info("resumed", "service", id)
	}
	if err := c.save(ctx, t); err != nil {
		return fmt.Errorf("%w: %w", ErrUnsaved, err)
	}
	return nil
}

func (s *service) hold(pause *Pause) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A slip of the finger must not start thousands of tasks.
	most := max(s.spec.Policy.Max, s.status.Decision.Bounds.Max)
	if pause != nil && pause.Count != nil && (*pause.Count < 0 || *pause.Count > most) {
		return fmt.Errorf("%w: use 0 to the maximum, %d", ErrCount, most)
	}
	s.status.Pause = pause
	if s.run != nil && !s.status.Reading.Time.IsZero() {
		s.reconsider()
	}
	return nil
}
