// Package preflight tries a configuration's connections and permissions, and changes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/terminal"
	"github.com/spillway/spillway/internal/wire"
)

// A Verdict is how one check went.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "FAILED"
)

// A Result is one thing that was tried.
type Result struct {
	Verdict     Verdict
	What, Found string
}

// Results are in the order of the configuration.
type Results []Result

const probeLimit = 30 * time.Second

// Run tries everything side by side, within the request budgets.
func Run(ctx context.Context, w *wire.Wiring) Results {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, job := range w.Jobs {
		jobs.Go(func() { job(ctx) })
	}
	// Probes go first, since one of them finds the conflicts that the services' rows show.
	var probes, rest []func() Results
	for _, p := range w.Probes {
		probes = append(probes, func() Results { return Results{probe(ctx, p)} })
	}
	keys := w.Keys()
	for _, feed := range w.Feeds {
		rest = append(rest, func() Results { return read(ctx, feed, keys[feed]) })
	}
	for _, s := range w.Services {
		rest = append(rest, func() Results { return Results{count(ctx, s)} })
	}
	return append(all(probes), all(rest)...)
}

func all(checks []func() Results) Results {
	results := make([]Results, len(checks))
	var group errgroup.Group
	group.SetLimit(200)
	for i, check := range checks {
		group.Go(func() error {
			results[i] = check()
			return nil
		})
	}
	_ = group.Wait() // failures are results
	return slices.Concat(results...)
}

func probe(ctx context.Context, p wire.Probe) Result {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	switch found, err := p.Try(ctx); {
	case err == nil:
		return Result{OK, p.What, found}
	case p.Optional:
		return Result{Warning, p.What, err.Error()}
	default:
		return Result{Failed, p.What, err.Error()}
	}
}

func read(ctx context.Context, feed *controller.Feed, keys []string) (results Results) {
	var mu sync.Mutex
	samples := map[string]controller.Sample{}
	err := feed.Source.Read(ctx, keys, func(s controller.Sample) {
		mu.Lock()
		defer mu.Unlock()
		samples[s.Key] = s
	})
	if _, doubt := errors.AsType[controller.Doubt](err); doubt {
		results = Results{{Warning, feed.Name, err.Error()}}
	} else if err != nil {
		results = Results{{Failed, feed.Name, err.Error()}}
	}
	for _, key := range keys {
		if s, ok := samples[key]; ok {
			results = append(results, judge(feed.Name+": "+key, s))
		} else if err == nil {
			results = append(results, Result{Failed, feed.Name + ": " + key, "no reading"})
		}
	}
	return results
}

func judge(what string, s controller.Sample) Result {
	switch q := s.Queue; {
	case s.Err != nil:
		return Result{Failed, what, s.Err.Error()}
	case s.Metric.Known:
		return Result{OK, what, fmt.Sprintf("%.6g", s.Metric.N)}
	case !q.MessageCount.Known:
		return Result{Failed, what, "the reply holds no usable value"}
	case q.Feeds.Kind != "" && q.Feeds.Tasks <= 1:
		return Result{Warning, what, fmt.Sprintf("%.0f messages; it can feed %d consumers (%s)", q.MessageCount.N, q.Feeds.Tasks, q.Feeds.Kind)}
	default:
		return Result{OK, what, fmt.Sprintf("%.0f messages", q.MessageCount.N)}
	}
}

func count(ctx context.Context, s controller.Service) Result {
	what := "service " + s.ID
	counts, err := s.Target.Refresh(ctx, budget.Routine)
	var remarks []string
	for _, p := range counts.Problems {
		remarks = append(remarks, p.Message)
	}
	switch {
	case err != nil:
		return Result{Failed, what, err.Error()}
	case !counts.Known:
		return Result{Failed, what, strings.Join(remarks, "; ")}
	case counts.Late:
		remarks = append(remarks, "these are from Container Insights, so allow ecs:DescribeServices")
	case counts.Desired == 0 && s.Policy.Min > 0:
		remarks = append(remarks, "it stays parked until someone sets a count")
	}
	found := fmt.Sprintf("%d desired, %d running", counts.Desired, counts.Running)
	if len(remarks) > 0 {
		return Result{Warning, what, found + "; " + strings.Join(remarks, "; ")}
	}
	return Result{OK, what, found}
}

// Failed counts the checks that failed.
func (results Results) Failed() (n int) {
	for _, r := range results {
		if r.Verdict == Failed {
			n++
		}
	}
	return n
}

// Print writes a table.
func (results Results) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RESULT\tTRIED\tFOUND")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%s\t%s\n", r.Verdict, terminal.Text(r.What), terminal.Text(r.Found))
	}
	fmt.Fprintln(table, "\nPermissions to change things, such as ecs:UpdateService, cannot be tried. 'spillway iam' prints them all.")
	return table.Flush()
}
