package policy

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

var start = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// classic wants 10 messages a task and is read every 10 s.
func classic(edit func(*Policy)) *Policy {
	p := &Policy{Bounds: Bounds{Min: 1, Max: 50}, Targets: []Target{{MessageCount, 10}}, ScaleInFactor: 0.9, Interval: 10 * time.Second}
	if edit != nil {
		edit(p)
	}
	return p
}

// unknown stands for a count that could not be read.
const unknown = -1

// A moment is a reading, and the count and limit that must follow from it.
type moment struct {
	second int
	count  float64
	want   int
	limit  Limit
}

// A timeline is readings of a service that obeys each decision at once.
type timeline struct {
	name    string
	policy  func(*Policy)
	reading func(second int, r *Reading)
	tasks   int
	moments []moment
	// trouble and reason are checked at the last moment.
	trouble Trouble
	reason  string
}

func follow(t *testing.T, timelines []timeline) {
	for _, c := range timelines {
		t.Run(c.name, func(t *testing.T) {
			p, s, d := classic(c.policy), State{}, Decision{Desired: c.tasks}
			for _, m := range c.moments {
				r := Reading{Time: start.Add(time.Duration(m.second) * time.Second), Desired: d.Desired, Running: d.Desired}
				if r.MessageCount = Known(m.count); c.reading != nil {
					c.reading(m.second, &r)
				}
				if s, d = p.Decide(s, r); d.Desired != m.want || d.Limit != m.limit {
					t.Fatalf("at %d s: %d tasks, limit %q; want %d, %q: %s", m.second, d.Desired, d.Limit, m.want, m.limit, d.Reason)
				}
			}
			if d.Trouble != c.trouble || !strings.Contains(d.Reason, c.reason) {
				t.Errorf("trouble %q because %q, want %q and %q", d.Trouble, d.Reason, c.trouble, c.reason)
			}
		})
	}
}

func withRateTarget(p *Policy) { p.Targets = append(p.Targets, Target{MessageReceiveRate, 5}) }
func withInWindow(p *Policy)   { p.In.Window = 30 * time.Second }
func toZero(p *Policy)         { p.Min, p.QuietPeriod = 0, 20*time.Second }

func TestClassicRule(t *testing.T) {
	follow(t, []timeline{
		{
			name: "scale-out rounds up", tasks: 1,
			moments: []moment{{0, 10, 1, ""}, {10, 11, 2, ""}, {20, 95, 10, ""}},
			reason:  "messageCount 95 at 10 a task needs 10 tasks",
		},
		{
			name: "scale-in aims a tenth lower", tasks: 10,
			moments: []moment{{0, 82, 10, ""}, {10, 81, 9, ""}, {20, 19, 3, ""}},
			reason:  "messageCount 19 at 9 a task needs 3 tasks",
		},
		{
			name: "the largest need wins", policy: withRateTarget, tasks: 1,
			reading: func(_ int, r *Reading) { r.MessageReceiveRate = Known(18) },
			moments: []moment{{0, 70, 7, ""}, {10, 0, 4, ""}},
			reason:  "messageReceiveRate 18",
		},
		{
			name: "bounds", tasks: 5,
			moments: []moment{{0, 0, 1, LimitMinimum}, {10, 1e300, 50, LimitMaximum}},
			trouble: TroubleAtMaximum, reason: "the maximum is 50",
		},
		{
			name: "steps", policy: func(p *Policy) { p.Out.MaxStep, p.In.MaxStep = 4, 3 }, tasks: 1,
			moments: []moment{{0, 100, 5, LimitStep}, {10, 100, 9, LimitStep}, {20, 100, 10, ""}, {30, 9, 7, LimitStep}},
			reason:  "scale-in stops at most 3 tasks a step",
		},
		{
			name: "each direction has its own cooldown", tasks: 1,
			policy:  func(p *Policy) { p.Out.Cooldown, p.In.Cooldown = 30*time.Second, time.Minute },
			moments: []moment{{0, 50, 5, ""}, {10, 80, 5, LimitCooldown}, {20, 27, 3, ""}, {30, 80, 8, ""}, {40, 9, 8, LimitCooldown}},
			reason:  "scale-in cooldown has 40s left",
		},
		{
			name: "a change that did not happen starts no cooldown", policy: func(p *Policy) { p.Out.Cooldown = time.Hour },
			reading: func(_ int, r *Reading) { r.Desired = 1 },
			moments: []moment{{0, 50, 5, ""}, {10, 50, 5, ""}},
		},
		{
			name: "scale-in follows the window's peak", policy: withInWindow, tasks: 1,
			moments: []moment{{0, 90, 9, ""}, {10, 45, 9, ""}, {20, 9, 9, ""}, {30, 9, 9, ""}, {40, 9, 5, ""}},
			reason:  "messageCount peak 45",
		},
		{
			name: "scale-out follows the window's peak", tasks: 1,
			policy:  func(p *Policy) { p.Out = Direction{MaxStep: 2, Window: 15 * time.Second} },
			moments: []moment{{0, 50, 3, LimitStep}, {10, 9, 5, ""}, {20, 9, 1, ""}},
		},
		{
			name: "a late CPU average is not acted on twice", policy: func(p *Policy) { p.Targets = []Target{{CPU, 50}} }, tasks: 4,
			reading: func(_ int, r *Reading) { r.Metrics = []Metric{{CPU, Known(100)}} },
			moments: []moment{{0, 0, 8, ""}, {10, 0, 8, ""}, {240, 0, 8, ""}, {250, 0, 16, ""}},
		},
		{
			name: "a schedule sets the bounds", tasks: 1,
			policy:  func(p *Policy) { p.Schedule = func(time.Time) Bounds { return Bounds{6, 9, "lunch"} } },
			moments: []moment{{0, 0, 6, LimitMinimum}},
			reason:  "the minimum is 6 by schedule lunch",
		},
		{
			name: "a pause overrules load and bounds", tasks: 4,
			reading: func(second int, r *Reading) { r.Pause = map[int]*Pause{0: {}, 10: {Count: new(0)}}[second] },
			moments: []moment{{0, 900, 4, LimitPaused}, {10, 900, 0, LimitPaused}, {20, 30, 3, ""}},
		},
	})
}

