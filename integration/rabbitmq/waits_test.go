package rabbitmq_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/spillway/spillway/internal/sim/report"
)

// An outcome is one run's waits and task time, in seconds.
type outcome struct{ mean, p50, p90, p99, tasks float64 }

const (
	copies = 6   // real services for each rule, half of them on quorum queues
	seeds  = 100 // simulated runs for each rule
	// horizon is how far task time is counted, and leaves time for the last messages.
	horizon = 120 * time.Second
)

// BenchmarkWaits prints the waits that consumers measure beside those that simulate
// predicts. The broker is not restarted, since the model has no outage that stops the work.
func BenchmarkWaits(b *testing.B) {
	w := newWorld(b)
	rules := []string{byWait, byCount}
	services := map[string][]*service{}
	for i := range copies {
		for _, rule := range rules {
			services[rule] = append(services[rule], w.add(fmt.Sprint("s", len(w.services)), []string{"classic", "quorum"}[i%2], rule))
			time.Sleep(rand.N(time.Second)) // a queue reports on a clock of its own
		}
	}
	w.play()
	w.finish()
	w.until(horizon)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, rule := range rules {
		var measured, simulated []outcome
		for _, s := range services[rule] {
			measured = append(measured, s.measured())
		}
		for seed := range seeds {
			simulated = append(simulated, w.predicted(services[rule][0], seed+1))
		}
		fmt.Fprintf(table, "\n%s\nseconds\tmeasured (range)\tsimulated (range)\tdifference\n", rule)
		for _, row := range []struct {
			name string
			of   func(outcome) float64
		}{
			{"mean wait", func(o outcome) float64 { return o.mean }},
			{"median wait", func(o outcome) float64 { return o.p50 }},
			{"90% wait", func(o outcome) float64 { return o.p90 }},
			{"99% wait", func(o outcome) float64 { return o.p99 }},
			{"task time", func(o outcome) float64 { return o.tasks }},
		} {
			got, gotText := summary(measured, row.of)
			want, wantText := summary(simulated, row.of)
			fmt.Fprintf(table, "%s\t%s\t%s\t%+.0f%%\n", row.name, gotText, wantText, 100*(want-got)/got)
		}
	}
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
}

func summary(outcomes []outcome, of func(outcome) float64) (mean float64, text string) {
	var all []float64
	for _, o := range outcomes {
		all, mean = append(all, of(o)), mean+of(o)/float64(len(outcomes))
	}
	return mean, fmt.Sprintf("%.1f (%.1f to %.1f)", mean, slices.Min(all), slices.Max(all))
}

func (s *service) measured() (o outcome) {
	var waits []float64
	for _, wait := range s.waits() {
		waits, o.mean = append(waits, wait.Seconds()), o.mean+wait.Seconds()/float64(len(s.messages))
	}
	slices.Sort(waits)
	o.p50, o.p90, o.p99 = waits[len(waits)/2], waits[len(waits)*9/10], waits[len(waits)*99/100]
	// As in simulate, the newest task stops first, and is paid for a minute at least.
	var launched []time.Time
	end := s.start.Add(horizon)
	for _, u := range s.Updates() {
		for u.Time.Before(end) && len(launched) < u.Desired {
			launched = append(launched, u.Time)
		}
		for ; u.Time.Before(end) && len(launched) > u.Desired; launched = launched[:len(launched)-1] {
			o.tasks += max(u.Time.Sub(launched[len(launched)-1]), time.Minute).Seconds()
		}
	}
	for _, at := range launched {
		o.tasks += end.Sub(at).Seconds()
	}
	return o
}

func (w *world) predicted(s *service, seed int) outcome {
	w.tb.Helper()
	var csv strings.Builder
	csv.WriteString("time,messages\n")
	for second, n := range traffic() {
		fmt.Fprintf(&csv, "%s,%d\n", s.start.Add(time.Duration(second)*time.Second).UTC().Format(time.RFC3339), n)
	}
	out, err := w.command(s.file, "simulate", "--json", "--traffic="+write(w.tb, w.tb.TempDir(), "traffic.csv", csv.String()),
		"--paced", "--tasks=0", "--start-up-spread=0", fmt.Sprint("--start-up=", startUp), fmt.Sprint("--job-time=", jobTime),
		fmt.Sprint("--slow-down=", slowAfter, ":0.5"), fmt.Sprint("--duration=", horizon), fmt.Sprint("--seed=", seed)).CombinedOutput()
	var r report.Report
	if err != nil || json.Unmarshal(out, &r) != nil {
		w.tb.Fatalf("simulate: %v\n%s", err, out)
	}
	run := r.Runs[0]
	return outcome{run.Wait.Mean, run.Wait.P50, run.Wait.P90, run.Wait.P99, run.TaskHours * 3600}
}
