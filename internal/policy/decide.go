package policy

import "strconv"

// Decide returns the count that the service should have, and the state for the next reading.
func (p *Policy) Decide(s State, r Reading) (State, Decision) {
	d := draft{policy: p, state: s, reading: r, missing: p.missing(&r)}
	d.state.noteOutcome(r.Desired)
	d.state.coverage = p.cover(s.coverage, &r, d.missing == "")
	if d.missing == "" && p.hasNewSignal(&s, &r) {
		d.state.coverage.since = r.Time
	}
	p.remember(&d.state, &r)
	d.Bounds = p.Bounds
	if p.Schedule != nil {
		d.Bounds = p.Schedule(r.Time)
	}
	// While a schedule allows zero, a zero parks nothing. It does not end an earlier parking either.
	d.state.OurZero, d.state.parked = s.OurZero || d.Bounds.Min == 0 && !s.parked, false

	// Each rule may overrule those before it, and says so in the reason.
	d.followLoad()
	d.voiceConcern()
	d.limitStep()
	d.coolDown()
	d.wake()
	d.feedConsumers()
	d.keepLastTask()
	d.keepInBounds()
	d.guardScaleIn()
	d.raiseWhenBlind()
	d.stayParked()
	d.obeyPause()

	d.state.proposed = proposal{r.Time, r.Desired, d.Desired}
	d.state.OurZero = d.Limit != LimitParked && (d.Desired == 0 || r.Desired == 0) && (d.state.OurZero || r.Desired > 0 || p.Min == 0)
	return d.state, d.Decision
}

// A draft is a decision on its way through the rules.
type draft struct {
	Decision
	policy  *Policy
	state   State
	reading Reading
	missing Signal
	concern concern
}

func (d *draft) rising() bool  { return d.Desired > d.reading.Desired }
func (d *draft) falling() bool { return d.Desired < d.reading.Desired }

func (d *draft) overrule(count int, limit Limit, why string) {
	d.Desired, d.Limit = count, limit
	d.Reason += "; " + why
}

func (d *draft) quietLongEnough() bool {
	wait := d.policy.QuietPeriod
	if d.reading.Approximate {
		wait = max(wait, settleTime)
	}
	return d.state.coverage.quiet(d.reading.Time) >= wait
}

func (d *draft) followLoad() {
	p, r := d.policy, &d.reading
	var n need
	if p.MaxWait > 0 {
		n = d.forWait()
	}
	for _, t := range p.Targets {
		// Idle tasks use some CPU and memory too, which must not keep the last one alive.
		if !t.Signal.averaged() || d.Bounds.Min > 0 || !d.quietLongEnough() {
			n = n.or(p.forTarget(t, &d.state, r))
		}
	}
	d.Desired, d.Reason = min(r.Desired, max(n.in, n.out)), n.whyIn
	if n.out > r.Desired {
		d.Desired, d.Reason = n.out, n.whyOut
	}
	switch {
	case d.missing != "" && d.Reason == "":
		d.Trouble, d.Reason = TroubleUnknown, string(d.missing)+" is unknown"
	case d.missing != "":
		d.Trouble, d.Reason = TroubleUnknown, d.Reason+"; "+string(d.missing)+" is unknown"
	case d.Reason == "":
		d.Reason = "no load"
	}
}

func (d *draft) limitStep() {
	from, out, in := d.reading.Desired, d.policy.Out.MaxStep, d.policy.In.MaxStep
	switch {
	case out > 0 && min(d.Desired, d.Bounds.Max) > from+out:
		d.overrule(from+out, LimitStep, "scale-out adds at most "+tasks(out)+" a step")
	case in > 0 && max(d.Desired, d.Bounds.Min) < from-in && d.missing == "":
		d.overrule(from-in, LimitStep, "scale-in stops at most "+tasks(in)+" a step")
	}
}

func (d *draft) coolDown() {
	r := &d.reading
	switch {
	case d.rising() && r.Desired < d.Bounds.Max:
		if left := d.state.LastOut.Add(d.policy.Out.Cooldown).Sub(r.Time); left > 0 && d.policy.Out.Cooldown > 0 {
			d.overrule(r.Desired, LimitCooldown, "scale-out cooldown has "+duration(left)+" left")
		}
	case d.falling() && r.Desired > d.Bounds.Min:
		if left := d.state.LastIn.Add(d.policy.In.Cooldown).Sub(r.Time); left > 0 && d.policy.In.Cooldown > 0 {
			d.overrule(r.Desired, LimitCooldown, "scale-in cooldown has "+duration(left)+" left")
		}
	}
}

