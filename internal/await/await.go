// Package await holds the waits that end early with their context. Each reports whether the context is still live.
package await

import (
	"context"
	"time"
)

// Time waits for d.
func Time(ctx context.Context, d time.Duration) bool { return SignalOrTime(ctx, nil, d) }

// Signal waits until signal is sent or closed.
func Signal(ctx context.Context, signal <-chan struct{}) bool {
	select {
	case <-signal:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// SignalOrTime waits for whichever comes first.
func SignalOrTime(ctx context.Context, signal <-chan struct{}, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-signal:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Nudge sends on a buffered signal, unless one is waiting there already.
func Nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
