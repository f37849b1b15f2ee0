package controller

import (
	"slices"
	"time"
)

// track dates the problems that something has now, and logs those that began or ended.
// A problem that lasts is logged once, however its message drifts.
func (c *Controller) track(before, now []Problem, subject, name string) []Problem {
	if len(before)+len(now) == 0 {
		return nil
	}
	log := c.Log
	if subject != "" {
		log = log.With(subject, name)
	}
	for i := range now {
		p := &now[i]
		if j := slices.IndexFunc(before, p.continues); j >= 0 {
			p.Since = before[j].Since
		} else if p.Since = time.Now(); !p.Shared {
			log.Warn("problem", "kind", p.Kind, "detail", p.Message)
		}
	}
	for _, p := range before {
		if !p.Shared && !slices.ContainsFunc(now, func(other Problem) bool { return other.Kind == p.Kind }) {
			log.Info("problem over", "kind", p.Kind)
		}
	}
	return now
}

func (p *Problem) continues(other Problem) bool {
	return p.Kind == other.Kind && p.Shared == other.Shared
}

// Report shows a problem of the whole process until it is reported again with a nil error.
func (c *Controller) Report(kind ProblemKind, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	problems := slices.DeleteFunc(slices.Clone(c.problems), func(p Problem) bool { return p.Kind == kind })
	if err != nil {
		problems = append(problems, Problem{Kind: kind, Message: err.Error()})
	}
	c.problems = c.track(c.problems, problems, "", "")
}
