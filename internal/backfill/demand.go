package backfill

import (
	"math"
	"time"
)

// Demand works out how much Spot capacity a tier wants during a shortage, when
// the Spot groups' own policies see too little CPU, or none, to do it.
type Demand struct {
	low     time.Time // since when every load has asked for less than is wanted
	lowPeak int
}

const lowFor = 5 * time.Minute

// A Load is the whole tier's work over one minute.
type Load struct {
	Time time.Time
	// CPU is the sum of the instances' percentages.
	CPU float64
	// AtLeast marks a lower bound, from instances that were saturated or still starting.
	AtLeast bool
	// Own is the On-Demand capacity that is not backfill.
	Own int
}

// Follow returns what is wanted on Spot for the tier to run at targetCPU. It
// rises at once, and falls to the highest of five minutes of lower loads.
// After a minute whose load is unknown, start again from the zero Demand.
func (d Demand) Follow(wanted int, load Load, targetCPU float64) (Demand, int) {
	need := max(0, int(math.Ceil(load.CPU/targetCPU))-load.Own)
	switch {
	case need >= wanted:
		return Demand{}, need
	case load.AtLeast:
		return Demand{}, wanted
	case d.low.IsZero():
		return Demand{load.Time, need}, wanted
	case load.Time.Sub(d.low) >= lowFor:
		return Demand{}, min(wanted, max(d.lowPeak, need))
	}
	return Demand{d.low, max(d.lowPeak, need)}, wanted
}
