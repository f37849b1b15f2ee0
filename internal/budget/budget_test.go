package budget_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/budget"
)

func TestUrgentRequestsPassARoutineQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, start, done := budget.Half(50, 5), time.Now(), make(chan error)
		for range 120 {
			go func() { done <- bucket.Wait(t.Context(), budget.Routine) }()
		}
		time.Sleep(5 * time.Second)
		if err := bucket.Wait(t.Context(), budget.Urgent); err != nil || time.Since(start) > 5*time.Second {
			t.Errorf("the urgent request ended at %s: %v", time.Since(start), err)
		}
		for range 120 {
			<-done
		}
		// 20 of the 25 tokens are for routine use, and the other 101 come at 2.5 a second.
		if took := time.Since(start).Round(100 * time.Millisecond); took != 40400*time.Millisecond {
			t.Errorf("they took %s", took)
		}
	})
}
