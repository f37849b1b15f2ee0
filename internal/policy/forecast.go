package policy

import "math"

const (
	shortestMemory = 10.0
	memoryRatio    = 4.7
	skillMemory    = 370.0
	skillSharpness = 14.0
	errorMemory    = 6500.0
	trendReach     = 1.1
	scoreLead      = 0.29
	fallTrust      = 0.18
	trendPrior     = 0.03
)

// A forecast predicts arrivals.
type forecast struct {
	views        [5]view
	watched      float64
	level, trend float64
	said         float64
	miss         float64
	missSquare   float64
	missScale    float64
}

type view struct {
	once, twice  float64
	flat, sloped record
}

type record struct{ said, saidSquare, loss float64 }

func (r *record) score(rate, prediction, recent, skill float64) {
	r.loss += skill * (square(rate-r.said) + max(0, r.saidSquare-square(r.said)) - r.loss)
	r.said += recent * (prediction - r.said)
	r.saidSquare += recent * (square(prediction) - r.saidSquare)
}

func (f *forecast) observe(arrived, dt, lead float64) {
	rate := arrived / dt
	first := f.watched == 0
	recent, skill := share(dt, min(f.watched, scoreLead*lead)), share(dt, min(f.watched, skillMemory))
	var slopes [len(f.views)]float64
	best, memory := math.Inf(1), shortestMemory
	for i := range f.views {
		v := &f.views[i]
		k := share(dt, min(f.watched, memory))
		v.once += k * (rate - v.once)
		v.twice += k * (v.once - v.twice)
		if f.watched < memory {
			v.twice = v.once
		}
		slopes[i] = (v.once - v.twice) / memory
		v.flat.score(rate, v.once, recent, skill)
		v.sloped.score(rate, max(0, 2*v.once-v.twice+slopes[i]*scoreLead*lead), recent, skill)
		if first {
			v.flat.loss, v.sloped.loss = 0, 0
		}
		best = min(best, v.flat.loss, v.sloped.loss)
		memory *= memoryRatio
	}
	best += 1e-12
	var total, level, trend float64
	for i := range f.views {
		v := &f.views[i]
		flat, sloped := trust(v.flat.loss/best-1), trust(v.sloped.loss/best-1+trendPrior)
		total += flat + sloped
		level += flat*v.once + sloped*(2*v.once-v.twice)
		trend += sloped * slopes[i]
	}
	f.level, f.trend = max(0, level/total), trend/total
	if f.trend < 0 {
		f.trend *= fallTrust
	}
	if !first {
		f.miss += recent * (rate - f.said - f.miss)
		k := share(dt, min(f.watched, errorMemory))
		f.missSquare += k * (square(f.miss) - f.missSquare)
		f.missScale += k * (max(rate, f.said) - f.missScale)
	}
	f.said += recent * (max(0, f.level+f.trend*scoreLead*lead) - f.said)
	f.watched += dt
}

func trust(excess float64) float64 {
	x := 1 + max(0, excess)*skillSharpness/4
	return 1 / square(square(x))
}

// arrivals is the number of messages expected in the next span seconds.
func (f *forecast) arrivals(span, lead float64) float64 {
	reach := min(span, trendReach*lead)
	return max(0, f.level*span+f.trend*reach*(span-reach/2))
}

// doubt is the usual error of the forecast rate.
func (f *forecast) doubt() float64 {
	return math.Sqrt(f.missSquare * (f.level + 1e-9) / (f.missScale + 1e-9))
}
