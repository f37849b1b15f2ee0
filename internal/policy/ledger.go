package policy

const (
	// lateAllowance is the share of messages that we aim to let be late, short of the promised 1% to leave room for bad luck.
	lateAllowance = 0.006
	// creditMemory is how many seconds the promise is kept over: credit and debt fade in half a day.
	creditMemory = 43200.0
	// mostDebt is the most that can be owed, in leads of average traffic, so that an outage is not paid for all day.
	mostDebt = 10.0
)

// A ledger keeps the arrivals of the last allowed wait. The queue being first in,
// first out, they give the age of the backlog, and so the number of late messages.
type ledger struct {
	slots  [16]float64 // arrivals, newest first
	filled float64     // seconds in the newest slot
	// credit is how many more messages may be late.
	credit float64
	// usual is the long-run arrival rate, over age seconds.
	usual, age float64
}

func slotSeconds(wait float64) float64 { return wait / float64(len(ledger{}.slots)-1) }

// advance records arrivals at a steady rate.
func (l *ledger) advance(rate, seconds, wait float64) {
	width := slotSeconds(wait)
	for left := min(seconds, wait+width); left > 0; {
		if l.filled >= width {
			copy(l.slots[1:], l.slots[:])
			l.slots[0], l.filled = 0, 0
		}
		step := min(left, width-l.filled)
		l.slots[0] += rate * step
		l.filled, left = l.filled+step+tiny, left-step
	}
}

func (l *ledger) observe(f *flow, backlog, wait, lead float64) {
	rate, before := f.arrived/f.seconds, l.within(wait, wait)
	l.advance(rate, f.seconds, wait)
	young := l.within(wait, wait)
	// Of the messages that came of age in this flow, those still queued are late.
	late := clamp(backlog-young, 0, before+f.arrived-young)
	l.usual = max(0, l.usual+share(f.seconds, min(l.age, creditMemory))*(rate-l.usual))
	l.credit += lateAllowance*f.arrived - late - l.credit*share(f.seconds, creditMemory)
	l.credit = max(l.credit, -mostDebt*l.usual*lead)
	l.age += f.seconds
}

// within is the number of messages that arrived in the last span seconds.
func (l *ledger) within(span, wait float64) float64 {
	sum, width := 0.0, l.filled
	for _, n := range l.slots {
		if span < width {
			sum += n * span / width
			break
		}
		sum, span, width = sum+n, span-width, slotSeconds(wait)
	}
	return max(sum, 0)
}
