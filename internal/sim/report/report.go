// Package report presents simulated runs side by side, as a table, as JSON and as a page.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sim"
	"github.com/spillway/spillway/internal/terminal"
)

// Version is that of the JSON form. Fields may be added within a version.
const Version = 1

// A Report is one scenario played against one or more configurations.
type Report struct {
	Version int       `json:"version"`
	Service string    `json:"service"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	// LateAfter is the wait in seconds above which a message is late, or 0.
	LateAfter float64   `json:"lateAfterSeconds,omitempty"`
	Price     float64   `json:"pricePerTaskHour"`
	Settings  []Setting `json:"settings"`
	Notes     []string  `json:"notes,omitempty"`
	Runs      []Run     `json:"runs"`
}

// A Setting is one thing that the result rests on, and the flag that changes it.
type Setting struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	Flag    string `json:"flag"`
	Assumed bool   `json:"assumed"` // the user did not give it
}

// A Run is what one configuration came to.
type Run struct {
	Config      string  `json:"config"`
	Messages    int     `json:"messages"`
	Unfinished  int     `json:"unfinished"`
	Redelivered int     `json:"redelivered"`
	Wait        Waits   `json:"waitSeconds"`
	TaskHours   float64 `json:"taskHours"`
	IdleHours   float64 `json:"idleTaskHours"`
	Cost        float64 `json:"cost"`
	Changes     int     `json:"changes"`
	PeakTasks   int     `json:"peakTasks"`
	PeakBacklog int     `json:"peakBacklog"`
	// LateShare is from 0 to 1, and absent when no wait is late.
	LateShare *float64                   `json:"lateShare,omitempty"`
	Troubles  map[policy.Trouble]float64 `json:"troubleSeconds,omitempty"`

	series []sim.Point
}

// Waits are in seconds.
type Waits struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	Max  float64 `json:"max"`
}

// Add appends a configuration's result. LateAfter and Price must be set.
func (r *Report) Add(config string, result *sim.Result) {
	w := &result.Waits
	run := Run{
		Config: config, Messages: result.Messages, Unfinished: result.Unfinished, Redelivered: result.Redelivered,
		Wait:      Waits{w.Mean(), w.Quantile(0.5), w.Quantile(0.9), w.Quantile(0.95), w.Quantile(0.99), w.Max()},
		TaskHours: result.TaskHours, IdleHours: max(0, result.TaskHours-result.BusyHours), Cost: result.TaskHours * r.Price,
		Changes: result.Changes, PeakTasks: result.PeakTasks, PeakBacklog: result.PeakBacklog,
		Troubles: map[policy.Trouble]float64{}, series: result.Series,
	}
	if r.LateAfter > 0 {
		run.LateShare = new(result.LateShare())
	}
	for trouble, length := range result.Troubles {
		run.Troubles[trouble] = length.Seconds()
	}
	r.Runs = append(r.Runs, run)
}

// JSON writes the report for programs.
func (r *Report) JSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(r)
}

// Table writes the report for a terminal.
func (r *Report) Table(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(out, "%s\n\n", r.title())
	for _, s := range r.Settings {
		fmt.Fprintf(out, "%s\t%s\t%s\n", s.Name, terminal.Text(s.Value), s.source())
	}
	fmt.Fprintln(out)
	for _, run := range r.Runs {
		fmt.Fprint(out, "\t", terminal.Text(run.Config))
	}
	fmt.Fprintln(out)
	for _, row := range r.rows() {
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	if len(r.Notes) > 0 {
		fmt.Fprintln(out)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(out, terminal.Text(note))
	}
	return out.Flush()
}

func (r *Report) title() string {
	return fmt.Sprintf("Simulation of %s over %s", r.Service, Span(r.Seconds))
}

func (s Setting) source() string {
	if s.Assumed {
		return "assumed; set " + s.Flag
	}
	return s.Flag
}

// rows are the figures: a name, then a cell for each run.
func (r *Report) rows() (rows [][]string) {
	add := func(name string, cell func(*Run) string) {
		row := []string{name}
		for i := range r.Runs {
			row = append(row, cell(&r.Runs[i]))
		}
		rows = append(rows, row)
	}
	first := &r.Runs[0]
	compared := func(format string, of func(*Run) float64) func(*Run) string {
		return func(run *Run) string {
			if run == first || of(first) == 0 {
				return fmt.Sprintf(format, of(run))
			}
			return fmt.Sprintf(format+" (%+.0f%%)", of(run), math.Round(100*(of(run)/of(first)-1))+0)
		}
	}
	add("Messages", func(run *Run) string { return grouped(run.Messages) })
	if r.LateAfter > 0 {
		add("Later than "+Span(r.LateAfter), func(run *Run) string { return fmt.Sprintf("%.2f%%", 100**run.LateShare) })
	}
	add("Wait, median", func(run *Run) string { return Span(run.Wait.P50) })
	add("Wait, 90th percentile", func(run *Run) string { return Span(run.Wait.P90) })
	add("Wait, 99th percentile", func(run *Run) string { return Span(run.Wait.P99) })
	add("Wait, longest", func(run *Run) string { return Span(run.Wait.Max) })
	add("Task-hours", compared("%.1f", func(run *Run) float64 { return run.TaskHours }))
	add("Idle task-hours", compared("%.1f", func(run *Run) float64 { return run.IdleHours }))
	add("Cost", compared("$%.2f", func(run *Run) float64 { return run.Cost }))
	add("Changes of count", func(run *Run) string { return grouped(run.Changes) })
	add("Most tasks", func(run *Run) string { return grouped(run.PeakTasks) })
	add("Largest backlog", func(run *Run) string { return grouped(run.PeakBacklog) })
	add("Unfinished at the end", func(run *Run) string { return grouped(run.Unfinished) })
	if slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Redelivered > 0 }) {
		add("Jobs cut off by a scale-in", func(run *Run) string { return grouped(run.Redelivered) })
	}
	troubles := map[policy.Trouble]float64{}
	for _, run := range r.Runs {
		maps.Copy(troubles, run.Troubles)
	}
	for _, trouble := range slices.Sorted(maps.Keys(troubles)) {
		add("Reported "+string(trouble), func(run *Run) string { return Span(run.Troubles[trouble]) })
	}
	return rows
}
