package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/cloud"
)

// A site is what the agent has learnt ahead of time, so that a drain need not ask.
// Its maps are replaced, never changed.
type site struct {
	addresses  map[netip.Addr]string
	group      group
	groupKnown bool
	cluster    ref // zero if none
	balancers  map[ref]standing
}

type standing struct {
	traits
	view
}

func (a *Agent) known() site {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.site
}

func (a *Agent) learn(change func(*site)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.site)
}

// named reports whether the settings name the load balancers, in place of the group.
func (s Settings) named() bool { return len(s.TargetGroupARNs)+len(s.LoadBalancerNames) > 0 }

// refs lists the balancers to leave, as far as they are known.
func (a *Agent) refs() []ref {
	known := a.known()
	refs := slices.Clone(known.group.balancers)
	if a.named() {
		refs = refsOf(a.TargetGroupARNs, a.LoadBalancerNames)
	}
	if known.cluster != (ref{}) {
		refs = append(refs, known.cluster)
	}
	return refs
}

func (a *Agent) learnAddresses(ctx context.Context) error {
	addresses, err := a.metadata.addresses(ctx)
	a.learn(func(s *site) {
		if err == nil || s.addresses == nil {
			s.addresses = addresses
		}
	})
	return err
}

func (a *Agent) learnCluster(ctx context.Context) error {
	if a.ECSAgentURL == "" {
		return nil
	}
	cluster, err := a.askECSAgent(ctx)
	if err == nil {
		a.learn(func(s *site) { s.cluster = cluster })
	}
	return err
}

// keepFresh surveys often at first, while a new instance is still being registered, then
// seldom enough that a whole fleet uses a tenth of the account's ELB calls for each balancer.
func (a *Agent) keepFresh(ctx context.Context) {
	s := survey{Agent: a, allowed: map[string]bool{}}
	for pause := 15 * time.Second; ; {
		size := 0
		if !a.draining() {
			size = s.run(ctx)
		}
		if !await.Time(ctx, jitter(pause)) {
			return
		}
		pause = min(2*pause, max(5*time.Minute, time.Duration(size)*4*time.Second))
	}
}

// A survey finds the instance's balancers, and the problems that a drain would meet.
type survey struct {
	*Agent
	allowed        map[string]bool // calls that IAM has let through
	summary        string
	told, problems map[string]bool // in the last survey, and in this one
}

// run returns the size of the largest balancer.
func (s *survey) run(ctx context.Context) (size int) {
	s.told, s.problems = s.problems, map[string]bool{}
	s.check(ctx, "instance metadata", s.learnAddresses(ctx))
	s.check(ctx, "ECS", briefly(ctx, s.learnCluster))
	s.check(ctx, "Auto Scaling group", briefly(ctx, s.learnGroup))
	registered := []string{}
	for _, r := range s.refs() {
		found := s.visit(ctx, r)
		if size = max(size, found.size); len(found.active) > 0 {
			registered = append(registered, r.Name)
		}
	}
	g := s.known().group
	if g.name != "" {
		s.check(ctx, g.name, briefly(ctx, s.learnHook))
		g = s.known().group
	}
	s.probeAll(ctx, g)
	if len(s.refs()) == 0 && s.known().groupKnown {
		s.check(ctx, "load balancers", errors.New("none found; name them with --target-group-arn or --load-balancer-name"))
	}
	if summary := fmt.Sprint(g.name, g.hook.name, registered); summary != s.summary && ctx.Err() == nil {
		s.summary = summary
		s.Log.Info("ready to drain", "group", g.name, "hook", g.hook.name, "registeredWith", registered)
	}
	return size
}

func (s *survey) visit(ctx context.Context, r ref) standing {
	b, found := s.api.balancer(r), s.known().balancers[r]
	s.check(ctx, r.Name, briefly(ctx, func(ctx context.Context) error { return b.describe(ctx, &found.traits) }))
	s.check(ctx, r.Name, briefly(ctx, func(ctx context.Context) error { return s.refresh(ctx, b, &found) }))
	s.learn(func(s *site) {
		balancers := map[ref]standing{}
		maps.Copy(balancers, s.balancers)
		balancers[r], s.balancers = found, balancers
	})
	if found.delayKnown && found.delay == 0 {
		s.check(ctx, r.Name, errors.New("it does not drain, so leaving it cuts requests in flight; turn connection draining on, or set a deregistration delay"))
	}
	return found
}

// refresh replaces the view, unless the balancer cannot be read.
func (a *Agent) refresh(ctx context.Context, b balancer, found *standing) error {
	v, err := b.look(ctx, self{a.id, a.known().addresses}, found.traits)
	if code := cloud.Code(err); err == nil || code == "TargetGroupNotFound" || code == "LoadBalancerNotFound" {
		found.view = v
	}
	return err
}

// probeAll tries each change that a drain makes, on an instance that does not exist.
func (s *survey) probeAll(ctx context.Context, g group) {
	for _, r := range s.refs() {
		s.probe(ctx, r.Name, "leave", func(ctx context.Context) error { return s.api.balancer(r).leave(ctx, r.nobody()) })
	}
	if g.name != "" && !s.KeepInGroup {
		s.probe(ctx, g.name, "detach", func(ctx context.Context) error { return s.api.detach(ctx, g.name, nobody, false) })
		// Attaching raises the desired capacity for each instance named, so this names none.
		s.probe(ctx, g.name, "attach", func(ctx context.Context) error { return s.api.attach(ctx, g.name) })
	}
	if g.hook.name != "" {
		s.probe(ctx, g.name, "heartbeat", func(ctx context.Context) error { return s.api.heartbeat(ctx, g, nobody) })
		s.probe(ctx, g.name, "complete", func(ctx context.Context) error { return s.api.complete(ctx, g, nobody) })
	}
}

// probe makes a call once, and again at each survey only while it is denied or unanswered.
func (s *survey) probe(ctx context.Context, resource, purpose string, call func(context.Context) error) {
	if s.allowed[resource+" "+purpose] || s.draining() {
		return
	}
	switch err := within(ctx, callTimeout, call); {
	case cloud.Denied(err):
		s.check(ctx, resource, err)
	case err == nil || refused(err):
		s.allowed[resource+" "+purpose] = true
	}
}

// check logs a problem, unless the last survey had it too.
func (s *survey) check(ctx context.Context, subject string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			s.check(ctx, subject, err)
		}
		return
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	problem := subject + " " + explain(err).Error()
	if s.problems[problem] = true; s.told[problem] {
		return
	}
	if cloud.Denied(err) {
		s.Log.Warn("missing permission: a drain will go on without this call", "on", subject, "error", explain(err))
	} else {
		s.Log.Warn("problem found ahead of a drain", "on", subject, "error", explain(err))
	}
}
