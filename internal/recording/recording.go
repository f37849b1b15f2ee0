// Package recording reads and writes readings and decisions, one JSON object a line.
package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spillway/spillway/internal/policy"
)

// A line is format version 1. Fields may be added; none changes its meaning.
type line struct {
	Time               time.Time                  `json:"time"`
	Service            string                     `json:"service"`
	MessageCount       *float64                   `json:"messageCount,omitempty"`
	MessageReceiveRate *float64                   `json:"messageReceiveRate,omitempty"`
	MessagesReceived   *float64                   `json:"messagesReceived,omitempty"`
	SpoolUsage         *float64                   `json:"messageSpoolUsage,omitempty"`
	Unacknowledged     *float64                   `json:"unacknowledged,omitempty"`
	Metrics            map[policy.Signal]*float64 `json:"metrics,omitempty"`
	Desired            *int                       `json:"desired"`
	Running            *int                       `json:"running"`
	Origin             string                     `json:"origin,omitempty"`
	Partial            bool                       `json:"partial,omitempty"`
	Approximate        bool                       `json:"approximate,omitempty"`
	Limit              policy.Limit               `json:"consumerLimit,omitempty"`
	LimitTasks         int                        `json:"consumerLimitTasks,omitempty"`
	Deploying          bool                       `json:"deploying,omitempty"`
	LateCounts         bool                       `json:"lateCounts,omitempty"`
	Pause              *policy.Pause              `json:"pause,omitempty"`
	IntervalSeconds    float64                    `json:"intervalSeconds,omitempty"`
}

// Marshal returns a service's reading as one line.
func Marshal(service string, r policy.Reading) ([]byte, error) {
	l := line{
		Time: r.Time.UTC(), Service: service, Desired: &r.Desired, Running: &r.Running,
		MessageCount: r.MessageCount.Pointer(), MessageReceiveRate: r.MessageReceiveRate.Pointer(),
		MessagesReceived: r.MessagesReceived.Pointer(), SpoolUsage: r.SpoolUsage.Pointer(), Unacknowledged: r.Unacknowledged.Pointer(),
		Origin: r.Origin, Partial: r.Partial, Approximate: r.Approximate, Limit: r.Feeds.Kind, LimitTasks: r.Feeds.Tasks,
		Deploying: r.Deploying, LateCounts: r.LateCounts, Pause: r.Pause, IntervalSeconds: r.Interval.Seconds(),
		Metrics: map[policy.Signal]*float64{},
	}
	for _, m := range r.Metrics {
		if m.Value.Known {
			l.Metrics[m.Name] = m.Value.Pointer()
		}
	}
	data, err := json.Marshal(l)
	return append(data, '\n'), err
}

// MaxLine is the length of the longest line that is read.
const MaxLine = 1 << 20

// A Reader reads a recording.
type Reader struct {
	lines *bufio.Scanner
	line  int
}

// NewReader returns a Reader that asks r for more only when it has no whole line left.
func NewReader(r io.Reader) *Reader {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), MaxLine)
	return &Reader{lines: lines}
}

// Line is the number of the line that was read last.
func (r *Reader) Line() int { return r.line }

// Next returns the next reading, or io.EOF. Other errors name the line.
func (r *Reader) Next() (service string, reading policy.Reading, err error) {
	for r.lines.Scan() {
		r.line++
		if text := bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF"))); len(text) > 0 {
			if service, reading, err = unmarshal(text); err != nil {
				err = fmt.Errorf("line %d: %w", r.line, err)
			}
			return service, reading, err
		}
	}
	if err := r.lines.Err(); err != nil {
		return "", reading, fmt.Errorf("line %d: %w", r.line+1, err)
	}
	return "", reading, io.EOF
}

func unmarshal(text []byte) (string, policy.Reading, error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return "", policy.Reading{}, err
	}
	switch {
	case l.Time.IsZero() || l.Service == "" || l.Desired == nil:
		return "", policy.Reading{}, errors.New(`a reading needs "time", "service" and "desired"`)
	case l.Running == nil:
		l.Running = l.Desired
	}
	if min(*l.Desired, *l.Running, l.LimitTasks) < 0 || l.Pause != nil && l.Pause.Count != nil && *l.Pause.Count < 0 {
		return "", policy.Reading{}, errors.New("a task count is negative")
	}
	r := policy.Reading{
		Time: l.Time, Desired: *l.Desired, Running: *l.Running, Deploying: l.Deploying, LateCounts: l.LateCounts, Pause: l.Pause,
		Interval: time.Duration(l.IntervalSeconds * float64(time.Second)),
		Queue: policy.Queue{
			MessageCount: policy.Maybe(l.MessageCount), MessageReceiveRate: policy.Maybe(l.MessageReceiveRate),
			MessagesReceived: policy.Maybe(l.MessagesReceived), SpoolUsage: policy.Maybe(l.SpoolUsage), Unacknowledged: policy.Maybe(l.Unacknowledged),
			Origin: l.Origin, Partial: l.Partial, Approximate: l.Approximate, Feeds: policy.ConsumerLimit{Kind: l.Limit, Tasks: l.LimitTasks},
		},
	}
	for name, value := range l.Metrics {
		r.Metrics = append(r.Metrics, policy.Metric{Name: name, Value: policy.Maybe(value)})
	}
	return l.Service, r, nil
}
