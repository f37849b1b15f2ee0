package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits far above any real setting, below which arithmetic cannot overflow.
const (
	maxInteger  = 1_000_000_000
	maxDuration = 366 * 24 * time.Hour
)

// decodeScalar goes by the text and the field's type, never by what YAML guessed:
// a quoted number is a number, and an all-digit password keeps its zeros.
func (at At) decodeScalar(into reflect.Value, f field, text string) {
	if len(f.enum) > 0 {
		i := slices.IndexFunc(f.enum, func(allowed string) bool { return strings.EqualFold(allowed, text) })
		if i < 0 {
			at.flaw("%.40q is not allowed; use one of: %s", text, strings.Join(f.enum, ", "))
			return
		}
		text = f.enum[i]
	}
	if err := setScalar(into, text); err != nil {
		at.flaw("%v", err)
	}
}

func setScalar(into reflect.Value, text string) error {
	if custom, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return custom.UnmarshalText([]byte(text))
	}
	k := kindOf(into.Type())
	if k == kindText {
		into.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	switch k {
	case kindBool:
		on := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		if !on && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(text)) {
			return fmt.Errorf("%.40q is neither true nor false", text)
		}
		into.SetBool(on)
	case kindDuration:
		d, err := ParseDuration(text)
		into.SetInt(int64(d))
		return err
	case kindNumber:
		n, err := parseNumber(text)
		into.SetFloat(n)
		return err
	default:
		n, err := parseNumber(text)
		if err == nil && (n != math.Trunc(n) || n > maxInteger) {
			return fmt.Errorf("%.40s is not a whole number up to %d", text, maxInteger)
		}
		into.SetInt(int64(n))
		return err
	}
	return nil
}

var errNegative = errors.New("is negative; use 0 or more")

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return 0, fmt.Errorf("%.40q is not a number; write it like 1500 or 0.5, with no unit or separator", text)
	case n < 0:
		return 0, errNegative
	}
	return n, nil
}

// ParseDuration reads a number of seconds, or text such as 2m or 1h30m.
func ParseDuration(text string) (time.Duration, error) {
	seconds, err := parseNumber(text)
	if err != nil && !errors.Is(err, errNegative) {
		d, parseErr := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if parseErr != nil {
			return 0, fmt.Errorf("%.40q is not a duration; write seconds, or text such as 30s, 2m or 1h", text)
		}
		seconds, err = d.Seconds(), nil
	}
	switch {
	case err != nil || seconds < 0:
		return 0, errNegative
	case seconds > maxDuration.Seconds():
		return 0, errors.New("is longer than a year; a bare number is seconds")
	}
	return time.Duration(math.Round(seconds * float64(time.Second))), nil
}
