package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/cloud"
)

const callTimeout = 5 * time.Second

// persist calls AWS until it succeeds or refuses for good, or ctx ends. The SDK's three
// attempts would be over long before a fleet has passed through a bucket of four a second.
func persist(ctx context.Context, call func(context.Context) error) error {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 4*time.Second) {
		err := within(ctx, callTimeout, call)
		if err == nil || refused(err) || !await.Time(ctx, jitter(pause)) {
			return err
		}
	}
}

// insist is persist for a call that the drain needs. It logs the first failure
// at once, since the instance may not live to see the last.
func (a *Agent) insist(ctx context.Context, what string, call func(context.Context) error, attributes ...any) error {
	told := false
	err := persist(ctx, func(attempt context.Context) error {
		err := call(attempt)
		if err != nil && !told && !refused(err) && ctx.Err() == nil {
			told = true
			a.Log.Warn(what+" yet; still trying", append(attributes, "error", explain(err))...)
		}
		return err
	})
	a.report(ctx, what, err, attributes...)
	return err
}

// briefly is persist for a call that has an alternative or a later chance.
func briefly(ctx context.Context, call func(context.Context) error) error {
	return within(ctx, callTimeout, func(ctx context.Context) error { return persist(ctx, call) })
}

func within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}

// A mistake is a problem that only an operator can put right.
type mistake string

func (m mistake) Error() string { return string(m) }

// refused reports an answer that asking again would not change.
func refused(err error) bool {
	if _, ok := errors.AsType[mistake](err); ok {
		return true
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.HTTPStatusCode() >= http.StatusInternalServerError {
		return false
	}
	passing := []string{"", "ExpiredToken", "ExpiredTokenException", "RequestExpired", "ScalingActivityInProgress"}
	return !cloud.Throttled(err) && !slices.Contains(passing, cloud.Code(err))
}

// explain names the operation and AWS's answer, without the request id.
func explain(err error) error {
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
			return fmt.Errorf("%s: %w", operation.Operation(), unsent.Err)
		}
		return fmt.Errorf("%s: %w", operation.Operation(), cloud.Brief(operation.Err))
	}
	return err
}

// jitter spreads a fleet that heard the same news at the same moment.
func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }
