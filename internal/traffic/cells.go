package traffic

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how to read 03/04/2026.
type DateOrder string

// Decimal says how to read 1,234 and 1.234.
type Decimal string

// Values says what the numbers in a column are.
type Values string

// The choices for each.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"

	DecimalPoint Decimal = "point"
	DecimalComma Decimal = "comma"

	Counts    Values = "count" // messages in the row's period
	PerSecond Values = "per-second"
	PerMinute Values = "per-minute"
	PerHour   Values = "per-hour"
	Totals    Values = "total" // a running total
)

// A dialect is one way to read the cells that can be read in two.
type dialect struct {
	dates   DateOrder
	decimal Decimal
}

// A calendar reads times. Rows in a run share a date, so it remembers the last.
type calendar struct {
	order    DateOrder
	lastText string
	lastDate time.Time
	// ordered is set once a date has depended on the order.
	ordered bool
	// dateless is set once a time of day has come without a date.
	dateless bool
}

// written reads a date, a time of day, or both. A time without a zone is UTC.
func (c *calendar) written(cell string) (time.Time, bool) {
	if len(cell) > 64 {
		return time.Time{}, false
	}
	dateText, clockText := cell, ""
	if untilColon, _, ok := strings.Cut(cell, ":"); ok {
		dateText = strings.TrimRight(untilColon, digits)
		dateText, clockText = strings.TrimRight(dateText, " ,T@"), cell[len(dateText):]
	}
	date, ok := c.date(dateText)
	if clockText == "" {
		return date, ok
	}
	sinceMidnight, isClock := clock(clockText)
	if dateText == "" {
		date, ok, c.dateless = anyMonday(), true, c.dateless || isClock
	}
	return date.Add(sinceMidnight), ok && isClock
}

const digits = "0123456789"

func (c *calendar) date(text string) (time.Time, bool) {
	if text == c.lastText {
		return c.lastDate, text != ""
	}
	if !strings.ContainsAny(text, digits) {
		return time.Time{}, false
	}
	ordered := []string{"2/1/2006", "2-1-2006", "2/1/06"}
	if c.order == MonthFirst {
		ordered = []string{"1/2/2006", "1-2-2006", "1/2/06"}
	}
	plain := []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006", "Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "Mon, 2 Jan 2006", "Mon Jan 2 2006"}
	for i, layout := range append(plain, ordered...) {
		if date, err := time.Parse(layout, text); err == nil {
			c.lastText, c.lastDate = text, date
			c.ordered = c.ordered || i >= len(plain)
			return date, true
		}
	}
	return time.Time{}, false
}

func clock(text string) (time.Duration, bool) {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.Join(strings.Fields(text), "")), "UTC"), "GMT")
	for _, layout := range []string{"15:04:05", "15:04:05Z07:00", "15:04", "3:04:05PM", "3:04PM", "15:04:05Z0700", "15:04:05Z07", "15:04Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), true
		}
	}
	return 0, false
}

// numbered reads a time from 2000 to 2100 as Unix time in any usual unit, or as a spreadsheet's day number.
func numbered(cell string) (time.Time, bool) {
	const from, to, day, spreadsheetEpoch = 946684800, 4102444800, 86400, 25569
	n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	for _, seconds := range []float64{n, n / 1e3, n / 1e6, n / 1e9, math.Round((n - spreadsheetEpoch) * day)} {
		if err == nil && seconds >= from && seconds < to {
			return time.UnixMilli(int64(math.Round(seconds * 1000))), true
		}
	}
	return time.Time{}, false
}

// elapsedUnit is the unit of a column whose name says that it is the time since the start, or zero.
func elapsedUnit(name string) time.Duration {
	words := slices.DeleteFunc(wordsIn(name), func(w string) bool { return w == "time" || w == "t" || w == "elapsed" || w == "in" })
	switch strings.Join(words, " ") {
	case "s", "sec", "second", "seconds":
		return time.Second
	case "min", "minute", "minutes":
		return time.Minute
	case "h", "hour", "hours":
		return time.Hour
	}
	return 0
}

func elapsed(cell string, unit time.Duration) (time.Time, bool) {
	n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if err != nil || !(n >= 0 && n <= float64(MaxDuration/unit)) {
		return time.Time{}, false
	}
	return anyMonday().Add(time.Duration(n * float64(unit))).Round(time.Millisecond), true
}

func wordsIn(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r < 'a' || r > 'z' })
}

// blank reports whether a cell is an exporter's way to say that there was no data.
func blank(cell string) bool {
	return slices.Contains([]string{"", "-", "NaN", "null", "undefined", "No data", "n/a", "N/A", "#N/A", "NA"}, cell)
}

// number reads a count with its thousands marks, and with the scale and unit that Grafana adds.
func number(cell string, decimal Decimal) (n float64, unit Values, ok bool) {
	end := strings.LastIndexAny(cell, digits) + 1
	text, suffix := cell[:end], strings.TrimSpace(cell[end:])
	scale := 1.0
	if suffix != "" {
		prefix, rest, _ := strings.Cut(suffix, " ")
		if s, scaled := map[string]float64{"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6}[prefix]; scaled {
			scale, suffix = s, rest
		}
		if unit = unitIn(suffix); unit == "" && suffix != "" {
			return 0, "", false
		}
	}

	point, marks := ".", ", '’\u00a0\u202f"
	if decimal == DecimalComma {
		point, marks = ",", "."+marks[1:]
	}
	whole, fraction, pointed := strings.Cut(text, point)
	if strings.ContainsAny(whole, marks) {
		groups := strings.FieldsFunc(whole, func(r rune) bool { return strings.ContainsRune(marks, r) })
		if len(groups) < 2 || len(groups[0]) > 3 || groups[0][0] == '0' || slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 }) {
			return 0, "", false
		}
		whole = strings.Join(groups, "")
	}
	if pointed {
		whole += "." + fraction
	}
	n, err := strconv.ParseFloat(whole, 64)
	return n * scale, unit, err == nil
}

// unitIn finds a unit of rate in a column's name or after a number.
func unitIn(text string) Values {
	joined := " " + strings.Join(wordsIn(strings.ReplaceAll(text, "/", " per ")), " ") + " "
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(joined, p) })
	}
	switch {
	case has(" per h ", " per hr ", " per hour ", "perhour "):
		return PerHour
	case has(" per m ", " per min ", " per minute ", "perminute ", " rpm "):
		return PerMinute
	case has(" per s ", " per sec ", " per second ", "persecond ", "persec ", " rps ", " mps ", " qps ", " tps "):
		return PerSecond
	case has(" rate ", " irate ", "receiverate ", "msgrate ") && !has(" per "):
		return PerSecond
	}
	return ""
}
