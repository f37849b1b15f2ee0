package budget

import (
	"context"
	"time"
)

// A Window allows a fixed number of requests in any one second, for servers
// whose limit has no burst allowance.
type Window struct{ slots chan struct{} }

// NewWindow returns a Window of perSecond requests.
func NewWindow(perSecond int) *Window { return &Window{make(chan struct{}, perSecond)} }

// Wait returns when one more request may start.
func (w *Window) Wait(ctx context.Context) error {
	select {
	case w.slots <- struct{}{}:
		// The margin keeps network jitter from bunching two seconds' requests at the server.
		time.AfterFunc(time.Second+20*time.Millisecond, func() { <-w.slots })
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
