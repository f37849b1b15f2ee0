// Package budget keeps our requests within a share of a limit that others use too.
package budget

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/spillway/spillway/internal/await"
)

// Priority orders requests when the budget is short.
type Priority bool

// Urgent requests go before all routine ones.
const (
	Routine Priority = false
	Urgent  Priority = true
)

// A Bucket is a token bucket in which urgent requests go first.
type Bucket struct {
	tokens *rate.Limiter
	spare  float64       // tokens that routine requests leave for urgent ones
	turn   chan struct{} // held by the one routine request that is next
}

// Half returns a bucket with half the burst and refill rate of a shared one.
func Half(burst int, perSecond float64) *Bucket {
	return &Bucket{
		tokens: rate.NewLimiter(rate.Limit(perSecond/2), burst/2),
		spare:  float64(burst / 10),
		turn:   make(chan struct{}, 1),
	}
}

// PerSecond is the rate that the bucket sustains.
func (b *Bucket) PerSecond() float64 { return float64(b.tokens.Limit()) }

// Take takes a token if one is free now.
func (b *Bucket) Take(p Priority) bool {
	return (p == Urgent || b.tokens.Tokens() >= b.spare+1) && b.tokens.Allow()
}

// Wait takes a token, waiting for one if need be.
func (b *Bucket) Wait(ctx context.Context, p Priority) error {
	if p == Urgent {
		return b.tokens.Wait(ctx) // reserves ahead, which holds routine requests back
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for !b.Take(Routine) {
		missing := b.spare + 1 - b.tokens.Tokens()
		if !await.Time(ctx, time.Duration(missing/b.PerSecond()*float64(time.Second))+time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}
