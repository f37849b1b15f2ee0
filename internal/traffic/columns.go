package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// findColumns reports whether a record has a time and a number, and notes where.
func (s *sheet) findColumns(r record) bool {
	s.readTime = s.written
	s.timeAt = slices.IndexFunc(r.cells, func(cell string) bool { _, ok := s.written(cell); return ok })
	_, isClock := clock(r.cell(s.timeAt + 1))
	s.clockApart = s.timeAt >= 0 && isClock && !strings.Contains(r.cells[s.timeAt], ":")
	if s.timeAt < 0 && !s.findNumberedTime(r) && !s.findElapsedTime(r) {
		return false
	}
	s.valueAt = s.numberIn(r, -1)
	return s.valueAt >= 0
}

func (s *sheet) findElapsedTime(r record) bool {
	for i, cell := range r.cells {
		if unit := elapsedUnit(s.name(i)); unit > 0 {
			if _, ok := elapsed(cell, unit); ok {
				s.timeAt, s.readTime = i, func(cell string) (time.Time, bool) { return elapsed(cell, unit) }
				return true
			}
		}
	}
	return false
}

// findNumberedTime prefers a column that is called a time, since a count can look like one.
func (s *sheet) findNumberedTime(r record) bool {
	for i, cell := range r.cells {
		name := strings.ToLower(s.name(i))
		if _, ok := numbered(cell); ok && (s.timeAt < 0 && (i == 0 || name == "") || strings.Contains(name, "time") || strings.Contains(name, "date")) {
			s.timeAt, s.readTime = i, numbered
		}
	}
	return s.timeAt >= 0
}

// numberIn finds a column with a number, other than the time and the one given.
func (s *sheet) numberIn(r record, but int) int {
	for i, cell := range r.cells {
		if i != s.timeAt && i != but && s.isNumber(cell) {
			return i
		}
	}
	return -1
}

// labels are what the header rows say above a column, the lowest first. CloudWatch's console writes five such rows.
func (s *sheet) labels(column int) []string {
	var labels []string
	for _, r := range slices.Backward(s.header[max(0, len(s.header)-8):]) {
		if label := r.cell(column); len(r.cells) > 1 && !blank(label) {
			labels = append(labels, label)
		}
	}
	return labels
}

func (s *sheet) name(column int) string { return cmp.Or(s.labels(column)...) }

func (s *sheet) describe(column int) string {
	if name := s.name(column); name != "" {
		return fmt.Sprintf("column %d (%.60q)", column+1, name)
	}
	return fmt.Sprint("column ", column+1)
}

// begin ends the header, given the first record that is surely data.
func (s *sheet) begin(first record) error {
	// Rows just above it may be data with a blank or a mistake, which must not pass for a header.
	end := len(s.header)
	for end > 0 && s.mayBeData(s.header[end-1]) {
		end--
	}
	early := append(slices.Clone(s.header[end:]), first)
	s.header, s.dateless = s.header[:end], false // a title may hold a time of day
	for _, r := range s.header {
		s.width = max(s.width, len(r.cells))
	}
	if err := s.chooseColumn(max(s.width, len(first.cells))); err != nil {
		return err
	}
	for _, r := range early {
		if err := s.add(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *sheet) mayBeData(r record) bool {
	cell := r.cell(s.timeAt)
	_, timed := s.written(cell)
	digit := strings.IndexAny(cell, digits)
	return timed || digit == 0 && len(r.cells) > 1 || digit > 0 && s.isNumber(r.cell(s.valueAt))
}

func (s *sheet) chooseColumn(width int) error {
	if s.column == "" {
		return nil
	}
	var all []string
	var matches []int
	for i := range width {
		if i == s.timeAt {
			continue
		}
		all = append(all, s.describe(i))
		if s.column == strconv.Itoa(i+1) || slices.ContainsFunc(s.labels(i), func(label string) bool { return strings.EqualFold(label, s.column) }) {
			matches = append(matches, i)
		}
	}
	if len(matches) != 1 {
		return fmt.Errorf("--column=%s matches %d columns; there are %.400s", s.column, len(matches), strings.Join(all, ", "))
	}
	s.valueAt = matches[0]
	return nil
}
