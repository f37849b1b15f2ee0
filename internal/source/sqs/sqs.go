// Package sqs reads the backlog of Amazon SQS queues.
package sqs

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/source"
)

const (
	action   = "sqs:GetQueueAttributes"
	inFlight = 10 // the connections that the SDK keeps open
	// AWS publishes no quota for this call. This is that of a FIFO queue's other calls.
	quotaPerSecond = 300
)

// A Queue is a queue, and what counts as its backlog.
type Queue struct {
	URL            string
	IncludeDelayed bool
}

// A Source is the queues that one identity reads in one region.
type Source struct {
	client  *sqs.Client
	budget  *budget.Bucket
	timeout time.Duration
	queues  source.Catalog[Queue]
}

// New returns a Source with no queues. Requests go to the region's endpoint, whatever host a queue's URL names.
func New(accounts *cloud.Accounts, id cloud.Identity, timeout time.Duration) (*Source, error) {
	config, err := accounts.Config(id)
	if err != nil {
		return nil, err
	}
	return &Source{sqs.NewFromConfig(cloud.NoRetries(config)), accounts.Budget(id, action, quotaPerSecond, quotaPerSecond), timeout, source.Catalog[Queue]{}}, nil
}

// Add names a queue, and returns its key.
func (s *Source) Add(q Queue) string { return s.queues.Add(q.URL, q) }

// Read implements controller.Source.
func (s *Source) Read(ctx context.Context, keys []string, emit func(controller.Sample)) error {
	return source.Each{InFlight: inFlight, One: s.one}.Read(ctx, keys, emit)
}

var errNoQueue = errors.New("there is no such queue; check its name, account and region")

func (s *Source) one(ctx context.Context, key string) (controller.Sample, error) {
	if err := s.budget.Wait(ctx, budget.Routine); err != nil {
		return controller.Sample{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	q := s.queues[key]
	out, err := s.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: q.parts()})
	switch _, missing := errors.AsType[*types.QueueDoesNotExist](err); {
	case err == nil:
		return q.sample(out.Attributes), nil
	case missing:
		return controller.Sample{Err: errNoQueue}, nil
	case cloud.Denied(err):
		return controller.Sample{Err: fmt.Errorf("%s: %w", action, cloud.Brief(err))}, nil
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %s", s.timeout)
	}
	return controller.Sample{}, fmt.Errorf("%s: %w", action, cloud.Brief(err))
}

const inFlightMessages = types.QueueAttributeNameApproximateNumberOfMessagesNotVisible

// parts are the attributes that add up to the backlog.
func (q Queue) parts() []types.QueueAttributeName {
	parts := []types.QueueAttributeName{types.QueueAttributeNameApproximateNumberOfMessages, inFlightMessages}
	if q.IncludeDelayed {
		parts = append(parts, types.QueueAttributeNameApproximateNumberOfMessagesDelayed)
	}
	return parts
}

func (q Queue) sample(attributes map[string]string) controller.Sample {
	queue := policy.Queue{Approximate: true}
	for _, part := range q.parts() {
		n, err := strconv.ParseUint(attributes[string(part)], 10, 63)
		if err != nil {
			return controller.Sample{Err: fmt.Errorf("the reply has no count under %s", part)}
		}
		if queue.MessageCount = policy.Known(queue.MessageCount.N + float64(n)); part == inFlightMessages {
			queue.Unacknowledged = policy.Known(float64(n))
		}
	}
	return controller.Sample{Queue: queue}
}
