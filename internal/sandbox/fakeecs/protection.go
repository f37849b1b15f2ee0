package fakeecs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
)

// An Agent is the task protection endpoint of the container agent, as one task sees it at $ECS_AGENT_URI.
// Its fields are under the service's lock.
type Agent struct {
	task    *Task
	calls   int
	refusal *sandbox.Error
	expires time.Time
	expiry  *time.Timer
}

// NewAgent returns a task's endpoint. Make one for each task.
func NewAgent(t *Task) *Agent { return &Agent{task: t} }

// Refuse makes ECS answer with err, until it is called with nil.
func (a *Agent) Refuse(err *sandbox.Error) { a.task.service.edit(func() { a.refusal = err }) }

// Calls is the number of requests so far.
func (a *Agent) Calls() (n int) {
	a.task.service.edit(func() { n = a.calls })
	return n
}

// Protected reports whether a scale-in would pass the task over.
func (a *Agent) Protected() (on bool) {
	a.task.service.edit(func() { on = a.task.protected })
	return on
}

// A protectionReply has one of its fields.
type protectionReply struct {
	Protection *protection        `json:"protection,omitempty"`
	Failure    *protectionFailure `json:"failure,omitempty"`
	Error      *protectionError   `json:"error,omitempty"`
}

type protection struct {
	ExpirationDate    *time.Time
	ProtectionEnabled bool
	TaskArn           string
}

type protectionFailure struct {
	Arn    string
	Detail *string
	Reason string
}

type protectionError struct{ Arn, Code, Message string }

type protectionRequest struct {
	ProtectionEnabled *bool
	ExpiresInMinutes  *int
}

func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, "/task-protection/v1/state") {
		http.NotFound(w, r)
		return
	}
	var in protectionRequest
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if body.Decode(&in) != nil {
		in = protectionRequest{}
	}
	var status int
	var reply protectionReply
	a.task.service.edit(func() { status, reply = a.update(in) })
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the caller may have hung up
}

func (a *Agent) update(in protectionRequest) (int, protectionReply) {
	a.calls++
	t, s := a.task, a.task.service
	arn := fmt.Sprintf("arn:aws:ecs:%s:%s:task/%s/%032x", s.spec.Region, sandbox.Account, s.spec.Cluster, t.Number)
	minutes, protected := *cmp.Or(in.ExpiresInMinutes, new(120)), 0
	for _, other := range s.tasks {
		if other.protected {
			protected++
		}
	}
	// A failure, unlike an error, comes with status 200.
	switch {
	case in.ProtectionEnabled == nil || minutes < 1 || minutes > 2880:
		return http.StatusBadRequest, protectionReply{Error: &protectionError{arn, "InvalidParameterException", "the request is not valid"}}
	case a.refusal != nil:
		return cmp.Or(a.refusal.Status, http.StatusBadRequest), protectionReply{Error: &protectionError{arn, a.refusal.Code, a.refusal.Message}}
	case *in.ProtectionEnabled && !slices.Contains(s.tasks, t):
		return http.StatusOK, protectionReply{Failure: &protectionFailure{Arn: arn, Reason: "TASK_NOT_VALID"}}
	case *in.ProtectionEnabled && protected > s.spec.Desired:
		return http.StatusOK, protectionReply{Failure: &protectionFailure{Arn: arn, Reason: "DEPLOYMENT_BLOCKED"}}
	}
	if a.expiry != nil {
		a.expiry.Stop()
	}
	if t.protected = *in.ProtectionEnabled; !t.protected {
		return http.StatusOK, protectionReply{Protection: &protection{TaskArn: arn}}
	}
	lasts := time.Duration(minutes) * time.Minute
	a.expires = time.Now().Add(lasts)
	a.expiry = time.AfterFunc(lasts, func() {
		s.edit(func() { t.protected = t.protected && time.Now().Before(a.expires) })
	})
	return http.StatusOK, protectionReply{Protection: &protection{new(a.expires.UTC()), true, arn}}
}
