// Package prometheus reads instant queries from a Prometheus, or from a server with its HTTP API.
package prometheus

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/source"
	"github.com/spillway/spillway/internal/webapi"
)

// inFlight is under half of the 20 queries that Prometheus runs at once by default.
const inFlight = 8

// A Query is PromQL that gives one number.
type Query struct {
	Text string
	// Received, if set, gives the running total of arrivals at the queue whose backlog Text gives.
	Received string
	MaxAge   time.Duration
}

// A Source is the queries of one server.
type Source struct {
	client  *webapi.Client
	queries source.Catalog[Query]
}

// New returns a Source with no queries.
func New(client *webapi.Client) *Source { return &Source{client, source.Catalog[Query]{}} }

// Add names a query, and returns its key.
func (s *Source) Add(q Query) string {
	return s.queries.Add(strings.Join(strings.Fields(q.Text), " "), q)
}

// Read implements controller.Source.
func (s *Source) Read(ctx context.Context, keys []string, emit func(controller.Sample)) error {
	return source.Each{InFlight: inFlight, One: s.one}.Read(ctx, keys, emit)
}

func (s *Source) one(ctx context.Context, key string) (controller.Sample, error) {
	q := s.queries[key]
	sample, err := s.fresh(ctx, q.Text, q.MaxAge)
	if err != nil || sample.Err != nil || q.Received == "" {
		return sample, err
	}
	// The backlog is worth having without the total, which a counter lacks until its first event.
	if total, err := s.fresh(ctx, q.Received, q.MaxAge); err == nil {
		sample.Queue.MessagesReceived = total.Metric
	}
	return sample, nil
}

var plainSelector = regexp.MustCompile(`(?s)^[\w:]*\s*(\{.*\})?$`)

// fresh evaluates a query on samples no older than maxAge. Servers before 2.43 ignore
// that limit, and a result bears the time of the query, not of its samples. Only a
// plain selector can be asked for the time of its sample.
func (s *Source) fresh(ctx context.Context, query string, maxAge time.Duration) (controller.Sample, error) {
	r, err := s.evaluate(ctx, query, maxAge)
	if err == nil && r.fault == nil && r.named && plainSelector.MatchString(query) {
		var stamp result
		stamp, err = s.evaluate(ctx, "timestamp("+query+")", maxAge)
		if r.fault = stamp.fault; r.fault == nil && stamp.at-stamp.value > maxAge.Seconds() {
			r.fault = fmt.Errorf("the data is stale: its newest sample is %.0fs old, and maxAge is %s", stamp.at-stamp.value, maxAge)
		}
	}
	if err != nil || r.fault != nil {
		return controller.Sample{Err: r.fault}, err
	}
	return source.Measured("", r.value), nil
}
