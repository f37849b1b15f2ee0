// Package source holds what the sources below it share.
package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

// A Catalog holds what each key of a source stands for.
type Catalog[T any] map[string]T

// Add returns the key of an entry. That is its name, with a number if another entry has the name.
func (c Catalog[T]) Add(name string, entry T) string {
	for n, key := 2, name; ; n, key = n+1, fmt.Sprintf("%s (%d)", name, n) {
		if other, taken := c[key]; !taken || reflect.DeepEqual(other, entry) {
			c[key] = entry
			return key
		}
	}
}

// Measured is the sample of one number, which may serve as a metric or as a queue's backlog.
func Measured(key string, n float64) controller.Sample {
	sample := controller.Sample{Key: key, Metric: policy.Known(n)}
	switch {
	case sample.Metric.Known:
		// A monitor's figure is as old as its last scrape.
		sample.Queue = policy.Queue{MessageCount: sample.Metric, Approximate: true}
	case math.IsNaN(n):
		sample.Err = errors.New("the value is NaN, as 0/0 gives")
	default:
		sample.Err = fmt.Errorf("the value is %g, but only a finite number of 0 or more can be scaled on", n)
	}
	return sample
}

// Each reads keys with one request each.
type Each struct {
	// InFlight is the most requests at once, and the number of failures that show the server is at fault and not the keys.
	InFlight int
	// Answering says that the server has just answered another request.
	Answering bool
	// One reads a key. A fault that is surely the key's own goes in the sample, and any other is returned.
	One func(ctx context.Context, key string) (controller.Sample, error)
}

// patience is the rounds of requests that must all fail to show that a server has stopped answering midway.
const patience = 3

// Read is a controller.Source's. It gives up early on a server that answers nothing, or nothing more.
func (e Each) Read(ctx context.Context, keys []string, emit func(controller.Sample)) error {
	var mu sync.Mutex
	var failed []controller.Sample
	var inARow int
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.InFlight)
	for _, key := range keys {
		group.Go(func() error {
			sample, err := e.One(ctx, key)
			mu.Lock()
			defer mu.Unlock()
			if sample.Key = key; err == nil {
				e.Answering, inARow = true, 0
				emit(sample)
				return nil
			}
			failed, inARow = append(failed, controller.Sample{Key: key, Err: err}), inARow+1
			if inARow >= e.InFlight && !e.Answering || inARow >= patience*e.InFlight {
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	} else if !e.Answering && len(failed) > 0 {
		return failed[0].Err
	}
	for _, sample := range failed {
		emit(sample)
	}
	return nil
}

// A Number is a figure in a JSON reply. It is unknown when it is absent or malformed, which spoils neither the page nor the rest of its row.
type Number policy.Value

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(text []byte) error {
	if x, err := strconv.ParseFloat(string(text), 64); err == nil {
		*n = Number(policy.Known(x))
	}
	return nil
}

// MiB converts a number of bytes.
func (n Number) MiB() policy.Value { return policy.Value{N: n.N / (1 << 20), Known: n.Known} }
