package policy

import "time"

// A Policy is one service's scaling settings.
type Policy struct {
	Bounds
	// MaxWait, if positive, is the time within which messages should be finished.
	MaxWait time.Duration
	Targets []Target
	// ScaleInFactor lowers every target for scale-in, so that the count does not flap.
	ScaleInFactor float64
	Out, In       Direction
	// QuietPeriod is how long there must be no work before the last task stops.
	QuietPeriod time.Duration
	// Interval is the configured time between readings.
	Interval time.Duration
	// Queueless marks a service that scales on metrics alone.
	Queueless bool
	// Schedule, if set, returns the bounds in force at a time.
	Schedule func(time.Time) Bounds
	Blind    BlindFloor
}

// Bounds are the least and the most tasks.
type Bounds struct {
	Min, Max int
	Schedule string // the schedule that set them, if any
}

// A Target is how much of a signal one task should have.
type Target struct {
	Signal  Signal
	PerTask float64
}

// A Direction holds the limits on scale-out or on scale-in. Zero turns each off.
type Direction struct {
	MaxStep  int
	Cooldown time.Duration
	Window   time.Duration
}

// A BlindFloor is the least count once a signal has been unknown for a while. Zero tasks turns it off.
type BlindFloor struct {
	After time.Duration
	Tasks int
}

// State is what a Policy remembers of one service. The zero State is a fresh start.
// Decide never changes the State it is given, so a caller may decide again from an older one.
type State struct {
	Memo
	peaks    []peaks
	running  taskHistory
	coverage coverage
	proposed proposal
	waiting  waiting
	parked   bool
}

// A Memo is the part of a State that is worth keeping across a restart.
// Windows are not in it: the time spent down was not watched.
type Memo struct {
	LastOut time.Time `json:"lastOut,omitzero"`
	LastIn  time.Time `json:"lastIn,omitzero"`
	// OurZero tells a count of zero that we chose from one that parks the service.
	OurZero bool `json:"ourZero,omitempty"`
	// TaskRate, in messages a second, and StartUp, in seconds, are what the wait-time mode has learned.
	TaskRate float64 `json:"taskRate,omitempty"`
	StartUp  float64 `json:"startUp,omitempty"`
}

// A proposal is the last change asked for. Its cooldown starts only once a
// reading shows that it happened, so a failed write is simply tried again.
type proposal struct {
	at       time.Time
	from, to int
}

func (s *State) noteOutcome(desired int) {
	switch p := s.proposed; {
	case p.to > p.from && desired > p.from:
		s.LastOut = p.at
	case p.to < p.from && desired < p.from:
		s.LastIn = p.at
	}
}
