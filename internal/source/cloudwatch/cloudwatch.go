// Package cloudwatch reads CloudWatch metrics as signals to scale on.
package cloudwatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/source"
)

const (
	// usualMaxAge allows for CloudWatch's delay in publishing a point.
	usualMaxAge = 3 * time.Minute
	// settle is how long after its period a sum may still grow.
	settle = time.Minute
)

// A Metric is a query, and how to judge its points.
type Metric struct {
	metrics.Query
	// MaxAge is how long ago the newest point's period may have ended. Zero is the usual.
	MaxAge        time.Duration
	MissingIsZero bool
	// PerSecond divides the value by the period.
	PerSecond bool
}

// A Source is the metrics of one account and region.
type Source struct {
	reader  *metrics.Reader
	metrics source.Catalog[Metric]
}

// New returns a Source with no metrics.
func New(reader *metrics.Reader) *Source { return &Source{reader, source.Catalog[Metric]{}} }

// Add names a metric, and returns its key.
func (s *Source) Add(m Metric) string {
	m.Period, m.MaxAge = cmp.Or(m.Period, time.Minute), cmp.Or(m.MaxAge, usualMaxAge)
	words := []string{m.Stat, "of", m.Namespace, m.Name}
	for _, d := range m.Dimensions {
		words = append(words, d.Name+"="+d.Value)
	}
	return s.metrics.Add(strings.Join(words, " "), m)
}

// Read implements controller.Source.
func (s *Source) Read(ctx context.Context, keys []string, emit func(controller.Sample)) error {
	// A request has one span of time for all its metrics.
	bySpan := map[time.Duration][]string{}
	for _, key := range keys {
		span := s.metrics[key].span()
		bySpan[span] = append(bySpan[span], key)
	}
	for _, span := range slices.Sorted(maps.Keys(bySpan)) {
		var queries []metrics.Query
		for _, key := range bySpan[span] {
			queries = append(queries, s.metrics[key].Query)
		}
		points, err := s.reader.Latest(ctx, queries, span)
		if err != nil {
			return err
		}
		for i, key := range bySpan[span] {
			if value, err := s.metrics[key].value(points[i], time.Now()); err != nil {
				emit(controller.Sample{Key: key, Err: err})
			} else {
				emit(source.Measured(key, value))
			}
		}
	}
	return nil
}

// span reaches past MaxAge, so that a metric that has stopped is told from one that never was.
func (m Metric) span() time.Duration { return 2*(m.Period+m.MaxAge) + settle }

func (m Metric) value(newest metrics.Point, now time.Time) (float64, error) {
	age, none := now.Sub(newest.Time.Add(m.Period)), errors.Is(newest.Err, metrics.ErrNoData)
	switch {
	case newest.Err != nil && !none:
		return 0, newest.Err
	case m.MissingIsZero && age > m.MaxAge:
		return 0, nil
	case none:
		return 0, fmt.Errorf("%w; check that it is being published, and its namespace, name and every dimension", newest.Err)
	case age > m.MaxAge:
		return 0, fmt.Errorf("the data is stale: its newest point ended %s ago, and the limit is %s", age.Round(time.Second), m.MaxAge)
	}
	value := newest.Value
	// CloudWatch shows a sum while it is still being added to, which must not pass for a fall in load.
	if m.Stat == "Sum" || m.Stat == "SampleCount" {
		for _, p := range newest.Earlier {
			if newest.Time.Sub(p.Time) <= m.Period+settle {
				value = max(value, p.Value)
			}
		}
	}
	if m.PerSecond {
		value /= m.Period.Seconds()
	}
	return value, nil
}