func TestUnknownIsNeverZero(t *testing.T) {
	follow(t, []timeline{
		{
			name: "the only signal", tasks: 8,
			moments: []moment{{0, unknown, 8, LimitUnknown}},
			trouble: TroubleUnknown, reason: "messageCount is unknown; no scale-in until it is known",
		},
		{
			name: "the other signal may raise the count and not lower it", policy: withRateTarget, tasks: 8,
			moments: []moment{{0, 120, 12, ""}, {10, 9, 12, LimitUnknown}},
			trouble: TroubleUnknown, reason: "messageReceiveRate is unknown",
		},
		{
			name: "a partial count is a lower bound", tasks: 8,
			reading: func(_ int, r *Reading) { r.Partial = true },
			moments: []moment{{0, 120, 12, ""}, {10, 9, 12, LimitUnknown}},
			trouble: TroubleUnknown, reason: "part of the backlog is unknown",
		},
		{
			name: "the wait-time rule needs the backlog", policy: func(p *Policy) { p.Targets, p.MaxWait = nil, time.Minute }, tasks: 8,
			moments: []moment{{0, unknown, 8, LimitUnknown}, {3600, unknown, 8, LimitUnknown}},
			trouble: TroubleUnknown,
		},
	})
}

func TestScaleInWaitsForProof(t *testing.T) {
	follow(t, []timeline{
		{
			name: "after a start", policy: withInWindow, tasks: 8,
			moments: []moment{{0, 9, 8, LimitWindow}, {10, 9, 8, LimitWindow}, {20, 9, 8, LimitWindow}, {30, 9, 1, ""}},
		},
		{
			name: "after a gap in the readings", policy: withInWindow, tasks: 8,
			moments: []moment{{0, 80, 8, ""}, {600, 9, 8, LimitWindow}},
			reason:  "no scale-in until readings cover the 30s window",
		},
		{
			name: "after an outage", policy: withInWindow, tasks: 8,
			moments: []moment{{0, 9, 8, LimitWindow}, {10, unknown, 8, LimitUnknown}, {20, unknown, 8, LimitUnknown}, {30, 9, 8, LimitWindow}},
		},
		{
			name: "one failed poll is forgiven", policy: withInWindow, tasks: 8,
			moments: []moment{{0, 9, 8, LimitWindow}, {10, unknown, 8, LimitUnknown}, {20, 9, 8, LimitWindow}, {30, 9, 1, ""}},
		},
		{
			name: "after the clock goes back", policy: withInWindow, tasks: 8,
			moments: []moment{{100, 9, 8, LimitWindow}, {120, 9, 8, LimitWindow}, {50, 9, 8, LimitWindow}, {60, 9, 8, LimitWindow}},
		},
		{
			name: "approximate counts take a minute", tasks: 8,
			reading: func(_ int, r *Reading) { r.Approximate = true },
			moments: []moment{{0, 9, 8, LimitWindow}, {30, 9, 8, LimitWindow}, {60, 9, 1, ""}},
		},
		{
			name: "during a deployment, which scale-out ignores", tasks: 8,
			reading: func(_ int, r *Reading) { r.Deploying = true },
			moments: []moment{{0, 100, 10, ""}, {10, 9, 10, LimitDeployment}},
			reason:  "no scale-in during a deployment",
		},
		{name: "scale-out does not wait for the window", policy: withInWindow, tasks: 1, moments: []moment{{0, 100, 10, ""}}},
	})
}

