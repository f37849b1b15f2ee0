package traffic

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// readCSV reads the file in every dialect that could matter. It must come out the same in all that fit.
func readCSV(data []byte, o Options) (*Traffic, error) {
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	separator := separatorOf(data)
	var fits, furthest *sheet
	for queue := []dialect{{cmp.Or(o.Dates, DayFirst), cmp.Or(o.Decimal, DecimalPoint)}}; len(queue) > 0; queue = queue[1:] {
		s := &sheet{dialect: queue[0], calendar: calendar{order: queue[0].dates}, column: o.Column}
		s.err = s.read(data, separator)
		if o.Dates == "" && s.dates == DayFirst && s.decimal == cmp.Or(o.Decimal, DecimalPoint) && (s.ordered || s.err != nil) {
			queue = append(queue, dialect{MonthFirst, s.decimal})
		}
		// Between commas, a point is a decimal point.
		if o.Decimal == "" && s.decimal == DecimalPoint && (s.sawComma || s.sawPoint && separator != ',' || s.err != nil) {
			queue = append(queue, dialect{s.dates, DecimalComma})
		}
		switch {
		case s.err != nil:
			if furthest == nil || len(s.rows) > len(furthest.rows) {
				furthest = s
			}
		case fits == nil:
			fits = s
		default:
			if err := fits.agree(s); err != nil {
				return nil, err
			}
		}
	}
	if fits == nil {
		return nil, furthest.err
	}
	return fits.traffic(o.Values)
}

// separatorOf looks at the end of the file, where there are no titles. A comma comes last since it may be part of a number.
func separatorOf(data []byte) rune {
	tail := bytes.TrimSpace(data)
	tail = tail[max(0, len(tail)-4096):]
	for _, separator := range "\t;|" {
		lines, with := 0, 0
		for line := range bytes.Lines(tail) {
			if bytes.ContainsAny(line, digits) {
				lines++
				if bytes.ContainsRune(line, separator) {
					with++
				}
			}
		}
		if 2*with > lines {
			return separator
		}
	}
	return ','
}

type record struct {
	line  int
	cells []string
}

func (r record) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

type row struct {
	line  int
	time  int64   // Unix milliseconds
	value float64 // negative if blank
}

// A sheet is a CSV file as read in one dialect.
type sheet struct {
	dialect
	calendar
	column string

	header          []record
	timeAt, valueAt int
	readTime        func(cell string) (time.Time, bool)
	clockApart      bool // the time of day is in the column after the date
	width           int

	rows               []row
	unit               Values
	footer             *record
	sawPoint, sawComma bool
	err                error
}

const mostHeaderRows = 100_000 // rows with a time and no value yet are among them

func (s *sheet) read(data []byte, separator rune) error {
	file := csv.NewReader(bytes.NewReader(data))
	file.Comma, file.FieldsPerRecord, file.TrimLeadingSpace = separator, -1, separator != '\t'
	found := false
	for found || len(s.header) < mostHeaderRows {
		cells, err := file.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if !found && errors.Is(err, csv.ErrBareQuote) {
			continue // a title, or a query written above the table
		} else if err != nil {
			return err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		line, _ := file.FieldPos(0)
		switch r := (record{line, cells}); {
		case len(cells) == 0 || strings.HasPrefix(cells[0], "#") && len(cells) == 1:
		case found:
			err = s.add(r)
		case s.findColumns(r):
			found, err = true, s.begin(r)
		default:
			s.header = append(s.header, r)
		}
		if err != nil {
			return err
		}
	}
	if !found {
		return s.noData()
	}
	return nil
}

func (s *sheet) noData() error {
	const want = "no row has both a time and a number, like 2026-03-04 11:30:00,120"
	if len(s.header) == 0 {
		return errors.New("the file is empty")
	}
	last := s.header[len(s.header)-1]
	return fmt.Errorf("%s; line %d is %.80q", want, last.line, strings.Join(last.cells, ","))
}

func (s *sheet) isNumber(cell string) bool { _, _, ok := number(cell, s.decimal); return ok }

func (s *sheet) add(r record) error {
	text := r.cell(s.timeAt)
	if !strings.ContainsAny(text, digits) {
		// A row of totals is fine if no data follows.
		s.footer = cmp.Or(s.footer, &record{r.line, r.cells})
		return nil
	}
	if s.footer != nil {
		return fmt.Errorf("line %d: %.40q is not a time, and more data follows; keep one table in the file", s.footer.line, s.footer.cell(s.timeAt))
	}
	if s.clockApart {
		text += " " + r.cell(s.timeAt+1)
	}
	at, ok := s.readTime(text)
	if !ok {
		return fmt.Errorf("line %d: %.40q is not a time like those of the other rows; write it like 2026-03-04 11:30:00", r.line, text)
	}
	value, err := s.value(r)
	if err != nil {
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	s.rows = append(s.rows, row{r.line, at.UnixMilli(), value})
	return nil
}

func (s *sheet) value(r record) (float64, error) {
	if s.width > 1 && len(r.cells) > s.width && s.isNumber(r.cells[s.width]) {
		return 0, fmt.Errorf("it has %d cells and the header has %d; put a number that holds a comma in quotes", len(r.cells), s.width)
	}
	if other := s.numberIn(r, s.valueAt); other >= 0 && s.column == "" {
		return 0, fmt.Errorf("both %s and %s hold numbers; name the arrivals with --column", s.describe(s.valueAt), s.describe(other))
	}
	cell := r.cell(s.valueAt)
	if blank(cell) {
		return -1, nil
	}
	s.sawPoint, s.sawComma = s.sawPoint || strings.Contains(cell, "."), s.sawComma || strings.Contains(cell, ",")
	n, unit, ok := number(cell, s.decimal)
	if !ok || n < 0 {
		return 0, fmt.Errorf("%.40q in %s is not a number of messages; correct it or leave it blank", cell, s.describe(s.valueAt))
	}
	if s.unit = cmp.Or(s.unit, unit); unit != "" && unit != s.unit {
		return 0, fmt.Errorf("%.40q is %s, but earlier rows are %s", cell, unit, s.unit)
	}
	return n, nil
}

// agree names the first cell that two dialects read differently.
func (s *sheet) agree(other *sheet) error {
	for i, a := range s.rows[:min(len(s.rows), len(other.rows))] {
		date := func(r row) string { return time.UnixMilli(r.time).UTC().Format("2 January 2006") }
		if b := other.rows[i]; a.time != b.time {
			return fmt.Errorf("line %d: the date may be %s or %s; add --dates=%s or --dates=%s", a.line, date(a), date(b), s.dates, other.dates)
		} else if a.value != b.value {
			return fmt.Errorf("line %d: the number may be %g or %g; add --decimal=%s or --decimal=%s", a.line, a.value, b.value, s.decimal, other.decimal)
		}
	}
	return nil
}
