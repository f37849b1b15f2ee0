package agent

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/cloud"
)

// restore undoes a drain whose cause has passed.
func (a *Agent) restore(ctx context.Context) {
	s := a.snapshot()
	if s.Stopped {
		if a.StartCommand == "" {
			a.Log.Warn("the application was stopped, and no start command is set")
		}
		a.runHook(ctx, "start command", a.StartCommand, a.DrainTimeout, message{InstanceID: a.id})
	}
	if ctx.Err() != nil {
		return
	}
	a.failing.Store(false)
	a.update(func(s *state) { s.Stopped = false })
	if s.DetachedFrom != "" && !a.rejoin(ctx, s.DetachedFrom) {
		return
	}
	a.update(func(s *state) { s.DetachedFrom = "" })
	outcome := "back in service"
	for _, e := range s.Exits {
		if len(e.Targets) > 0 {
			join := func(ctx context.Context) error { return a.api.balancer(e.ref).join(ctx, e.Targets) }
			if a.insist(ctx, "cannot register again", join, "balancer", e.Name) != nil {
				outcome = "back in service, but not with every load balancer"
			}
		}
	}
	if ctx.Err() == nil {
		a.update(func(s *state) { s.Exits = nil })
		a.Log.Info(outcome)
	}
}

// rejoin puts a detached instance back in its group. One that the group will not take is
// terminated, as the group would have done: it has been replaced, and would be billed for ever.
func (a *Agent) rejoin(ctx context.Context, name string) bool {
	for attempt, pause := 1, 10*time.Second; ; attempt++ {
		err := persist(ctx, func(ctx context.Context) error {
			current, _, err := a.api.membership(ctx, a.id)
			if err != nil || current != "" {
				return err
			}
			return a.api.attach(ctx, name, a.id)
		})
		if err == nil {
			a.Log.Info("back in the group", "group", name)
			return true
		}
		a.report(ctx, "cannot rejoin the group", err, "group", name)
		if attempt >= 3 && ctx.Err() == nil {
			a.Log.Warn("terminating this instance, which no group manages")
			a.report(ctx, "this instance is running unmanaged: terminate it", cloud.NewAccounts(a.AWS).Terminate(ctx, a.id))
			pause = 5 * time.Minute
		}
		if !await.Time(ctx, pause) {
			return false
		}
	}
}
