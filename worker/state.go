package worker

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

const (
	// A job that begins asks ECS again if the last answer is this old. A refusal is the only sign of a scale-in.
	recheckAfter = time.Minute
	// renewAfter keeps a long job's grant nearly whole, against the time when renewals are refused.
	renewAfter = 10 * time.Minute
	retryAfter = 5 * time.Second
	never      = time.Duration(math.MaxInt64)
)

// A state is what is known of the task's protection.
type state struct {
	// Held is true from asking until a release is confirmed: a lost reply may have been a grant.
	Held bool
	// Expires is the time until which the task is surely protected.
	Expires time.Time
	// Refusal is the last answer, if that was no. It stands until AskAt.
	Refusal        *Error
	AskAt, RenewAt time.Time
	TurnEnds       time.Time
	Released       time.Time
}

func (p *Protector) turnOver() bool {
	return p.state.Held && p.options.Turn > 0 && !time.Now().Before(p.state.TurnEnds)
}

func resting() *Error {
	return &Error{codeResting, "the task takes no job for now, so that ECS can stop it", true}
}

// admit reports whether a job may begin.
func (p *Protector) admit(ctx context.Context) error {
	s := &p.state
	if p.turnOver() {
		return resting()
	}
	if !time.Now().Before(s.AskAt) {
		p.protect(ctx)
		p.nudge()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A call that failed takes nothing from an earlier grant that has long to run.
	harmless := s.Refusal == nil || s.Refusal.Temporary && !s.Refusal.leaving()
	if harmless && time.Until(s.Expires) > p.options.Expiry/2 {
		return nil
	} else if s.Refusal == nil {
		return &Error{Message: "the grant is about to expire", Temporary: true}
	}
	return new(*s.Refusal)
}

func (p *Protector) protect(ctx context.Context) {
	s, o, sent := &p.state, &p.options, time.Now()
	// A short gap gave ECS no chance to stop the task, so the turn goes on.
	if !s.Held && sent.Sub(s.Released) >= o.Rest {
		s.TurnEnds = sent.Add(spread(o.Turn))
	}
	refusal := p.agent.set(ctx, int(o.Expiry/time.Minute))
	if refusal != nil && (s.Refusal == nil || s.Refusal.Code != refusal.Code) && ctx.Err() == nil {
		o.Log.Warn("the task's protection was not granted", "error", refusal, "jobs", p.jobs.Load(), "protectedFor", max(0, time.Until(s.Expires)).Round(time.Second).String())
	}
	s.Held = s.Held || refusal == nil || refusal.unanswered()
	switch {
	case refusal == nil:
		s.Refusal = nil
		s.Expires = sent.Add(o.Expiry)
		s.AskAt, s.RenewAt = sent.Add(min(recheckAfter, o.Expiry/4)), sent.Add(min(renewAfter, o.Expiry/4))
	case ctx.Err() != nil: // one caller gave up, which is no answer for the others
	default:
		s.Refusal = refusal
		// A whole fleet can be refused at once, and its retries share one request budget.
		s.AskAt = time.Now().Add(spread(min(3*retryAfter, o.Expiry/12)))
		s.RenewAt = time.Now().Add(spread(min(recheckAfter, o.Expiry/12)))
	}
}

// tend renews a busy task's protection and releases an idle one's. It returns when to look again.
func (p *Protector) tend(last bool) (time.Duration, error) {
	s := &p.state
	if p.options.AgentURI == "" {
		return never, nil
	}
	if p.jobs.Load() > 0 {
		if !time.Now().Before(s.RenewAt) {
			p.protect(context.Background())
		}
		return time.Until(s.RenewAt), nil
	}
	if alone, err := p.shared.leave(); !alone || !s.Held {
		return retryIf(err), err
	}
	// Between one short-lived process and the next the task is unprotected, and would never be refused.
	if last && p.shared != nil && s.Refusal == nil {
		p.protect(context.Background())
	}
	leaving := s.Refusal.leaving() || p.turnOver()
	if left := time.Until(p.lastEnd.Load().Add(p.options.Linger)); left > 0 && !leaving && !last {
		return left, nil
	}
	err := p.release(leaving)
	// After the last look nobody is left to try again.
	for tries := 1; last && tries < 3 && err != nil; tries++ {
		time.Sleep(time.Second)
		err = p.release(leaving)
	}
	return retryIf(err), err
}

func (p *Protector) release(rest bool) error {
	s := &p.state
	// Even a call that fails may have taken effect.
	s.Expires = time.Time{}
	// A refusal keeps its pause, or a failing ECS would be asked without a break.
	if s.Refusal == nil {
		s.AskAt = time.Time{}
	}
	if refusal := p.agent.set(context.Background(), 0); refusal != nil {
		return fmt.Errorf("release the task: %w", refusal)
	}
	s.Held, s.Released = false, time.Now()
	if rest {
		s.Refusal, s.AskAt = resting(), s.Released.Add(p.options.Rest)
	}
	return nil
}

func retryIf(err error) time.Duration {
	if err != nil {
		return spread(retryAfter)
	}
	return never
}

// spread keeps tasks that started together from acting together.
func spread(d time.Duration) time.Duration { return d - time.Duration(rand.Float64()*float64(d)/4) }
