package status

import (
	"cmp"
	"math"
	"slices"

	"github.com/spillway/spillway/internal/controller"
)

// current drops what a standby remembers from when it led: it is no longer true.
func current(s controller.Snapshot) controller.Snapshot {
	if s.Leading {
		s.Leader = controller.Leader{}
	} else {
		s.Feeds, s.Services, s.Tiers = nil, nil, nil
	}
	return s
}

func report(s controller.Snapshot, q query) Report {
	found := q.find(s.Services)
	r := Report{
		Time: s.Time, DryRun: s.DryRun, Leading: s.Leading, Leader: Leader(s.Leader),
		Totals: totals(s), Problems: groups(s), Matched: len(found),
		Sources: views(s.Feeds, sourceView), Tiers: views(s.Tiers, tierView), Services: views(q.page(found), serviceView),
	}
	slices.SortStableFunc(r.Sources, func(a, b Source) int { return cmp.Compare(len(b.Problems), len(a.Problems)) })
	slices.SortStableFunc(r.Tiers, func(a, b Tier) int { return cmp.Compare(len(b.Problems), len(a.Problems)) })
	// Each service with a twin is a tier, so these lists can be as long as that of the services.
	r.Tiers = slices.DeleteFunc(r.Tiers, q.missesTier)
	r.Sources, r.Tiers = r.Sources[:min(q.limit, len(r.Sources))], r.Tiers[:min(q.limit, len(r.Tiers))]
	return r
}

// views is never nil, so that an empty list is [] in JSON.
func views[From, To any](all []From, view func(From) To) []To {
	out := make([]To, len(all))
	for i, one := range all {
		out[i] = view(one)
	}
	return out
}

func problemView(p controller.Problem) Problem { return Problem{string(p.Kind), p.Message, p.Since} }

func sourceView(f controller.FeedStatus) Source {
	return Source{f.Name, f.Interval.Seconds(), f.Took.Seconds(), f.LastGood, f.Reads, f.Failures, views(f.Problems, problemView)}
}

func tierView(t controller.TierStatus) Tier {
	return Tier{t.Name, t.Time, t.SpotWanted, t.SpotReady, t.OnDemandWanted, t.OnDemandReady, t.Backfill, t.Reason, views(t.Problems, problemView)}
}

func serviceView(s *controller.ServiceStatus) Service {
	r, d := &s.Reading, &s.Decision
	v := Service{
		ID: s.ID, Sources: append([]string{}, s.Feeds...), Time: r.Time, Pause: (*Pause)(s.Pause), Problems: views(s.Problems, problemView),
		Backlog: r.MessageCount.Pointer(), ReceiveRate: r.MessageReceiveRate.Pointer(), MaxWait: s.MaxWait.Seconds(),
	}
	switch {
	case s.Decided:
		v.Running, v.Desired, v.Decided, v.Min, v.Max = &r.Running, &r.Desired, &d.Desired, &d.Bounds.Min, &d.Bounds.Max
		v.ExpectedWait, v.Schedule, v.Limit, v.Reason = d.ExpectedWait.Pointer(), d.Bounds.Schedule, string(d.Limit), d.Reason
	case r.Time.IsZero():
		v.Reason = "waiting for the first reading"
	default:
		v.Reason = "the task counts are not known"
	}
	return v
}

func totals(all controller.Snapshot) Totals {
	t := Totals{Services: len(all.Services), Tiers: len(all.Tiers), Sources: len(all.Feeds)}
	for i := range all.Services {
		s := &all.Services[i]
		if len(s.Problems) > 0 {
			t.WithProblems++
		}
		if s.Pause != nil {
			t.Paused++
		}
		if s.Reading.MessageCount.Known {
			t.Backlog = min(t.Backlog+s.Reading.MessageCount.N, math.MaxFloat64) // JSON has no infinity
		} else {
			t.UnknownBacklog++
		}
		if s.Decided {
			t.Desired += s.Reading.Desired
			t.Running += s.Reading.Running
		}
	}
	return t
}

// eachProblem visits causes before their effects, and each kind once for each thing that has it.
func eachProblem(s controller.Snapshot, visit func(Scope, string, controller.Problem)) {
	all := func(scope Scope, name string, problems []controller.Problem) {
		for i, p := range problems {
			if !slices.ContainsFunc(problems[:i], func(earlier controller.Problem) bool { return earlier.Kind == p.Kind }) {
				visit(scope, name, p)
			}
		}
	}
	all(ScopeController, "", s.Problems)
	for _, f := range s.Feeds {
		all(ScopeSource, f.Name, f.Problems)
	}
	for _, t := range s.Tiers {
		all(ScopeTier, t.Name, t.Problems)
	}
	for i := range s.Services {
		all(ScopeService, s.Services[i].ID, s.Services[i].Problems)
	}
}

// groups keeps the list of problems short when one outage touches thousands of services.
// A source that is down is one problem: its services show the effect in their own rows.
func groups(s controller.Snapshot) []ProblemGroup {
	found := []ProblemGroup{}
	eachProblem(s, func(scope Scope, name string, p controller.Problem) {
		index := func(scope Scope) int {
			return slices.IndexFunc(found, func(g ProblemGroup) bool { return g.Scope == scope && g.Kind == string(p.Kind) })
		}
		if p.Shared && index(ScopeSource) >= 0 {
			return
		}
		i := index(scope)
		if i < 0 {
			i, found = len(found), append(found, ProblemGroup{Problem: problemView(p), Scope: scope, Name: name, Advice: adviceOn(p.Kind)})
		}
		g := &found[i]
		if g.Count++; p.Since.Before(g.Since) {
			g.Problem, g.Name = problemView(p), name
		}
	})
	return found
}
