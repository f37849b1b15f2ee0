// Package metrics reads the newest points of CloudWatch metrics, many in one request.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
)

// A Query names one statistic of one metric.
type Query struct {
	Namespace, Name string
	Dimensions      []Dimension
	Stat            string
	Period          time.Duration // a minute if zero
}

// A Dimension is part of a metric's name.
type Dimension struct{ Name, Value string }

// OfService is a metric of an ECS service.
func OfService(namespace, name, stat, cluster, service string) Query {
	return Query{Namespace: namespace, Name: name, Stat: stat, Dimensions: []Dimension{{"ClusterName", cluster}, {"ServiceName", service}}}
}

// A Point is the newest value of a metric, or why there is none.
type Point struct {
	Value float64
	Time  time.Time // the start of its period
	Err   error
	// Earlier are the other points that were asked for, in any order.
	Earlier []Point
}

// ErrNoData is the error of a metric that has no recent point.
var ErrNoData = errors.New("CloudWatch has no recent data")

var errLeftOut = errors.New("CloudWatch left it out of its reply")

// A Reader reads the metrics of one account and region.
type Reader struct {
	client  *cloudwatch.Client
	budget  *budget.Bucket
	timeout time.Duration
}

// NewReader makes no call.
func NewReader(accounts *cloud.Accounts, id cloud.Identity, timeout time.Duration) (*Reader, error) {
	config, err := accounts.Config(id)
	if err != nil {
		return nil, err
	}
	return &Reader{cloudwatch.NewFromConfig(cloud.NoRetries(config)), accounts.Budget(id, "cloudwatch:GetMetricData", 50, 50), timeout}, nil
}

const (
	perRequest = 500
	maxPages   = 100
)

// Latest returns a point for each query, in order, no older than maxAge. Each query is billed.
func (r *Reader) Latest(ctx context.Context, queries []Query, maxAge time.Duration) ([]Point, error) {
	points := make([]Point, 0, len(queries))
	for batch := range slices.Chunk(queries, perRequest) {
		some, err := r.latest(ctx, batch, maxAge)
		if err != nil {
			return nil, fmt.Errorf("cloudwatch:GetMetricData: %w", cloud.Brief(err))
		}
		points = append(points, some...)
	}
	return points, nil
}

func (r *Reader) latest(ctx context.Context, queries []Query, maxAge time.Duration) ([]Point, error) {
	now := time.Now()
	in := &cloudwatch.GetMetricDataInput{StartTime: new(now.Add(-maxAge)), EndTime: &now, ScanBy: types.ScanByTimestampDescending}
	points, byID := make([]Point, len(queries)), map[string]*Point{}
	for i, q := range queries {
		id := "m" + strconv.Itoa(i)
		points[i].Err, byID[id] = errLeftOut, &points[i]
		in.MetricDataQueries = append(in.MetricDataQueries, types.MetricDataQuery{Id: &id, MetricStat: q.stat()})
	}
	for range maxPages {
		out, err := r.page(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, result := range out.MetricDataResults {
			if p := byID[aws.ToString(result.Id)]; p != nil {
				p.take(result, now.Add(-maxAge-time.Minute)) // CloudWatch rounds the start down
			}
		}
		if in.NextToken = out.NextToken; aws.ToString(in.NextToken) == "" {
			return points, nil
		}
	}
	return nil, fmt.Errorf("the reply has more than %d pages", maxPages)
}

func (r *Reader) page(ctx context.Context, in *cloudwatch.GetMetricDataInput) (*cloudwatch.GetMetricDataOutput, error) {
	if err := r.budget.Wait(ctx, budget.Routine); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return r.client.GetMetricData(ctx, in)
}

func (q Query) stat() *types.MetricStat {
	metric := &types.Metric{Namespace: &q.Namespace, MetricName: &q.Name}
	for _, d := range q.Dimensions {
		metric.Dimensions = append(metric.Dimensions, types.Dimension{Name: &d.Name, Value: &d.Value})
	}
	if q.Period == 0 {
		q.Period = time.Minute
	}
	return &types.MetricStat{Metric: metric, Stat: &q.Stat, Period: new(int32(q.Period.Seconds()))}
}

func (p *Point) take(result types.MetricDataResult, oldest time.Time) {
	if code := result.StatusCode; code == types.StatusCodeInternalError || code == types.StatusCodeForbidden {
		*p = Point{Err: fmt.Errorf("CloudWatch answers %s for this metric", code)}
		return
	} else if errors.Is(p.Err, errLeftOut) {
		p.Err = ErrNoData
	}
	for i, at := range result.Timestamps {
		if i >= len(result.Values) || !at.After(oldest) {
			continue
		}
		other := Point{Value: result.Values[i], Time: at}
		if at.After(p.Time) {
			p.Value, p.Time, p.Err, other = other.Value, at, nil, Point{Value: p.Value, Time: p.Time}
		}
		if !other.Time.IsZero() {
			p.Earlier = append(p.Earlier, other)
		}
	}
}
