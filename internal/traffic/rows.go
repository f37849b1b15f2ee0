package traffic

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// traffic turns a sheet's rows into arrivals.
func (s *sheet) traffic(values Values) (*Traffic, error) {
	s.passMidnight()
	// The AWS CLI lists points in no order, and other tools the newest first.
	slices.SortStableFunc(s.rows, byTime)
	step, err := s.step()
	if err != nil {
		return nil, err
	}
	if values == "" {
		if values, err = s.guessValues(); err != nil {
			return nil, err
		}
	}
	spread := s.spreadPeriods
	if values == Totals {
		spread = s.spreadTotals
	}
	arrivals := newTally()
	missing, err := spread(arrivals, values, step)
	if err != nil {
		return nil, err
	}
	if missing == arrivals.end() {
		return nil, fmt.Errorf("%s has too few values", s.describe(s.valueAt))
	}

	t := arrivals.traffic(time.UnixMilli(s.rows[0].time), step)
	meaning := map[Values]string{Counts: "messages per row", PerSecond: "messages a second", PerMinute: "messages a minute", PerHour: "messages an hour", Totals: "a running total"}
	t.Notes = []string{fmt.Sprintf("The file has a row every %s, and %s is read as %s (--values).", step, s.describe(s.valueAt), meaning[values])}
	if missing > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("The file has no values for %s, which count as no arrivals.", missing))
	}
	if s.footer != nil {
		t.Notes = append(t.Notes, fmt.Sprintf("From line %d on it has no times, and is left out.", s.footer.line))
	}
	return t, nil
}

// passMidnight puts a time that has no date on the day that is nearest to the row before, unless the times only rise.
func (s *sheet) passMidnight() {
	if !s.dateless || slices.IsSortedFunc(s.rows, byTime) {
		return
	}
	const day = 24 * 3600 * 1000
	for i := 1; i < len(s.rows); i++ {
		s.rows[i].time -= day * int64(math.Round(float64(s.rows[i].time-s.rows[i-1].time)/day))
	}
}

func byTime(a, b row) int { return cmp.Compare(a.time, b.time) }

func (s *sheet) since(r row) time.Duration {
	return time.Duration(r.time-s.rows[0].time) * time.Millisecond
}

// step is the period of one row. CloudWatch leaves out idle periods, so where
// every gap is a multiple of the shortest it is that, and otherwise the median.
func (s *sheet) step() (time.Duration, error) {
	first, last := s.rows[0], s.rows[len(s.rows)-1]
	if len(s.rows) < 2 {
		return 0, fmt.Errorf("line %d is the only row; two are needed to tell their period", first.line)
	}
	if last.time-first.time > MaxDuration.Milliseconds() {
		return 0, fmt.Errorf("line %d is more than %d days after line %d; correct the date or export less", last.line, MaxDuration/(24*time.Hour), first.line)
	}
	gaps := make([]time.Duration, len(s.rows)-1)
	for i := range gaps {
		if gaps[i] = s.since(s.rows[i+1]) - s.since(s.rows[i]); gaps[i] == 0 {
			return 0, fmt.Errorf("line %d has the same time as line %d; export one series, with seconds, in UTC", s.rows[i+1].line, s.rows[i].line)
		}
	}
	slices.Sort(gaps)
	// Any gap is a multiple of a second, so that proves nothing.
	if gaps[0] > time.Second && !slices.ContainsFunc(gaps, func(gap time.Duration) bool { return gap%gaps[0] != 0 }) {
		return gaps[0], nil
	}
	return gaps[(len(gaps)-1)/2], nil
}

func (s *sheet) guessValues() (Values, error) {
	labels := strings.ToLower(strings.Join(s.labels(s.valueAt), " "))
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(labels, word) })
	}
	switch unit := cmp.Or(s.unit, unitIn(labels)); {
	case unit != "":
		return unit, nil
	case has("approximatenumberofmessages", "backlog", "depth", "messages_ready"):
		return "", fmt.Errorf("%s looks like a backlog; export arrivals, such as the Sum of NumberOfMessagesSent, or say what it is with --values", s.describe(s.valueAt))
	case has("numberofmessages") && has("average", "minimum", "maximum", "samplecount", "sample count"):
		// The console's default statistic is Average, which is messages per request.
		return "", fmt.Errorf("%s is not a count of arrivals; export the statistic Sum, or say what it is with --values", s.describe(s.valueAt))
	case has("_total", "cumulative", "running total") && !has("increase(", "delta("), has("total") && s.onlyRises():
		return "", fmt.Errorf("%s may be a running total; add --values=total or --values=count", s.describe(s.valueAt))
	}
	return Counts, nil
}

func (s *sheet) onlyRises() bool {
	return s.rows[0].value < s.rows[len(s.rows)-1].value && slices.IsSortedFunc(s.rows, func(a, b row) int { return cmp.Compare(a.value, b.value) })
}

// spreadPeriods lets each row last until the next, or for one step where rows are missing.
func (s *sheet) spreadPeriods(arrivals *tally, values Values, step time.Duration) (missing time.Duration, err error) {
	for i, r := range s.rows {
		from := s.since(r)
		if from > arrivals.end() {
			missing += from - arrivals.end()
			_ = arrivals.add(from, 0) // within the span that step checked
		}
		length := step
		if i+1 < len(s.rows) && s.since(s.rows[i+1])-from <= step*3/2 {
			length = s.since(s.rows[i+1]) - from
		}
		switch {
		case r.value < 0:
			r.value, missing = 0, missing+length
		case values == PerSecond:
			r.value *= length.Seconds()
		case values == PerMinute:
			r.value *= length.Minutes()
		case values == PerHour:
			r.value *= length.Hours()
		}
		if err := arrivals.add(from+length, r.value); err != nil {
			return 0, fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	return missing, nil
}

// spreadTotals takes a total that falls to have restarted from zero.
func (s *sheet) spreadTotals(arrivals *tally, _ Values, _ time.Duration) (missing time.Duration, err error) {
	before := s.rows[0].value
	for _, r := range s.rows[1:] {
		messages := r.value
		switch {
		case r.value < 0:
			continue
		case before < 0:
			messages, missing = 0, s.since(r)
		case r.value >= before:
			messages -= before
		}
		before = r.value
		if err := arrivals.add(s.since(r), messages); err != nil {
			return 0, fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	return missing, nil
}
