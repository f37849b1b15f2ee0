package status

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"runtime"
	runtimemetrics "runtime/metrics"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

// compressFrom is a number of services. With fewer, a compressor's megabyte is far more than it saves.
const compressFrom = 500

func (s *server) metrics(w http.ResponseWriter, r *http.Request) {
	snapshot := current(s.controller.Snapshot())
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	var out io.Writer = w
	if len(snapshot.Services) >= compressFrom && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only on a bad level
		defer zipped.Close()
		out = zipped
	}
	e := &exposition{out: bufio.NewWriterSize(out, 32<<10)}
	s.processMetrics(e, snapshot)
	problemMetrics(e, snapshot)
	sourceMetrics(e, snapshot.Feeds)
	tierMetrics(e, snapshot.Tiers)
	serviceMetrics(e, snapshot.Services)
	_ = e.out.Flush() // the caller has gone
}

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

func timestamp(t time.Time) policy.Value {
	return policy.Value{N: float64(t.Unix()), Known: !t.IsZero()}
}

func whole(n int, known bool) policy.Value { return policy.Value{N: float64(n), Known: known} }

func (s *server) processMetrics(e *exposition, snapshot controller.Snapshot) {
	memory := []runtimemetrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	runtimemetrics.Read(memory)
	one := func(name, help string, value float64, labels ...string) {
		e.family(name, help)
		e.sample(value, labels...)
	}
	one("spillway_build_info", "The version that is running.", 1, "version", s.Version)
	one("spillway_leading", "1 on the replica that scales, 0 on a standby.", flag(snapshot.Leading))
	one("spillway_dry_run", "1 if nothing is changed.", flag(snapshot.DryRun))
	one("spillway_alive", "0 if a control loop is stuck.", flag(s.controller.Alive()))
	one("spillway_memory_bytes", "Memory that the Go runtime holds.", float64(memory[0].Value.Uint64()-memory[1].Value.Uint64()))
	one("go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
	one("process_start_time_seconds", "When the process began to serve.", timestamp(s.started).N)
}

func problemMetrics(e *exposition, snapshot controller.Snapshot) {
	counts := map[string]float64{}
	e.family("spillway_problem", "1 for each problem that something has now.")
	eachProblem(snapshot, func(scope Scope, name string, p controller.Problem) {
		counts[string(p.Kind)]++
		if scope == ScopeController {
			e.sample(1, "kind", string(p.Kind), "scope", string(scope))
		} else {
			e.sample(1, "kind", string(p.Kind), "scope", string(scope), string(scope), name)
		}
	})
	e.family("spillway_problems", "How many things have each kind of problem.")
	for _, k := range kinds {
		e.sample(counts[k.kind], "kind", k.kind)
	}
}

// familiesOf returns a function that writes one family with a sample for each item. An unknown value has no sample.
func familiesOf[T any](e *exposition, items []T, label string, name func(*T) string) func(string, string, func(*T) policy.Value) {
	return func(family, help string, value func(*T) policy.Value) {
		e.family(family, help)
		for i := range items {
			if v := value(&items[i]); v.Known {
				e.sample(v.N, label, name(&items[i]))
			}
		}
	}
}

func sourceMetrics(e *exposition, feeds []controller.FeedStatus) {
	type feed = controller.FeedStatus
	each := familiesOf(e, feeds, "source", func(f *feed) string { return f.Name })
	each("spillway_source_reads_total", "Reads of the source, failed ones included.", func(f *feed) policy.Value { return whole(f.Reads, true) })
	each("spillway_source_read_failures_total", "Reads that failed.", func(f *feed) policy.Value { return whole(f.Failures, true) })
	each("spillway_source_read_duration_seconds", "How long the last good read took.", func(f *feed) policy.Value {
		return policy.Value{N: f.Took.Seconds(), Known: !f.LastGood.IsZero()}
	})
	each("spillway_source_interval_seconds", "The time between reads.", func(f *feed) policy.Value { return policy.Known(f.Interval.Seconds()) })
	each("spillway_source_last_success_timestamp_seconds", "When the last good read began.", func(f *feed) policy.Value { return timestamp(f.LastGood) })
}

func tierMetrics(e *exposition, tiers []controller.TierStatus) {
	type tier = controller.TierStatus
	each := familiesOf(e, tiers, "tier", func(t *tier) string { return t.Name })
	capacity := func(family, help string, n func(*tier) int) {
		each(family, help, func(t *tier) policy.Value { return whole(n(t), !t.Time.IsZero()) })
	}
	capacity("spillway_tier_spot_wanted", "Instances or tasks wanted on Spot.", func(t *tier) int { return t.SpotWanted })
	capacity("spillway_tier_spot_ready", "Those ready on Spot.", func(t *tier) int { return t.SpotReady })
	capacity("spillway_tier_on_demand_wanted", "Those wanted On-Demand, backfill included.", func(t *tier) int { return t.OnDemandWanted })
	capacity("spillway_tier_on_demand_ready", "Those ready On-Demand.", func(t *tier) int { return t.OnDemandReady })
	capacity("spillway_tier_backfill", "Those asked for On-Demand in Spot's place.", func(t *tier) int { return t.Backfill })
}

func serviceMetrics(e *exposition, services []controller.ServiceStatus) {
	type service = controller.ServiceStatus
	each := familiesOf(e, services, "service", func(s *service) string { return s.ID })
	tasks := func(family, help string, n func(*service) int) {
		each(family, help, func(s *service) policy.Value { return whole(n(s), s.Decided) })
	}
	each("spillway_service_backlog_messages", "Messages waiting or not yet acknowledged.", func(s *service) policy.Value { return s.Reading.MessageCount })
	each("spillway_service_expected_wait_seconds", "How long a message that arrives now should take.", func(s *service) policy.Value { return s.Decision.ExpectedWait })
	each("spillway_service_max_wait_seconds", "The maxMessageWait that is configured.", func(s *service) policy.Value {
		return policy.Value{N: s.MaxWait.Seconds(), Known: s.MaxWait > 0}
	})
	tasks("spillway_service_running_tasks", "Tasks running.", func(s *service) int { return s.Reading.Running })
	tasks("spillway_service_desired_tasks", "The desired count, as last read.", func(s *service) int { return s.Reading.Desired })
	tasks("spillway_service_decided_tasks", "The count of the last decision.", func(s *service) int { return s.Decision.Desired })
	tasks("spillway_service_max_tasks", "The maximum in force.", func(s *service) int { return s.Decision.Bounds.Max })
	each("spillway_service_change_failures_total", "Changes of count that failed.", func(s *service) policy.Value { return whole(s.FailedChanges, true) })

	e.family("spillway_service_changes_total", "Changes of count that were made.")
	for i := range services {
		e.sample(float64(services[i].ScaleOuts), "service", services[i].ID, "direction", "out")
		e.sample(float64(services[i].ScaleIns), "service", services[i].ID, "direction", "in")
	}
	e.family("spillway_service_limit", "1 for the limit that holds the count back, if one does.")
	for i := range services {
		if limit := services[i].Decision.Limit; limit != "" {
			e.sample(1, "service", services[i].ID, "limit", string(limit))
		}
	}
}
