package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

// ErrLeaving matches the error of a task that should take no job now, since ECS may want to stop it.
var ErrLeaving = errors.New("the task may have to leave")

// An Error says why the task is not protected.
type Error struct {
	// Code is ECS's, such as DEPLOYMENT_BLOCKED, TASK_NOT_VALID or AccessDeniedException. It is empty if ECS gave none.
	Code    string
	Message string
	// Temporary is false if asking again cannot help until someone mends the setup.
	Temporary bool
}

const (
	codeBlocked   = "DEPLOYMENT_BLOCKED"
	codeMissing   = "MISSING"
	codeThrottled = "ThrottlingException"
	codeResting   = "RESTING" // ours
)

func (e *Error) Error() string {
	remedy := map[string]string{
		"AccessDeniedException": "; allow ecs:UpdateTaskProtection in the task role",
		"TASK_NOT_VALID":        "; only a running task of a service can be protected",
		codeBlocked:             "; ECS wants to stop a task",
	}
	return "task protection: " + strings.Trim(e.Code+": "+e.Message, ": ") + remedy[e.Code]
}

// Is matches ErrLeaving.
func (e *Error) Is(target error) bool { return target == ErrLeaving && e.leaving() }

func (e *Error) leaving() bool { return e != nil && (e.Code == codeBlocked || e.Code == codeResting) }

// unanswered reports whether the request may have taken effect all the same.
func (e *Error) unanswered() bool {
	return e.Temporary && !e.leaving() && e.Code != codeMissing && e.Code != codeThrottled
}

// callLimit is longer than the agent's own limit on its call to ECS, so that its answer arrives.
const callLimit = 10 * time.Second

// An agent is the ECS container agent's task protection endpoint.
type agent struct {
	uri    string
	client *http.Client
}

// set protects the task for some minutes, or releases it if that is zero.
func (a agent) set(ctx context.Context, minutes int) *Error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	body, _ := json.Marshal(struct { // a boolean and a number always marshal
		ProtectionEnabled bool
		ExpiresInMinutes  int `json:",omitempty"`
	}{minutes > 0, minutes})
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, a.uri+"/task-protection/v1/state", bytes.NewReader(body))
	if err != nil {
		return &Error{Message: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return &Error{Message: err.Error(), Temporary: true}
	}
	defer response.Body.Close()

	var reply struct {
		Protection struct{ ProtectionEnabled *bool }
		Failure    *struct{ Reason, Detail string }
		Error      *struct{ Code, Message string }
	}
	unreadable := json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&reply)
	passing := response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests
	// A failure comes with status 200, so only the reply's own word counts as a grant.
	switch enabled := reply.Protection.ProtectionEnabled; {
	case reply.Failure != nil:
		// ECS is eventually consistent, so a task that has just started can be missing.
		return &Error{reply.Failure.Reason, reply.Failure.Detail, reply.Failure.Reason == codeBlocked || reply.Failure.Reason == codeMissing}
	case reply.Error != nil:
		return &Error{reply.Error.Code, reply.Error.Message, passing || reply.Error.Code == codeThrottled}
	case response.StatusCode != http.StatusOK:
		return &Error{Message: "the ECS agent answered " + response.Status, Temporary: passing}
	case unreadable != nil || enabled == nil || *enabled != (minutes > 0):
		return &Error{Message: "the ECS agent's answer: " + cmp.Or(unreadable, errors.New("it does not confirm the change")).Error(), Temporary: true}
	}
	return nil
}
