package status

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spillway/spillway/internal/terminal"
)

const unknownCell = "-"

// WriteTables prints a report for a terminal.
func WriteTables(w io.Writer, r Report) error {
	out := bufio.NewWriter(w) // keeps its first error, which Flush returns
	fmt.Fprintln(out, terminal.Text(headline(r)))
	writeTable(out, "PROBLEM\tOF\tFOR\tDETAIL", r.Problems, func(p ProblemGroup) []string {
		subject := strings.TrimSpace(string(p.Scope) + " " + p.Name)
		if p.Count > 1 {
			subject += fmt.Sprintf(" and %d more", p.Count-1)
		}
		return []string{p.Kind, subject, age(p.Since, r.Time), p.Message}
	})
	writeTable(out, "SERVICE\tBACKLOG\tWAIT\tRUNNING\tDESIRED\tLIMIT\tWHY", r.Services, serviceCells)
	writeTable(out, "TIER\tSPOT\tON-DEMAND\tBACKFILL\tWHY", r.Tiers, tierCells)
	writeTable(out, "SOURCE\tLAST GOOD\tINTERVAL\tREAD TAKES\tFAILED\tHEALTH", r.Sources, func(s Source) []string {
		took, health := &s.Took, "healthy"
		if s.LastGood.IsZero() {
			took, health = nil, "not read yet"
		}
		return []string{s.Name, age(s.LastGood, r.Time), seconds(&s.Interval), seconds(took), fmt.Sprintf("%d/%d", s.Failures, s.Reads), why(s.Problems, health)}
	})
	return out.Flush()
}

func headline(r Report) string {
	text := "Spillway " + r.Version
	if !r.Leading {
		return text + " stands by; " + r.Leader.String() + "."
	}
	text += " leads"
	if r.DryRun {
		text += " in a dry run, and changes nothing"
	}
	if t := r.Totals; t.Services > 0 {
		text += fmt.Sprintf(". Services: %d, with problems: %d, paused: %d. Tasks: %d running, %d desired", t.Services, t.WithProblems, t.Paused, t.Running, t.Desired)
	}
	if r.Matched < r.Totals.Services {
		text += fmt.Sprintf(". Services that match: %d", r.Matched)
	}
	return text + "."
}

func writeTable[Row any](out *bufio.Writer, heading string, rows []Row, cells func(Row) []string) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\n", heading, "\n")
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(views(cells(row), terminal.Text), "\t"))
	}
	_ = table.Flush() // out keeps the error
}

func serviceCells(s Service) []string {
	backlog, running, desired, limit := unknownCell, unknownCell, unknownCell, s.Limit
	if s.Backlog != nil {
		backlog = strconv.FormatFloat(*s.Backlog, 'f', 0, 64)
	}
	if !slices.Contains([]*int{s.Running, s.Desired, s.Decided}, nil) {
		if running, desired = strconv.Itoa(*s.Running), strconv.Itoa(*s.Desired); *s.Decided != *s.Desired {
			desired += fmt.Sprint(" -> ", *s.Decided)
		}
	}
	if s.Pause != nil {
		if limit = "paused"; !s.Pause.Until.IsZero() {
			limit += " until " + s.Pause.Until.Local().Format("Jan 2 15:04")
		}
	}
	wait := seconds(s.ExpectedWait)
	if s.MaxWait > 0 {
		wait += "/" + seconds(&s.MaxWait)
	}
	return []string{s.ID, backlog, wait, running, desired, cmp.Or(limit, unknownCell), why(s.Problems, s.Reason)}
}

func tierCells(t Tier) []string {
	if t.Time.IsZero() {
		return []string{t.Name, unknownCell, unknownCell, unknownCell, why(t.Problems, "waiting for the first reading")}
	}
	return []string{
		t.Name, fmt.Sprintf("%d/%d", t.SpotReady, t.SpotWanted), fmt.Sprintf("%d/%d", t.OnDemandReady, t.OnDemandWanted),
		strconv.Itoa(t.Backfill), why(t.Problems, t.Reason),
	}
}

func why(problems []Problem, otherwise string) string {
	if len(problems) > 0 {
		return problems[0].Kind + ": " + problems[0].Message
	}
	return otherwise
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return unknownCell
	}
	return max(0, now.Sub(since)).Round(time.Second).String()
}

func seconds(s *float64) string {
	switch {
	case s == nil:
		return unknownCell
	case *s < 1:
		return (time.Duration(math.Ceil(*s*1000)) * time.Millisecond).String()
	case *s > 48*3600: // and perhaps more than a Duration holds
		return fmt.Sprintf("%.3gd", *s/(24*3600))
	}
	return (time.Duration(math.Round(*s)) * time.Second).String()
}