// wake starts one task for any message, whatever the targets and the cooldown say.
func (d *draft) wake() {
	r := &d.reading
	if r.Desired > 0 || d.Desired > 0 || !r.hasWork() {
		return
	}
	why := number(max(r.MessageCount.N, r.Unacknowledged.N)) + " queued and no task running: waking the service"
	if d.Limit == "" && d.missing == "" {
		d.Desired, d.Reason = 1, why
		return
	}
	d.overrule(1, d.Limit, why)
}

// feedConsumers caps scale-out only, so that it never stops a hot standby.
func (d *draft) feedConsumers() {
	feeds := d.reading.Feeds
	if feeds.Kind == LimitEgressOff && d.reading.hasWork() {
		d.Trouble = TroubleEgressOff
	}
	most := max(feeds.Tasks, d.reading.Desired)
	if feeds.Kind == "" || d.Desired <= most || most >= d.Bounds.Max {
		return
	}
	why := "the queue can feed only " + tasks(feeds.Tasks)
	switch feeds.Kind {
	case LimitEgressOff:
		why = "the queue's egress is off, so more tasks would get nothing"
	case LimitExclusive:
		why += ", as it is exclusive"
	case LimitPartitions:
		why += ", its partition count"
	case LimitBindCount:
		why += ", its bind limit"
	}
	d.overrule(most, feeds.Kind, why)
}

func (d *draft) keepLastTask() {
	switch r := &d.reading; {
	case d.Desired > 0 || r.Desired == 0 || d.Bounds.Min > 0 || d.missing != "":
	case r.LateCounts:
		d.overrule(1, LimitLateCounts, "the last task stays, since Container Insights is silent at zero")
	case !d.quietLongEnough():
		d.overrule(1, LimitQuiet, "the last task stays until the queue has been quiet for "+duration(d.policy.QuietPeriod))
	default:
		d.Reason += "; quiet for " + duration(d.state.coverage.quiet(r.Time))
	}
}

func (d *draft) keepInBounds() {
	by := ""
	if d.Bounds.Schedule != "" {
		by = " by schedule " + d.Bounds.Schedule
	}
	switch {
	case d.Desired > d.Bounds.Max:
		if d.rising() && d.Trouble == "" && d.Bounds.Min < d.Bounds.Max {
			d.Trouble = TroubleAtMaximum
		}
		d.overrule(d.Bounds.Max, LimitMaximum, "the maximum is "+strconv.Itoa(d.Bounds.Max)+by)
	case d.Desired < d.Bounds.Min && (d.missing == "" || d.reading.Desired < d.Bounds.Min):
		d.overrule(d.Bounds.Min, LimitMinimum, "the minimum is "+strconv.Itoa(d.Bounds.Min)+by)
	}
}

// guardScaleIn comes after the bounds because it overrules them too.
func (d *draft) guardScaleIn() {
	r := &d.reading
	window, watched := d.policy.inWindow(r), d.state.coverage.watched(r.Time)
	switch {
	case !d.falling():
	case d.missing != "":
		d.overrule(r.Desired, LimitUnknown, "no scale-in until it is known")
	case r.Deploying:
		d.overrule(r.Desired, LimitDeployment, "no scale-in during a deployment")
	case watched < window:
		d.overrule(r.Desired, LimitWindow, "no scale-in until readings cover the "+duration(window)+" window")
	}
}

func (d *draft) raiseWhenBlind() {
	floor := min(d.policy.Blind.Tasks, d.Bounds.Max)
	if feeds := d.reading.Feeds; feeds.Kind != "" {
		floor = min(floor, feeds.Tasks)
	}
	if blind := lasted(d.state.coverage.unknownSince, d.reading.Time); blind >= d.policy.Blind.After && d.Desired < floor {
		d.overrule(floor, LimitBlindFloor, "after "+duration(blind)+" unreadable, the floor is "+strconv.Itoa(floor))
	}
}

func (d *draft) stayParked() {
	if d.reading.Desired == 0 && d.policy.Min > 0 && !d.state.OurZero {
		d.Desired, d.Limit, d.Trouble, d.state.parked = 0, LimitParked, TroubleParked, true
		d.Reason = "parked: someone else set the count to 0; set it to 1 or more to resume scaling"
	}
}

func (d *draft) obeyPause() {
	pause := d.reading.Pause
	if pause == nil {
		return
	}
	d.Desired, d.Trouble = d.reading.Desired, ""
	if pause.Count != nil {
		d.Desired = *pause.Count
	}
	if d.reading.LateCounts && d.reading.Desired > 0 {
		d.Desired = max(d.Desired, 1)
	}
	d.Limit, d.Reason = LimitPaused, "paused at "+tasks(d.Desired)
}
