package source_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/source"
)

func TestAReadGivesUpOnAServerThatHangsMidway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := make([]string, 1000)
		for i := range keys {
			keys[i] = strconv.Itoa(i)
		}
		start := time.Now()
		err := source.Each{InFlight: 10, One: func(ctx context.Context, key string) (controller.Sample, error) {
			if len(key) == 1 {
				return controller.Sample{}, nil
			}
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			<-ctx.Done()
			return controller.Sample{}, ctx.Err()
		}}.Read(t.Context(), keys, func(controller.Sample) {})
		if took := time.Since(start); took != 30*time.Second || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("it ended after %s with %v, want 30s and the deadline", took, err)
		}
	})
}
