package session

import (
	"context"
	"fmt"
	"sync"
)

// locks lets one goroutine at a time write each session.
type locks struct {
	mu   sync.Mutex
	held map[string]*lock
}

type lock struct {
	turn  chan struct{}
	users int
}

func (l *locks) with(ctx context.Context, key string, f func() error) error {
	l.mu.Lock()
	if l.held == nil {
		l.held = map[string]*lock{}
	}
	one := l.held[key]
	if one == nil {
		one = &lock{turn: make(chan struct{}, 1)}
		l.held[key] = one
	}
	one.users++
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if one.users--; one.users == 0 {
			delete(l.held, key)
		}
	}()

	select {
	case one.turn <- struct{}{}:
		defer func() { <-one.turn }()
		return f()
	case <-ctx.Done():
		return fmt.Errorf("session: wait for an earlier write: %w", ctx.Err())
	}
}
