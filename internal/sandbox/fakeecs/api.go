package fakeecs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
)

// ECS is the services of every region, with ECS's published throttles.
type ECS struct {
	mu       sync.Mutex
	services map[string]*Service // by ARN
	clusters map[string]bool
	all      []*Service
}

// New adds ECS, and Application Auto Scaling's view of it, to aws.
func New(aws *sandbox.AWS) *ECS {
	e := &ECS{services: map[string]*Service{}, clusters: map[string]bool{}}
	aws.Throttle(100, 20, "ecs:DescribeServices")
	aws.Throttle(50, 5, "ecs:UpdateService")
	sandbox.JSON(aws, "ecs:DescribeServices", e.describe)
	sandbox.JSON(aws, "ecs:UpdateService", e.update)
	sandbox.JSON(aws, "application-autoscaling:DescribeScalableTargets", e.scalableTargets)
	return e
}

// Close stops every task.
func (e *ECS) Close() {
	for _, s := range e.list() {
		s.Change(func(c *Conditions) { c.Capacity = new(0) })
	}
}

func (e *ECS) list() []*Service {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.all
}

// find returns a nil service, and the ARN that it would have, if there is none.
func (e *ECS) find(call *sandbox.Call, cluster, name string) (*Service, string, error) {
	last := func(nameOrARN string) string { return nameOrARN[strings.LastIndex(nameOrARN, "/")+1:] }
	spec := Spec{Region: call.Region, Cluster: last(cmp.Or(cluster, "default")), Name: last(name)}
	if err := call.Authorize(spec.arn()); err != nil {
		return nil, "", err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.clusters[spec.Region+"/"+spec.Cluster] {
		return nil, "", &sandbox.Error{Code: "ClusterNotFoundException", Message: "Cluster not found."}
	}
	return e.services[spec.arn()], spec.arn(), nil
}

func invalid(message string) error {
	return &sandbox.Error{Code: "InvalidParameterException", Message: message}
}

type description struct {
	ARN         string       `json:"serviceArn"`
	Name        string       `json:"serviceName"`
	Status      string       `json:"status"`
	Strategy    string       `json:"schedulingStrategy"`
	Desired     int          `json:"desiredCount"`
	Running     int          `json:"runningCount"`
	Pending     int          `json:"pendingCount"`
	Deployments []deployment `json:"deployments"`
	Events      []event      `json:"events"`
}

type deployment struct {
	Status  string `json:"status"`
	Rollout string `json:"rolloutState"`
}

type event struct {
	CreatedAt float64 `json:"createdAt"`
	Message   string  `json:"message"`
}

type failure struct {
	ARN    string `json:"arn"`
	Reason string `json:"reason"`
}

func (s *Service) describe() description {
	s.mu.Lock()
	defer s.mu.Unlock()
	spec := &s.spec
	d := description{
		ARN: spec.arn(), Name: spec.Name, Status: "ACTIVE", Strategy: "REPLICA",
		Desired: spec.Desired, Running: s.running(), Pending: len(s.tasks) - s.running(),
		Deployments: []deployment{{"PRIMARY", "COMPLETED"}},
	}
	if n := len(s.updates); n > 0 && time.Since(s.updates[n-1].Time) < spec.Lag {
		d.Desired = s.previous
	}
	if spec.Deleted {
		d.Status = "INACTIVE"
	}
	if spec.Daemon {
		d.Strategy = "DAEMON"
	}
	if spec.Deploying {
		d.Deployments = []deployment{{"PRIMARY", "IN_PROGRESS"}, {"ACTIVE", "COMPLETED"}}
	}
	if !s.refused.IsZero() {
		d.Events = []event{{float64(s.refused.UnixMilli()) / 1000,
			"(service " + spec.Name + ") was unable to place a task. Reason: Capacity is unavailable at this time."}}
	}
	return d
}

type described struct {
	Services []description `json:"services"`
	Failures []failure     `json:"failures"`
}

func (e *ECS) describe(call *sandbox.Call, in struct {
	Cluster  string
	Services []string
}) (out described, err error) {
	if len(in.Services) == 0 || len(in.Services) > 10 {
		return out, invalid("service names can have at most 10 items.")
	}
	// No order is promised.
	for _, name := range slices.Backward(in.Services) {
		switch s, arn, err := e.find(call, in.Cluster, name); {
		case err != nil:
			return out, err
		case s == nil:
			out.Failures = append(out.Failures, failure{arn, "MISSING"})
		default:
			out.Services = append(out.Services, s.describe())
		}
	}
	return out, nil
}

type updated struct {
	Service description `json:"service"`
}

func (e *ECS) update(call *sandbox.Call, in struct {
	Cluster, Service string
	DesiredCount     int
}) (out updated, err error) {
	s, _, err := e.find(call, in.Cluster, in.Service)
	if err != nil {
		return out, err
	} else if s == nil {
		return out, &sandbox.Error{Code: "ServiceNotFoundException", Message: "Service not found."}
	}
	s.edit(func() {
		switch {
		case s.spec.Deleted:
			err = &sandbox.Error{Code: "ServiceNotActiveException", Message: "Service was not ACTIVE."}
		case s.spec.Daemon:
			err = invalid("The daemon scheduling strategy does not support a desired count for services.")
		case in.DesiredCount < 0 || in.DesiredCount > 5000:
			err = invalid("desiredCount is out of range.")
		default:
			s.previous, s.spec.Desired = s.spec.Desired, in.DesiredCount
			s.updates = append(s.updates, Update{time.Now(), in.DesiredCount})
		}
	})
	return updated{s.describe()}, err
}

type scalableTarget struct {
	ResourceID string `json:"ResourceId"`
}

type scalableTargets struct {
	ScalableTargets []scalableTarget
	NextToken       string `json:",omitempty"`
}

func (e *ECS) scalableTargets(call *sandbox.Call, in struct{ NextToken string }) (out scalableTargets, err error) {
	from, _ := strconv.Atoi(in.NextToken)
	for i, s := range e.list()[from:] {
		if len(out.ScalableTargets) == 50 {
			out.NextToken = strconv.Itoa(from + i)
			break
		}
		s.mu.Lock()
		if s.spec.AutoScaled && s.spec.Region == call.Region {
			out.ScalableTargets = append(out.ScalableTargets, scalableTarget{"service/" + s.spec.Cluster + "/" + s.spec.Name})
		}
		s.mu.Unlock()
	}
	return out, call.Authorize("*")
}