func TestChangesStartFromTheDesiredCount(t *testing.T) {
	follow(t, []timeline{
		{
			name: "tasks still starting delay nothing", policy: func(p *Policy) { p.Out.MaxStep = 2 }, tasks: 10,
			reading: func(_ int, r *Reading) { r.Running = 1 },
			moments: []moment{{0, 500, 12, LimitStep}, {10, 500, 14, LimitStep}},
		},
		{name: "below the minimum, even when blind", policy: func(p *Policy) { p.Min = 5 }, tasks: 2, moments: []moment{{0, unknown, 5, LimitMinimum}}, trouble: TroubleUnknown},
		{name: "above the maximum, whatever the step", policy: func(p *Policy) { p.In.MaxStep = 1 }, tasks: 70, moments: []moment{{0, 600, 50, LimitMaximum}}},
		{
			name: "above the maximum, once scale-in is safe", policy: withInWindow, tasks: 70,
			moments: []moment{{0, unknown, 70, LimitUnknown}, {10, 600, 70, LimitWindow}, {40, 600, 50, LimitMaximum}},
		},
		{name: "parked by someone else", tasks: 0, moments: []moment{{0, 500, 0, LimitParked}, {10, 500, 0, LimitParked}}, trouble: TroubleParked, reason: "parked"},
	})
}

func TestQueueFeedLimits(t *testing.T) {
	feeds := func(kind Limit, tasks int) func(int, *Reading) {
		return func(_ int, r *Reading) { r.Feeds = ConsumerLimit{kind, tasks} }
	}
	follow(t, []timeline{
		{name: "partitions", reading: feeds(LimitPartitions, 6), tasks: 1, moments: []moment{{0, 40, 4, ""}, {10, 900, 6, LimitPartitions}}, reason: "only 6 tasks, its partition count"},
		{name: "bind count", reading: feeds(LimitBindCount, 3), tasks: 1, moments: []moment{{0, 900, 3, LimitBindCount}}, reason: "its bind limit"},
		{name: "exclusive", reading: feeds(LimitExclusive, 1), tasks: 1, moments: []moment{{0, 900, 1, LimitExclusive}}, reason: "as it is exclusive"},
		{name: "a standby is not stopped", reading: feeds(LimitExclusive, 1), tasks: 2, moments: []moment{{0, 900, 2, LimitExclusive}}},
		{name: "the minimum comes first", policy: func(p *Policy) { p.Min = 2 }, reading: feeds(LimitExclusive, 1), tasks: 1, moments: []moment{{0, 900, 2, LimitMinimum}}},
		{name: "the maximum is lower", reading: feeds(LimitPartitions, 100), tasks: 1, moments: []moment{{0, 9000, 50, LimitMaximum}}, trouble: TroubleAtMaximum},
		{name: "egress off", reading: feeds(LimitEgressOff, 0), tasks: 3, moments: []moment{{0, 900, 3, LimitEgressOff}}, trouble: TroubleEgressOff, reason: "egress is off"},
	})
}

