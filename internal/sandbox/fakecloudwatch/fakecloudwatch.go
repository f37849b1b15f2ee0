// Package fakecloudwatch simulates CloudWatch's GetMetricData.
package fakecloudwatch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/sandbox"
)

// A Series gives a metric's value for the period that starts at a time, if there is a point.
type Series func(period time.Time) (value float64, ok bool)

// Constant is a metric that always has one value.
func Constant(value float64) Series { return func(time.Time) (float64, bool) { return value, true } }

// CloudWatch publishes a period's point once the period is over.
type CloudWatch struct {
	mu        sync.Mutex
	series    map[string]Series
	requested int
	pageSize  int
}

// New adds CloudWatch to aws.
func New(aws *sandbox.AWS) *CloudWatch {
	c := &CloudWatch{series: map[string]Series{}}
	aws.Throttle(50, 50, "cloudwatch:GetMetricData")
	sandbox.CBOR(aws, "cloudwatch:GetMetricData", c.get)
	return c
}

// Set defines a metric, whatever statistic is asked for. The order of dimensions does not matter.
func (c *CloudWatch) Set(q metrics.Query, series Series) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.series[key(q.Namespace, q.Name, q.Dimensions)] = series
}

// Page limits the results in one reply, as CloudWatch does for many points.
func (c *CloudWatch) Page(results int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pageSize = results
}

// Requested is the number of metrics asked for, which is what AWS bills.
func (c *CloudWatch) Requested() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requested
}

func key(namespace, name string, dimensions []metrics.Dimension) string {
	var parts []string
	for _, d := range dimensions {
		parts = append(parts, d.Name+"\n"+d.Value)
	}
	slices.Sort(parts)
	return strings.Join(append(parts, namespace, name), "\n")
}

type request struct {
	StartTime, EndTime time.Time
	NextToken          string
	MetricDataQueries  []struct {
		ID         string `cbor:"Id"`
		MetricStat struct {
			Period int
			Metric struct {
				Namespace, MetricName string
				Dimensions            []metrics.Dimension
			}
		}
	}
}

type result struct {
	ID         string `cbor:"Id"`
	StatusCode string
	Timestamps []time.Time `cbor:",omitempty"`
	Values     []float64   `cbor:",omitempty"`
}

type reply struct {
	MetricDataResults []result
	NextToken         string `cbor:",omitempty"`
}

func (c *CloudWatch) get(call *sandbox.Call, in request) (out reply, err error) {
	if n := len(in.MetricDataQueries); n == 0 || n > 500 {
		return out, &sandbox.Error{Code: "ValidationError", Message: "MetricDataQueries must have 1 to 500 entries"}
	}
	if err := call.Authorize("*"); err != nil {
		return out, err
	}
	from, _ := strconv.Atoi(in.NextToken)
	c.mu.Lock()
	to := min(len(in.MetricDataQueries), from+cmp.Or(c.pageSize, 500))
	c.requested += to - from
	c.mu.Unlock()
	if to < len(in.MetricDataQueries) {
		out.NextToken = strconv.Itoa(to)
	}
	for _, q := range in.MetricDataQueries[from:to] {
		m, period := q.MetricStat.Metric, time.Duration(max(q.MetricStat.Period, 1))*time.Second
		c.mu.Lock()
		series := c.series[key(m.Namespace, m.MetricName, m.Dimensions)]
		c.mu.Unlock()
		r := result{ID: q.ID, StatusCode: "Complete"}
		for at := in.EndTime.Truncate(period).Add(-period); series != nil && !at.Before(in.StartTime.Truncate(time.Minute)); at = at.Add(-period) {
			if value, ok := series(at); ok {
				r.Timestamps, r.Values = append(r.Timestamps, at), append(r.Values, value)
			}
		}
		out.MetricDataResults = append(out.MetricDataResults, r)
	}
	return out, nil
}
