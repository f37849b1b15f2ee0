package policy

import (
	"testing"
	"time"
)

var start = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func TestDecideLeavesItsStateAlone(t *testing.T) {
	p := Policy{Bounds: Bounds{Min: 1, Max: 50}, Targets: []Target{{MessageCount, 10}}, ScaleInFactor: 1, Interval: time.Second, In: Direction{Window: time.Second}}
	read := func(second int, count float64) Reading {
		return Reading{Time: start.Add(time.Duration(second) * time.Second), Queue: Queue{MessageCount: Known(count)}, Desired: 20}
	}
	s, _ := p.Decide(State{}, read(0, 50))
	p.Decide(s, read(1, 400))
	if _, d := p.Decide(s, read(1, 0)); d.Desired != 5 {
		t.Errorf("desired = %d, want 5: %s", d.Desired, d.Reason)
	}
}