func TestScaleToZero(t *testing.T) {
	held := []moment{{0, 0, 1, LimitQuiet}, {10, 0, 1, LimitQuiet}, {20, 0, 1, LimitQuiet}}
	follow(t, []timeline{
		{
			name: "after the quiet period", policy: toZero, tasks: 4,
			moments: []moment{{0, 0, 1, LimitQuiet}, {10, 1, 1, ""}, {20, 0, 1, LimitQuiet}, {30, 0, 1, LimitQuiet}, {40, 0, 0, ""}},
			reason:  "quiet for 20s",
		},
		{
			name: "not while messages pass between readings", policy: toZero, tasks: 1, moments: held,
			reading: func(second int, r *Reading) { r.MessagesReceived = Known(float64(second)) },
		},
		{
			name: "not while a task holds a message", policy: toZero, tasks: 1, moments: held,
			reading: func(_ int, r *Reading) { r.Unacknowledged = Known(1) },
		},
		{
			name: "not within a minute of approximate counts", policy: toZero, tasks: 1,
			reading: func(_ int, r *Reading) { r.Approximate = true },
			moments: []moment{{0, 0, 1, LimitQuiet}, {30, 0, 1, LimitQuiet}, {60, 0, 0, ""}},
		},
		{
			name: "a broker's rate may trail its counter", policy: toZero, tasks: 1,
			reading: func(_ int, r *Reading) { r.MessagesReceived, r.MessageReceiveRate = Known(700), Known(3) },
			moments: []moment{{0, 0, 1, LimitQuiet}, {10, 0, 1, LimitQuiet}, {20, 0, 0, ""}},
		},
		{name: "an outage is not quiet", policy: toZero, tasks: 1, moments: []moment{{0, 0, 1, LimitQuiet}, {600, 0, 1, LimitQuiet}}},
		{
			name: "never on counts that go silent at zero", policy: toZero, tasks: 3,
			reading: func(_ int, r *Reading) { r.LateCounts = true },
			moments: []moment{{0, 0, 1, LimitLateCounts}, {10, 0, 1, LimitLateCounts}, {20, 0, 1, LimitLateCounts}},
		},
		{
			name: "idle CPU keeps no task", tasks: 1,
			policy:  func(p *Policy) { toZero(p); p.Targets = append(p.Targets, Target{CPU, 50}) },
			reading: func(_ int, r *Reading) { r.Metrics = []Metric{{CPU, Known(2)}} },
			moments: []moment{{0, 0, 1, ""}, {10, 0, 1, ""}, {20, 0, 0, ""}},
		},
		{
			name: "one message wakes it, whatever the targets", tasks: 0,
			policy:  func(p *Policy) { toZero(p); p.Targets = []Target{{MessageReceiveRate, 5}} },
			reading: func(_ int, r *Reading) { r.MessageReceiveRate = Known(0) },
			moments: []moment{{0, 0, 0, ""}, {10, 1, 1, ""}},
			reason:  "1 queued and no task running: waking the service",
		},
		{
			name: "one message wakes it, whatever the cooldown", policy: func(p *Policy) { toZero(p); p.Out.Cooldown = time.Hour }, tasks: 1,
			moments: []moment{{0, 20, 2, ""}, {10, 0, 1, LimitQuiet}, {20, 0, 1, LimitQuiet}, {30, 0, 0, ""}, {40, 500, 1, LimitCooldown}},
		},
	})
}

func TestBlindFloor(t *testing.T) {
	floor := func(p *Policy) { p.Blind = BlindFloor{After: 20 * time.Second, Tasks: 6} }
	follow(t, []timeline{
		{
			name: "after its delay", policy: floor, tasks: 2,
			moments: []moment{{0, unknown, 2, LimitUnknown}, {10, unknown, 2, LimitUnknown}, {20, unknown, 6, LimitBlindFloor}},
			trouble: TroubleUnknown, reason: "after 20s unreadable, the floor is 6",
		},
		{
			name: "a good reading starts the delay again", policy: floor, tasks: 2,
			moments: []moment{{0, unknown, 2, LimitUnknown}, {10, 18, 2, ""}, {20, unknown, 2, LimitUnknown}}, trouble: TroubleUnknown,
		},
		{name: "it lowers nothing", policy: floor, tasks: 9, moments: []moment{{0, unknown, 9, LimitUnknown}, {20, unknown, 9, LimitUnknown}}, trouble: TroubleUnknown},
		{
			name: "within the maximum, and until readings return", policy: func(p *Policy) { floor(p); p.Max = 4 }, tasks: 2,
			moments: []moment{{0, unknown, 2, LimitUnknown}, {20, unknown, 4, LimitBlindFloor}, {30, 9, 1, ""}},
		},
	})
}

// restarted is what comes back from the saved state.
func restarted(t *testing.T, s State) State {
	t.Helper()
	saved, err := json.Marshal(s.Memo)
	if err != nil {
		t.Fatal(err)
	}
	var back State
	if err := json.Unmarshal(saved, &back.Memo); err != nil {
		t.Fatal(err)
	}
	return back
}

func TestCooldownSurvivesARestart(t *testing.T) {
	p := classic(func(p *Policy) { p.Out.Cooldown = time.Minute })
	s, _ := p.Decide(State{}, Reading{Time: start, Queue: Queue{MessageCount: Known(50)}, Desired: 1})
	r := Reading{Time: start.Add(10 * time.Second), Queue: Queue{MessageCount: Known(90)}, Desired: 5}
	s, _ = p.Decide(s, r)
	if _, d := p.Decide(restarted(t, s), r); d.Desired != 5 || d.Limit != LimitCooldown {
		t.Errorf("%d tasks, want 5: %s", d.Desired, d.Reason)
	}
}

func TestOurOwnZeroIsNotParkedAfterARestart(t *testing.T) {
	s, _ := classic(toZero).Decide(State{}, Reading{Time: start, Queue: Queue{MessageCount: Known(0)}})
	r := Reading{Time: start.Add(time.Hour), Queue: Queue{MessageCount: Known(0)}}
	if _, d := classic(nil).Decide(restarted(t, s), r); d.Desired != 1 {
		t.Errorf("%d tasks, want the new minimum of 1: %s", d.Desired, d.Reason)
	}
}
