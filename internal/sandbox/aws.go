// Package sandbox serves simulated AWS services over their real wire protocols,
// for the demo, the tests and the benchmarks. Each service is a package below
// this one that adds its operations to an AWS.
package sandbox

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/time/rate"
)

// The account and region that the sandbox's resources live in.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

// AWS is one endpoint for every service. It routes, counts, throttles and authorizes calls.
type AWS struct {
	mu         sync.Mutex
	operations map[route]http.HandlerFunc
	buckets    map[string][]*rate.Limiter
	calls      map[string]int
	throttled  int
	intercept  func(*Call) error
	allow      func(call *Call, resource string) bool
}

// A route tells operations apart. Only the Query protocol has a version, and
// needs it: the two load balancer APIs share a service name.
type route struct{ action, version string }

// A Call is one request to an operation.
type Call struct {
	Action    string // as IAM names it, such as "ecs:UpdateService"
	AccessKey string
	Region    string
	Request   *http.Request
	aws       *AWS
}

// Context ends when the caller hangs up.
func (c *Call) Context() context.Context { return c.Request.Context() }

// An Error is a refusal as AWS sends it.
type Error struct {
	Status  int // 400 if zero
	Code    string
	Message string
	Body    []byte // if set, a JSON operation sends it in place of the usual body
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Errors that every service shares. Query services spell them without "Exception".
var (
	ErrThrottled = &Error{Code: "ThrottlingException", Message: "Rate exceeded"}
	ErrInternal  = &Error{Status: http.StatusInternalServerError, Code: "InternalFailure", Message: "internal error"}
)

// NewAWS returns an endpoint with no services.
func NewAWS() *AWS {
	return &AWS{operations: map[route]http.HandlerFunc{}, buckets: map[string][]*rate.Limiter{}, calls: map[string]int{}}
}

// Throttle makes the actions share one token bucket. An action may be in several.
func (a *AWS) Throttle(burst int, perSecond float64, actions ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	bucket := rate.NewLimiter(rate.Limit(perSecond), burst)
	for _, action := range actions {
		a.buckets[action] = append(a.buckets[action], bucket)
	}
}

// Intercept runs f before every operation. It may block, or return an error to
// send in place of the reply. Nil removes it.
func (a *AWS) Intercept(f func(*Call) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = f
}

// Enforce makes allow the judge of every Authorize. Nil allows everything.
func (a *AWS) Enforce(allow func(call *Call, resource string) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.allow = allow
}

// Authorize refuses the call unless it is allowed on every resource. Each operation
// calls it with the ARNs that IAM would check, or "*" where IAM knows none.
func (c *Call) Authorize(resources ...string) error {
	c.aws.mu.Lock()
	allow := c.aws.allow
	c.aws.mu.Unlock()
	for _, resource := range resources {
		if allow != nil && !allow(c, resource) {
			return &Error{Code: "AccessDeniedException", Message: "not authorized to perform: " + c.Action + " on resource: " + resource}
		}
	}
	return nil
}

// Calls is the number of requests for the action so far, refused ones included.
func (a *AWS) Calls(action string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[action]
}

// Throttled is the number of requests that a bucket has refused.
func (a *AWS) Throttled() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.throttled
}

func (a *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _, service := scope(r)
	if service == "monitoring" {
		service = "cloudwatch"
	}
	var to route
	if _, operation, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		to.action = service + ":" + operation
	} else if service == "s3" {
		to.action = getObject
	} else if _, operation, ok := strings.Cut(r.URL.Path, "/operation/"); ok {
		to.action = service + ":" + operation
	} else {
		to = route{service + ":" + r.FormValue("Action"), r.FormValue("Version")}
	}
	a.mu.Lock()
	serve := a.operations[to]
	a.mu.Unlock()
	if serve == nil {
		writeJSONError(w, &Error{Code: "UnknownOperationException", Message: "the sandbox has no " + to.action})
		return
	}
	serve(w, r)
}

func (a *AWS) add(to route, serve http.HandlerFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.operations[to] = serve
}

// admit counts a request and applies the throttles and the interceptor.
func (a *AWS) admit(action string, r *http.Request) (*Call, error) {
	call := &Call{Action: action, Request: r, aws: a}
	call.AccessKey, call.Region, _ = scope(r)
	a.mu.Lock()
	a.calls[action]++
	intercept := a.intercept
	for _, bucket := range a.buckets[action] {
		if !bucket.Allow() {
			a.throttled++
			a.mu.Unlock()
			return nil, ErrThrottled
		}
	}
	a.mu.Unlock()
	if intercept != nil {
		return call, intercept(call)
	}
	return call, nil
}

// scope reads "Credential=KEY/DATE/REGION/SERVICE/aws4_request" from a signature.
func scope(r *http.Request) (key, region, service string) {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if parts := strings.SplitN(credential, "/", 5); len(parts) == 5 {
		return parts[0], parts[2], parts[3]
	}
	return "", "", ""
}
