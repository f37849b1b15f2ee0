package main

import (
	"math"
	"math/rand/v2"
	"time"
)

// A day is a load, in fully busy instances, and the Spot outages that meet it.
type day struct {
	peak    float64
	noise   []float64 // by minute
	outages []outage
}

// An outage leaves the pool a share of the instances that it had.
type outage struct {
	start, length time.Duration
	kept          float64
}

const length = 24 * time.Hour

// newDay has an outage in each six hours, of 20 to 90 minutes. Every other one takes all of Spot.
func newDay(seed uint64, peak float64) day {
	random := rand.New(rand.NewPCG(seed, 0))
	d, drift := day{peak: peak}, 0.0
	for range length/time.Minute + 1 {
		drift = 0.95*drift + 0.012*random.NormFloat64()
		d.noise = append(d.noise, drift)
	}
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Int64N(int64(most-least)))).Truncate(time.Second)
	}
	first := random.IntN(2)
	for i := range 4 {
		o := outage{start: time.Duration(i)*6*time.Hour + between(30*time.Minute, 4*time.Hour), length: between(20*time.Minute, 90*time.Minute)}
		if i%2 == first {
			o.kept = 0.2 + 0.4*random.Float64()
		}
		d.outages = append(d.outages, o)
	}
	return d
}

// load is a wave from 30% of the peak at 03:00 to all of it at 15:00, with drifting noise.
func (d day) load(at time.Duration) float64 {
	wave := 0.65 - 0.35*math.Cos(2*math.Pi*(at.Hours()-3)/24)
	return d.peak * wave * (1 + d.noise[at/time.Minute])
}
