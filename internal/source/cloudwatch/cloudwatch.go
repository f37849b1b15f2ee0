// Package cloudwatch reads CloudWatch metrics as signals to scale on.
package cloudwatch

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

// maxAge allows for a point's own minute and CloudWatch's delay in publishing it.
const maxAge = 4 * time.Minute

// A Source is the metrics of one account and region.
type Source struct {
	reader  *metrics.Reader
	queries map[string]metrics.Query
}

// New returns a Source with no metrics.
func New(reader *metrics.Reader) *Source { return &Source{reader, map[string]metrics.Query{}} }

// Add names a metric, and returns its key.
func (s *Source) Add(q metrics.Query) string {
	key := q.Stat + " of " + q.Namespace + " " + q.Name
	for _, d := range q.Dimensions {
		key += " " + d.Name + "=" + d.Value
	}
	s.queries[key] = q
	return key
}

// Read implements controller.Source.
func (s *Source) Read(ctx context.Context, keys []string, emit func(controller.Sample)) error {
	queries := make([]metrics.Query, len(keys))
	for i, key := range keys {
		queries[i] = s.queries[key]
	}
	points, err := s.reader.Latest(ctx, queries, maxAge)
	for i, p := range points {
		sample := controller.Sample{Key: keys[i], Err: p.Err}
		if p.Err == nil {
			sample.Metric = policy.Known(p.Value)
		}
		emit(sample)
	}
	return err
}
