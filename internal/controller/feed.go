package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A feed is a Feed and who reads it.
type feed struct {
	*Feed
	keys    []string
	readers map[string][]reader

	// Under the controller's lock:
	status FeedStatus
	turned time.Time
}

type reader struct {
	service *service
	input   int
}

func adoptFeeds(plan *Plan, old []*feed) []*feed {
	statuses := map[string]FeedStatus{}
	for _, f := range old {
		statuses[f.Name] = f.status
	}
	keys, feeds := plan.Keys(), make([]*feed, len(plan.Feeds))
	for i, f := range plan.Feeds {
		status := statuses[f.Name]
		status.Name, status.Interval = f.Name, max(f.Interval, status.Took)
		feeds[i] = &feed{Feed: f, keys: keys[f], readers: map[string][]reader{}, status: status}
	}
	return feeds
}

// every calls step at once and then at each interval, until ctx ends. A step that overruns is followed at once by the next.
func every(ctx context.Context, interval time.Duration, step func()) {
	for ctx.Err() == nil {
		next := time.NewTimer(interval)
		step()
		select {
		case <-next.C:
		case <-ctx.Done():
		}
	}
}

func (r *run) poll(f *feed) {
	every(r.ctx, f.Interval, func() {
		start := time.Now()
		r.mu.Lock()
		interval := f.status.Interval
		f.turned = start
		r.mu.Unlock()

		err := f.read(r.ctx, interval)
		if r.ctx.Err() == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			status := f.status.after(f.Interval, start, time.Since(start), err)
			status.Problems = r.track(f.status.Problems, status.Problems, "source", f.Name)
			f.status = status
		}
	})
}

var errLeftOut = errors.New("the source left it out of its reply")

// read gives each reader exactly one sample, as it arrives.
func (f *feed) read(ctx context.Context, interval time.Duration) error {
	var mu sync.Mutex
	seen := make(map[string]bool, len(f.keys))
	deliver := func(s Sample, shared bool) {
		mu.Lock()
		again := seen[s.Key]
		seen[s.Key] = true
		mu.Unlock()
		if again || ctx.Err() != nil {
			return
		}
		for _, r := range f.readers[s.Key] {
			r.service.receive(r.input, sample{Sample: s, at: time.Now(), interval: interval, shared: shared})
		}
	}
	err := f.Source.Read(ctx, f.keys, func(s Sample) { deliver(s, false) })
	for _, key := range f.keys {
		deliver(Sample{Key: key, Err: cmp.Or(err, errLeftOut)}, err != nil)
	}
	return err
}

// after is the status that follows one more read.
func (s FeedStatus) after(interval time.Duration, start time.Time, took time.Duration, err error) FeedStatus {
	before := s.Problems
	s.Reads++
	s.Problems = nil
	if doubt, ok := errors.AsType[Doubt](err); ok {
		s.Problems = []Problem{{Kind: ProblemDoubtful, Message: string(doubt)}}
	} else if err != nil {
		s.Failures++
		s.Problems = []Problem{{Kind: ProblemSource, Message: err.Error()}}
		return s
	}
	s.LastGood, s.Took, s.Interval = start, took, max(interval, took)
	if took > interval*11/10 {
		s.overran = start
		s.Problems = append(s.Problems, Problem{Kind: ProblemStretched, Message: fmt.Sprintf(
			"a full read within the request budget takes %s, so the polling interval of %s is stretched to that", took.Round(10*time.Millisecond), interval)})
	} else if i := slices.IndexFunc(before, func(p Problem) bool { return p.Kind == ProblemStretched }); i >= 0 && start.Sub(s.overran) < time.Minute {
		// At the edge of the budget, slow and quick reads take turns.
		s.Problems = append(s.Problems, before[i])
	}
	return s
}
