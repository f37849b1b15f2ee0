package policy

// A Decision is a task count and the reason for it.
type Decision struct {
	Desired int
	Reason  string
	// Limit is what kept the count from being the one the load asks for.
	Limit Limit
	// Trouble is set when the decision rests on something an operator should look at.
	Trouble Trouble
	// Bounds are the ones that were in force.
	Bounds Bounds
	// ExpectedWait is how long, in seconds, a message that arrives now should take.
	ExpectedWait Value
}

// A Limit is a rule that can hold a count back.
type Limit string

// The limits.
const (
	LimitMinimum    Limit = "minimum"
	LimitMaximum    Limit = "maximum"
	LimitStep       Limit = "step"
	LimitCooldown   Limit = "cooldown"
	LimitWindow     Limit = "window"
	LimitUnknown    Limit = "unknown"
	LimitDeployment Limit = "deployment"
	LimitQuiet      Limit = "quiet-period"
	LimitLateCounts Limit = "late-counts"
	LimitBlindFloor Limit = "unreadable-floor"
	LimitPaused     Limit = "paused"
	LimitParked     Limit = "parked"
	LimitPartitions Limit = "partitions"
	LimitBindCount  Limit = "bind-count"
	LimitExclusive  Limit = "exclusive"
	LimitNoGain     Limit = "no-gain"
	LimitEgressOff  Limit = "egress-off"
)

// Trouble is a kind of problem that the policy can see in the readings.
type Trouble string

// The kinds of trouble.
const (
	TroubleUnknown   Trouble = "signal-unknown"
	TroubleParked    Trouble = "parked"
	TroubleAtMaximum Trouble = "at-maximum"
	TroubleEgressOff Trouble = "egress-off"

	TroubleStuck        Trouble = "consumers-stuck" // they have messages and finish none
	TroubleNoGain       Trouble = "no-gain"         // more tasks finish no more messages
	TroubleWaitTooShort Trouble = "wait-too-short"  // a job or a start-up takes longer than the allowed wait
)
