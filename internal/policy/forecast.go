package policy

import "math"

// Times are in leads.
const (
	// The views remember shortestMemory, then memoryRatio times as long as the one before.
	shortestMemory = 0.09
	memoryRatio    = 5.2
	// horizon is how far ahead the views are asked to predict.
	horizon = 0.29
	// skillMemory is how long a view's errors count against it, and skillSharpness how much.
	skillMemory    = 150.0
	skillSharpness = 1.0
	// worstError is the most that one error counts, in usual ones, or a bulk load would decide the weights for days.
	worstError = 100.0
	// errorMemory is how long the forecast's own errors widen the margin.
	errorMemory = 0.94
	// trendReach is how far ahead a rising trend is followed. A falling one is not counted on.
	trendReach = 1.7
)

// A forecast predicts arrivals. Whether a rise is noise or a change depends on
// the traffic, so it keeps views with short and long memories, each with and
// without a trend, and weighs them by how well they have predicted lately.
type forecast struct {
	views        [5]view
	best         float64 // the least loss of any view
	watched      float64 // seconds
	level, trend float64 // messages a second, and their change a second

	said, miss            float64 // recent predictions, and recent arrivals less them
	missSquare, missLevel float64 // the usual square of miss, and the traffic that it came with
}

// A view smooths the arrival rate once, and then again: the gap between the two is the trend.
type view struct {
	once, twice  float64
	flat, sloped record
}

// A record is the mean squared error of predictions made over about the last
// horizon. Their mean and mean square give it without keeping each.
type record struct{ said, saidSquare, loss float64 }

func (r *record) score(rate, prediction, worst, recent, skill float64) {
	r.loss += skill * (min(square(rate-r.said)+max(0, r.saidSquare-square(r.said)), worst) - r.loss)
	r.said += recent * (prediction - r.said)
	r.saidSquare += recent * (square(prediction) - r.saidSquare)
}

func (f *forecast) observe(rate, dt, lead float64) {
	// While young, each average is the plain mean of all that it has seen.
	weight := func(leads float64) float64 { return share(dt, min(f.watched, leads*lead)) }
	recent, skill, slow := weight(horizon), weight(skillMemory), weight(errorMemory)
	if f.watched == 0 {
		skill, slow = 0, 0 // nothing was predicted
	}
	worst := worstError * (f.best + (f.level+1/dt)/dt) // chance alone gives an error of level/dt
	var slopes [len(f.views)]float64
	best, memory := math.Inf(1), shortestMemory
	for i := range f.views {
		v, k := &f.views[i], weight(memory)
		v.once += k * (rate - v.once)
		v.twice += k * (v.once - v.twice)
		if f.watched < memory*lead {
			v.twice = v.once
		}
		slopes[i] = (v.once - v.twice) / (memory * lead)
		v.flat.score(rate, v.once, worst, recent, skill)
		v.sloped.score(rate, max(0, 2*v.once-v.twice+slopes[i]*horizon*lead), worst, recent, skill)
		best, memory = min(best, v.flat.loss, v.sloped.loss), memory*memoryRatio
	}

	var total, level, trend float64
	for i := range f.views {
		v := &f.views[i]
		flat, sloped := trust(v.flat.loss, best), trust(v.sloped.loss, best)
		total += flat + sloped
		level += flat*v.once + sloped*(2*v.once-v.twice)
		trend += sloped * slopes[i]
	}
	f.best = best
	f.level, f.trend = max(0, level/total), max(0, trend/total)

	if f.watched > 0 {
		f.miss += recent * (rate - f.said - f.miss)
	}
	f.missSquare += slow * (square(f.miss) - f.missSquare)
	f.missLevel += slow * (max(rate, f.said) - f.missLevel)
	f.said += recent * (f.level + f.trend*horizon*lead - f.said)
	f.watched += dt
}

// trust is 1 for the best view, and falls steeply with a larger loss.
func trust(loss, best float64) float64 {
	return 1 / square(square(1+skillSharpness*(loss-best)/(best+tiny)))
}

// arrivals is the number of messages expected in the next span seconds.
func (f *forecast) arrivals(span, lead float64) float64 {
	reach := min(span, trendReach*lead)
	return f.level*span + f.trend*reach*(span-reach/2)
}

// doubt is the usual error of the forecast rate, which grows with the traffic.
func (f *forecast) doubt() float64 {
	return math.Sqrt(f.missSquare * f.level / (f.missLevel + tiny))
}
