package ecs

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Placement returns, as last read, the tasks that are starting and why the newest launch failed, if it did.
func (s *Service) Placement() (pending int, failure string) {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	return s.view.pending, s.view.failure
}

// launchFailure is the newest event about a launch, if that is a failure that no steady state has followed.
// ECS does not repeat an event while its cause lasts, so its age says nothing.
func launchFailure(events []types.ServiceEvent) string {
	var newest types.ServiceEvent
	var failure string
	for _, e := range events {
		message := aws.ToString(e.Message)
		says := func(phrases ...string) bool {
			return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, p) })
		}
		if !aws.ToTime(e.CreatedAt).After(aws.ToTime(newest.CreatedAt)) {
			continue
		}
		if says("unable to place a task", "unable to consistently start", "failed to launch a task") {
			newest, failure = e, message
		} else if says("has started", "reached a steady state") {
			newest, failure = e, ""
		}
	}
	return failure
}
