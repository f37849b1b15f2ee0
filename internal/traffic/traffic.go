// Package traffic supplies arrivals for a simulation, from a pattern, a recording or a CSV export.
package traffic

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on traffic.
const (
	MaxDuration = 366 * 24 * time.Hour
	MaxRate     = 1e9 // messages a second
	MaxCSVBytes = 128 << 20
)

// Traffic is arrivals over time.
type Traffic struct {
	Start    time.Time
	Duration time.Duration
	// Rate is messages a second, at a time since Start.
	Rate func(time.Duration) float64
	Peak float64 // the highest rate
	// Step is the usual time between a file's rows, and zero for a pattern.
	Step time.Duration
	// Service is a recording's, and Backlog and Tasks are where it began.
	Service        string
	Backlog, Tasks int
	// Notes say how a file was understood.
	Notes []string
}

// Options settle what a file leaves open. The zero value lets the file speak.
type Options struct {
	Service string // of a recording that has several
	Column  string // a name, or a number from 1
	Values  Values
	Dates   DateOrder
	Decimal Decimal
}

// Read takes a recording or a CSV file, told apart by how they begin.
func Read(file io.Reader, o Options) (*Traffic, error) {
	text := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	head, _ := text.Peek(512) // an error comes back with the next read
	if bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) || bytes.Contains(head, []byte(`"service":`)) {
		return readRecording(text, o.Service)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, errors.New("this is not a text file; unpack it, or save the sheet as CSV")
	}
	data, err := io.ReadAll(io.LimitReader(text, MaxCSVBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxCSVBytes {
		return nil, fmt.Errorf("a CSV file may have %d MiB; export a shorter time or a longer period", MaxCSVBytes>>20)
	}
	return readCSV(data, o)
}

// A tally is the running total of arrivals at rising times. Working from
// totals keeps every message, however the times fall between whole seconds.
type tally struct {
	times  []time.Duration
	totals []float64
}

func newTally() *tally { return &tally{[]time.Duration{0}, []float64{0}} }

func (t *tally) end() time.Duration { return t.times[len(t.times)-1] }

// add spreads messages from the tally's end until a later time.
func (t *tally) add(until time.Duration, messages float64) error {
	switch {
	case until > MaxDuration:
		return fmt.Errorf("the time is more than %d days after the first", MaxDuration/(24*time.Hour))
	case messages > MaxRate*(until-t.end()).Seconds():
		return fmt.Errorf("that is more than %.0f messages a second", MaxRate)
	}
	t.times, t.totals = append(t.times, until), append(t.totals, t.totals[len(t.totals)-1]+messages)
	return nil
}

func (t *tally) total(at time.Duration) float64 {
	i, _ := slices.BinarySearch(t.times, at+1)
	if i == len(t.times) {
		return t.totals[i-1]
	}
	part := float64(at-t.times[i-1]) / float64(t.times[i]-t.times[i-1])
	return t.totals[i-1] + part*(t.totals[i]-t.totals[i-1])
}

func (t *tally) traffic(start time.Time, step time.Duration) *Traffic {
	peak := 0.0
	for i := 1; i < len(t.times); i++ {
		peak = max(peak, (t.totals[i]-t.totals[i-1])/(t.times[i]-t.times[i-1]).Seconds())
	}
	return &Traffic{
		Start: start.UTC(), Duration: t.end(), Step: step, Peak: peak,
		Rate: func(at time.Duration) float64 { return max(0, t.total(at+time.Second)-t.total(at)) },
	}
}
