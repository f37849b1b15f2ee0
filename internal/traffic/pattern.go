package traffic

import (
	"math"
	"time"
)

// Pattern returns built-in traffic that reaches the peak rate and repeats after its Duration.
// It is nil for a name other than burst, day and ramp.
func Pattern(name string, peak float64) *Traffic {
	var period time.Duration
	var shape func(part float64) float64
	switch name {
	case "burst":
		period, shape = 2*time.Hour, burst
	case "day":
		period, shape = 24*time.Hour, day
	case "ramp":
		period, shape = 2*time.Hour, ramp
	default:
		return nil
	}
	return &Traffic{
		Start: anyMonday(), Duration: period, Peak: peak,
		Rate: func(at time.Duration) float64 { return peak * shape(float64(at%period)/float64(period)) },
	}
}

// anyMonday is the start of traffic that has no date of its own.
func anyMonday() time.Time { return time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC) }

// burst is a tenth of the peak, with a jump to half of it for 5 minutes and to all of it for 15.
func burst(part float64) float64 {
	switch minute := part * 120; {
	case minute >= 20 && minute < 25:
		return 0.5
	case minute >= 60 && minute < 75:
		return 1
	}
	return 0.1
}

// day is a quiet night, a peak before noon and a broader, lower one in the afternoon.
func day(part float64) float64 {
	hump := func(hour, width float64) float64 {
		away := math.Remainder(part*24-hour, 24) / width
		return math.Exp(-away * away / 2)
	}
	return min(1, 0.06+0.8*hump(10.5, 1.7)+0.7*hump(16, 3))
}

// ramp climbs evenly from a twentieth of the peak and comes down again.
func ramp(part float64) float64 { return 1 - 0.95*math.Abs(2*part-1) }
