package report

import (
	"strconv"
)

// Number writes n with three significant digits, or as a whole number if it has more.
func Number(n float64) string {
	if n >= 100 {
		return grouped(int(n + 0.5))
	}
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64) // what was just formatted parses
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// Span writes seconds in the unit that suits them.
func Span(seconds float64) string {
	size, unit := unitFor(seconds)
	return Number(seconds/size) + " " + unit
}

func unitFor(seconds float64) (size float64, name string) {
	switch {
	case seconds > 48*3600:
		return 24 * 3600, "days"
	case seconds >= 2*3600:
		return 3600, "h"
	case seconds > 120:
		return 60, "min"
	}
	return 1, "s"
}

func grouped(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
