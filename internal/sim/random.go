package sim

import (
	"math"
	"math/rand/v2"
)

type dice struct{ *rand.Rand }

// Each use of chance has its own stream, so that two policies meet the very same arrivals.
func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

// round goes up or down at random, so that the mean is x.
func (d dice) round(x float64) int { return int(x + d.Float64()) }

func (d dice) poisson(mean float64) int {
	if mean > 30 {
		return d.round(max(0, mean+math.Sqrt(mean)*d.NormFloat64()))
	}
	n, p := 0, math.Exp(-mean)
	for u := d.Float64() - p; u > 0 && p > 0; u -= p {
		n++
		p *= mean / float64(n)
	}
	return n
}

// length draws the mean length of n jobs, each gamma distributed around 1.
func (d dice) length(spread float64, n int) float64 {
	if spread == 0 {
		return 1
	}
	shape := float64(n) / (spread * spread)
	return d.gamma(shape) / shape
}

// gamma is Marsaglia and Tsang's method.
func (d dice) gamma(shape float64) float64 {
	if shape < 1 {
		return d.gamma(shape+1) * math.Pow(d.Float64(), 1/shape)
	}
	base := shape - 1.0/3
	for {
		x := d.NormFloat64()
		v := 1 + x/math.Sqrt(9*base)
		v *= v * v
		if u := d.Float64(); v > 0 && (u < 1-0.0331*x*x*x*x || math.Log(u) < x*x/2+base*(1-v+math.Log(v))) {
			return base * v
		}
	}
}
