package status

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

func event(id string, second int, backlog float64, from, to int, limit policy.Limit) controller.Event {
	return controller.Event{Changed: from != to, ServiceStatus: controller.ServiceStatus{
		ID: id, Decided: true, Decision: policy.Decision{Desired: to, Limit: limit},
		Reading: policy.Reading{Time: at(second), Desired: from, Queue: policy.Queue{MessageCount: policy.Known(backlog)}},
	}}
}

func TestHistoryIsBoundedAndKeepsPeaks(t *testing.T) {
	for _, c := range []struct{ services, interval, kib int }{{1, 1, 100}, {100, 2, 2 << 10}, {5000, 30, 8 << 10}} {
		h := NewHistory()
		for second := 0; second <= 2*span; second += c.interval {
			for i := range c.services {
				h.Observe(event(strconv.Itoa(i), second, flag(second == span+90)*999, 1, 2, ""))
			}
		}
		var size uintptr
		for _, track := range h.services {
			size += uintptr(cap(track.points))*unsafe.Sizeof(track.points[0]) + uintptr(cap(track.decisions))*unsafe.Sizeof(Decision{})
		}
		if int(size>>10) > c.kib {
			t.Errorf("%d services hold %d KiB, want at most %d", c.services, size>>10, c.kib)
		}
		chart, decisions := h.service("0", at(2*span))
		if covered := chart.Time[len(chart.Time)-1] - chart.Time[0]; covered < span-longestStep || covered >= span || len(decisions) < fewestDecisions {
			t.Errorf("%d services: the chart covers %d s, with %d decisions", c.services, covered, len(decisions))
		}
		if slices.Max(chart.Backlog) != 999 || slices.Max(h.trend("0", at(2*span))) != 999 {
			t.Errorf("%d services: the peak was lost", c.services)
		}
	}
}

func TestHistoryForgetsWhatLeftTheConfiguration(t *testing.T) {
	h := NewHistory()
	h.Observe(event("old", 0, 1, 1, 1, ""))
	h.ObserveTier(controller.TierStatus{Name: "old", Time: at(0)})
	h.Observe(event("new", span, 1, 1, 1, ""))
	if h.tracked() != 1 {
		t.Errorf("%d tracks are left, want 1", h.tracked())
	}
}

func TestChangesOutlastHolds(t *testing.T) {
	h := NewHistory()
	h.Observe(event("a", 0, 1, 1, 5, ""))
	for second := 1; second < 200; second++ {
		h.Observe(event("a", second, 1, 5, 5, []policy.Limit{policy.LimitWindow, policy.LimitCooldown, ""}[second%3]))
	}
	_, decisions := h.service("a", at(200))
	if len(decisions) != 2 || decisions[0].Outcome != Held || decisions[1] != (Decision{Time: at(0), From: 1, To: 5, Outcome: Made}) {
		t.Errorf("got %+v, want the last hold and then the change", decisions)
	}
}

func TestAClockSetBackKeepsTheChartInOrder(t *testing.T) {
	h := NewHistory()
	for _, second := range []int{0, 600, 1200, 300, 301, 299} {
		h.Observe(event("a", second, float64(second), 1, 1, ""))
	}
	if chart, _ := h.service("a", at(302)); !slices.IsSorted(chart.Time) || fmt.Sprint(chart.Backlog) != "[0 300 301]" {
		t.Errorf("got %+v", chart)
	}
}

func TestUnknownIsNull(t *testing.T) {
	if text, _ := (Series{1.5, float32(math.NaN()), 0}).MarshalJSON(); string(text) != "[1.5,null,0]" {
		t.Errorf("got %s", text)
	}
}
