package policy

import "math"

const (
	// trialGrowth is the ratio of two counts that is enough to compare their output, and the size of a probe.
	trialGrowth = 1.3
	// leastGain is the part of their expected output below which added tasks count as no help.
	leastGain = 0.25
	// The pause before a probe, in leads, doubles from firstPause up to longestPause.
	firstPause   = 3.0
	longestPause = 12.0
)

// A stretch is some busy time. Output is the messages finished or, if arrivals are not counted, the backlog's fall.
type stretch struct{ seconds, work, output, noise float64 }

func (s stretch) tasks() float64 { return s.work / s.seconds }
func (s stretch) pace() float64  { return s.output / s.seconds }

// A ceiling stops growth that does not help, as when every task waits on one
// database. It works only while messages are late, by comparing the output at two counts.
type ceiling struct {
	before, now stretch
	tasks       float64 // the most that help; 0 is no ceiling
	stalled     bool    // nothing is being finished at all
	pause, left float64 // seconds between probes, and until the next
}

// most is the highest count allowed.
func (c *ceiling) most() int {
	switch {
	case c.tasks == 0:
		return math.MaxInt
	case c.left > 0:
		return ceil(c.tasks)
	}
	return ceil(math.Ceil(c.tasks)*square(trialGrowth) + 1)
}

// impose sets the ceiling, and puts off the next probe.
func (c *ceiling) impose(tasks, lead float64) {
	if c.tasks == 0 || tasks < c.tasks {
		c.tasks = max(tasks, 1)
	}
	c.pause = clamp(2*c.pause, firstPause*lead, longestPause*lead)
	c.left = c.pause
}

// stall takes a flow in which the consumers were stuck. A probe lasts long enough for new tasks to start and work.
func (c *ceiling) stall(f *flow, lead float64) {
	if c.left -= f.seconds; c.tasks == 0 || c.left < -2*lead {
		c.impose(f.tasks, lead)
	}
	c.stalled = true
}

// observe takes a flow during which messages were late.
func (c *ceiling) observe(f *flow, perTask, lead float64) {
	c.left -= f.seconds
	if !f.busy || f.settling || f.tasks == 0 {
		c.now = stretch{}
		return
	}
	output, noise := f.finished(), max(f.finished(), 0)
	if !f.counted {
		output, noise = -f.growth, 0
	}
	if c.now.seconds > 0 {
		noise = max(noise, square(output-c.now.pace()*f.seconds)/2)
	}
	c.now = stretch{c.now.seconds + f.seconds, c.now.work + f.work(), c.now.output + output, c.now.noise + noise}
	if c.now.seconds >= max(lead/4, 3*f.seconds, 2/perTask) {
		c.judge(f.counted, perTask, lead)
	}
}

func (c *ceiling) judge(counted bool, perTask, lead float64) {
	few, many := c.before, c.now
	if few.seconds == 0 {
		c.before, c.now = c.now, stretch{}
		return
	}
	if few.tasks() > many.tasks() {
		few, many = many, few
	}
	if counted {
		perTask = few.pace() / few.tasks()
	}
	expected, gain := perTask*(many.tasks()-few.tasks()), many.pace()-few.pace()
	doubt := math.Sqrt(few.noise/square(few.seconds) + many.noise/square(many.seconds))
	switch {
	case many.tasks() < trialGrowth*few.tasks() || expected < surpriseLimit*doubt:
		// Too alike to compare. More output from the same tasks means that the bottleneck has eased.
		if c.tasks > 0 && c.now.pace()-c.before.pace() > leastGain*perTask*c.tasks+surpriseLimit*doubt {
			*c = ceiling{}
		}
		c.now = stretch{}
		return
	// Without a counter too little is expected, and chance alone could meet it.
	case gain > leastGain*expected && (counted || gain > surpriseLimit*doubt):
		*c = ceiling{before: c.now}
		return
	case c.tasks == 0 || c.now.tasks() > c.before.tasks():
		c.impose(trialGrowth*(few.tasks()+max(gain, 0)/(perTask+tiny)), lead)
	}
	c.before, c.now = c.now, stretch{}
}
