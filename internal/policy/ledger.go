package policy

const (
	lateAllowance = 0.008
	creditMemory  = 43200.0
)

// A ledger keeps the arrivals of the last allowed wait.
type ledger struct {
	slots  [16]float64 // arrivals, newest first
	filled float64     // seconds in the newest slot
	credit float64
	mean   float64
	age    float64
}

func slotSeconds(wait float64) float64 { return wait / float64(len(ledger{}.slots)-1) }

func (l *ledger) observe(f flow, backlog, wait float64) {
	before := l.within(wait, wait)
	width, rate := slotSeconds(wait), f.arrived/f.seconds
	for left := min(f.seconds, wait+width); left > 0; {
		if l.filled >= width {
			copy(l.slots[1:], l.slots[:])
			l.slots[0], l.filled = 0, 0
		}
		step := min(left, width-l.filled)
		l.slots[0] += rate * step
		l.filled += step
		left -= step + 1e-9
	}
	young := l.within(wait, wait)
	late := clamp(backlog-young, 0, max(0, before+f.arrived-young))
	l.credit += lateAllowance*f.arrived - late - l.credit*share(f.seconds, creditMemory)
	l.mean += share(f.seconds, min(l.age, creditMemory)) * (rate - l.mean)
	l.age += f.seconds
}

// within is the number of messages that arrived in the last span seconds.
func (l *ledger) within(span, wait float64) float64 {
	sum, width := 0.0, l.filled
	for _, n := range l.slots {
		if span < width {
			return sum + n*span/width
		}
		sum, span, width = sum+n, span-width, slotSeconds(wait)
	}
	return sum
}
