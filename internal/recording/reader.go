package recording

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"time"

	fastjson "github.com/segmentio/encoding/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spillway/spillway/internal/policy"
)

// MaxLine is the length of the longest line that is read.
const MaxLine = 1 << 20

// ErrCutShort matches the error of a line that ends in the middle of a reading, as a crash leaves one. Reading can go on.
var ErrCutShort = errors.New("the reading is cut short")

// A Reader reads a recording.
type Reader struct {
	lines *bufio.Scanner
	line  int
}

// NewReader returns a Reader that asks r for more only when it has no whole line left.
func NewReader(r io.Reader) *Reader {
	lines := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), MaxLine)
	return &Reader{lines: lines}
}

// Line is the number of the line that was read last.
func (r *Reader) Line() int { return r.line }

// Next returns the next reading, or io.EOF. Other errors name the line.
func (r *Reader) Next() (service string, reading policy.Reading, err error) {
	for r.lines.Scan() {
		r.line++
		// Files that were joined can have a byte order mark on any line.
		if text := bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF"))); len(text) > 0 {
			if service, reading, err = unmarshal(text); err != nil {
				err = fmt.Errorf("line %d: %w", r.line, err)
			}
			return service, reading, err
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return "", reading, fmt.Errorf("line %d is longer than %d MiB; %s", r.line+1, MaxLine>>20, oneALine)
	case err != nil:
		return "", reading, fmt.Errorf("line %d: %w", r.line+1, err)
	}
	return "", reading, io.EOF
}

const oneALine = "a recording has one JSON object on each line, and nothing else"

// An instant is RFC 3339, or one of the near misses that date(1), Python and SQL print.
type instant struct{ time.Time }

func (i *instant) UnmarshalJSON(data []byte) (err error) {
	text := strings.Replace(strings.Trim(string(data), `"`), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		// Go reads an offset of 24 hours, but will not write one.
		if i.Time, err = time.Parse(layout, text); err == nil {
			if _, offset := i.Zone(); max(offset, -offset) < 24*3600 {
				return nil
			}
		}
	}
	return fmt.Errorf("%.40s is not a time with a zone; write it like \"2027-01-04T00:00:05Z\"", data)
}

// A count of tasks may be written 3.0, as tools that have only floats do.
type count float64

func (c count) valid() bool { return c >= 0 && c <= math.MaxInt32 && c == count(int32(c)) }

func explain(err error, text []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if bytes.HasPrefix(text, []byte(`{"`)) && errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w after %.30q; remove the line, or join it to the rest of its object", ErrCutShort, text[max(0, len(text)-30):])
		}
		return fmt.Errorf("%w, at %.30q; %s", err, text[max(0, syntax.Offset-15):], oneALine)
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err
	case mismatch.Field == "":
		return fmt.Errorf("it holds a JSON %s; %s", mismatch.Value, oneALine)
	case mismatch.Type.Kind() == reflect.Float64:
		return fmt.Errorf("%q must be a number, without quotes; leave it out if it is unknown", mismatch.Field)
	}
	return fmt.Errorf("%q cannot be a JSON %.40s", mismatch.Field, mismatch.Value)
}

func unmarshal(text []byte) (string, policy.Reading, error) {
	var l line
	// The standard decoder would take most of replay's time, but its errors say more.
	if err := fastjson.Unmarshal(text, &l); err != nil {
		return "", policy.Reading{}, explain(cmp.Or(json.Unmarshal(text, new(line)), err), text)
	}
	switch {
	case l.Time.IsZero() || l.Service == "" || l.Desired == nil:
		return "", policy.Reading{}, errors.New(`a reading needs "time", "service" and "desired"`)
	case l.Running == nil:
		l.Running = l.Desired
	}
	if !l.Desired.valid() || !l.Running.valid() || !l.LimitTasks.valid() || l.Pause != nil && l.Pause.Count != nil && !count(*l.Pause.Count).valid() {
		return "", policy.Reading{}, errors.New("a count of tasks must be a whole number, and not negative")
	}
	if l.IntervalSeconds < 0 || l.IntervalSeconds > math.MaxInt32 {
		return "", policy.Reading{}, errors.New(`"intervalSeconds" is negative or too large`)
	}
	r := policy.Reading{
		Time: l.Time.Time, Desired: int(*l.Desired), Running: int(*l.Running), Deploying: l.Deploying, LateCounts: l.LateCounts, Pause: l.Pause,
		Interval: time.Duration(math.Round(l.IntervalSeconds * float64(time.Second))),
		Queue: policy.Queue{
			MessageCount: policy.Maybe(l.MessageCount), MessageReceiveRate: policy.Maybe(l.MessageReceiveRate),
			MessagesReceived: policy.Maybe(l.MessagesReceived), SpoolUsage: policy.Maybe(l.SpoolUsage), Unacknowledged: policy.Maybe(l.Unacknowledged),
			Origin: l.Origin, Partial: l.Partial, Approximate: l.Approximate, Feeds: policy.ConsumerLimit{Kind: l.Limit, Tasks: int(l.LimitTasks)},
		},
	}
	for name, value := range l.Metrics {
		r.Metrics = append(r.Metrics, policy.Metric{Name: name, Value: policy.Maybe(value)})
	}
	return l.Service, r, nil
}
