package agent

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/await"
)

const (
	spotPath  = "spot/instance-action"
	spotPoll  = 250 * time.Millisecond
	otherPoll = 2 * time.Second // these give minutes of warning
)

// A feed is one item of metadata. read puts its body into signals, unless the body is junk.
type feed struct {
	path string
	read func(s *signals, body string) error
}

// The legacy spot/termination-time is never read: it says nothing that this does not, and may be stale.
func spotFeed() []feed {
	return []feed{{spotPath, func(s *signals, body string) error {
		n, err := parseNotice(body)
		if err == nil {
			s.spot, s.spotKnown = n, true
		}
		return err
	}}}
}

func otherFeeds() []feed {
	return []feed{{"autoscaling/target-lifecycle-state", func(s *signals, body string) error {
		s.lifecycle, s.lifecycleKnown, s.served = body, true, s.served || body == "InService"
		return nil
	}}, {"events/maintenance/scheduled", func(s *signals, body string) error {
		next, err := parseRetirement(body)
		if err == nil {
			s.retirement, s.retirementKnown = next, true
		}
		return err
	}}, {"events/recommendations/rebalance", func(s *signals, body string) error {
		issued, err := parseRebalance(body)
		if err == nil {
			s.rebalance, s.rebalanceKnown = issued, true
		}
		return err
	}}}
}

// A reading is one attempt at a feed.
type reading struct {
	feed
	body string
	err  error
}

// watch polls feeds until ctx ends. The Spot notice has a watch of its own, so that nothing delays it.
func (a *Agent) watch(ctx context.Context, every time.Duration, feeds []feed, readings chan<- reading) {
	for await.Time(ctx, 0) {
		next := time.Now().Add(every)
		for _, f := range feeds {
			body, err := a.metadata.get(ctx, f.path)
			select {
			case readings <- reading{f, body, err}:
			case <-ctx.Done():
				return
			}
		}
		await.Time(ctx, time.Until(next))
	}
}

// take applies a reading. It logs a fault when it begins and when it ends, not four times a second.
func (a *Agent) take(r reading) {
	if r.err == nil {
		r.err = r.read(&a.signals, r.body)
	}
	if faulty := r.err != nil; faulty != a.faulty[r.path] {
		if a.faulty[r.path] = faulty; faulty {
			a.Log.Warn("cannot read instance metadata", "path", r.path, "error", r.err)
		} else {
			a.Log.Info("instance metadata is readable again", "path", r.path)
		}
	}
}
