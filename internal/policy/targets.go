package policy

import (
	"math"
	"strconv"
	"time"
)

// A need is the count that the load asks for, before any limit. The count
// rises if out is above it, and otherwise falls if in is below it.
type need struct {
	out, in       int
	whyOut, whyIn string
}

// or combines two needs so that both are met.
func (n need) or(other need) need {
	if other.out > n.out {
		n.out, n.whyOut = other.out, other.whyOut
	}
	if other.in > n.in || other.in == n.in && n.whyIn == "" {
		n.in, n.whyIn = other.in, other.whyIn
	}
	return n
}

// remember adds the reading to the windows of the per-task targets.
func (p *Policy) remember(s *State, r *Reading) {
	span := max(p.Out.Window, p.inWindow(r))
	all := make([]peaks, len(p.Targets))
	averaged := false
	for i, t := range p.Targets {
		all[i] = peaks{t.Signal, s.peaksOf(t.Signal)}
		if v := r.Get(t.Signal); v.Known {
			all[i].list = all[i].list.with(point{r.Time, v.N}, span)
		}
		averaged = averaged || t.Signal.averaged()
	}
	s.peaks = all
	if averaged {
		s.running = s.running.with(r, span)
	}
}

// forTarget is the classic rule: a signal's peak over what one task should have.
func (p *Policy) forTarget(t Target, s *State, r *Reading) need {
	list := s.peaksOf(t.Signal)
	out, in := list.within(p.Out.Window, r.Time), list.within(p.inWindow(r), r.Time)
	if !out.Known && !in.Known {
		return need{}
	}
	outTasks, inTasks := 1.0, 1.0
	if t.Signal.averaged() {
		// The average may predate our last change. Assuming the fewest recent tasks for
		// scale-out and the most for scale-in keeps one reading from being acted on twice.
		outTasks = -s.running.negatedFewest.within(p.Out.Window+metricLag, r.Time).N
		inTasks = s.running.most.within(p.inWindow(r)+metricLag, r.Time).N
	}
	n := need{out: ceil(out.N * outTasks / t.PerTask), in: ceil(in.N * inTasks / (t.PerTask * p.ScaleInFactor))}
	if n.out > r.Desired {
		n.whyOut = t.explain(out.N, t.PerTask, r, n.out)
	} else {
		n.whyIn = t.explain(in.N, t.PerTask*p.ScaleInFactor, r, n.in)
		if n.in > r.Desired {
			n.whyIn = t.explain(out.N, t.PerTask, r, n.out)
		}
	}
	return n
}

func (t Target) explain(peak, perTask float64, r *Reading, count int) string {
	signal := string(t.Signal) + " "
	if now := r.Get(t.Signal); !now.Known || now.N < peak {
		signal += "peak "
	}
	return signal + number(peak) + " at " + number(perTask) + " a task needs " + tasks(count)
}

// ceil rounds up to a task count, capped far above any maximum so that it cannot overflow.
func ceil(x float64) int { return int(math.Ceil(min(x, 1e9))) }

// number prints x with about three significant digits and no exponent.
func number(x float64) string {
	if x >= 100 || x == math.Trunc(x) {
		return strconv.FormatFloat(math.Round(x), 'f', -1, 64)
	}
	return strconv.FormatFloat(significant(x, 3), 'f', -1, 64)
}

// significant rounds a positive x to that many digits, and to twelve decimals at most.
func significant(x float64, digits int) float64 {
	decimals := digits - 1 - int(math.Floor(math.Log10(max(x, 1e-10))))
	if decimals < 0 {
		return math.Round(x/math.Pow10(-decimals)) * math.Pow10(-decimals)
	}
	return math.Round(x*math.Pow10(decimals)) / math.Pow10(decimals)
}

func tasks(n int) string {
	if n == 1 {
		return "1 task"
	}
	return strconv.Itoa(n) + " tasks"
}

func duration(d time.Duration) string { return max(d, 0).Round(time.Second).String() }
