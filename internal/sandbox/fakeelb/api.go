package fakeelb

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/spillway/spillway/internal/sandbox"
)

const (
	service        = "elasticloadbalancing:"
	classicVersion = "2012-06-01"
	v2Version      = "2015-12-01"
)

// Service is the two load balancer APIs.
type Service struct {
	mu        sync.Mutex
	balancers map[string]*Balancer // by ARN
}

// New adds both APIs to aws, each with the throttles that AWS publishes.
func New(aws *sandbox.AWS) *Service {
	s := &Service{balancers: map[string]*Balancer{}}
	for _, api := range []struct{ writes, reads []string }{{
		writes: []string{add(aws, s, "RegisterTargets", v2Version, register), add(aws, s, "DeregisterTargets", v2Version, deregister)},
		reads: []string{
			add(aws, s, "DescribeTargetHealth", v2Version, targetHealth),
			add(aws, s, "DescribeTargetGroups", v2Version, targetGroups),
			add(aws, s, "DescribeTargetGroupAttributes", v2Version, targetGroupAttributes),
		},
	}, {
		writes: []string{
			add(aws, s, "RegisterInstancesWithLoadBalancer", classicVersion, register),
			add(aws, s, "DeregisterInstancesFromLoadBalancer", classicVersion, deregister),
		},
		reads: []string{
			add(aws, s, "DescribeInstanceHealth", classicVersion, instanceHealth),
			add(aws, s, "DescribeLoadBalancerAttributes", classicVersion, classicAttributes),
		},
	}} {
		aws.Throttle(20, 4, api.writes...)
		aws.Throttle(40, 10, api.reads...)
		aws.Throttle(40, 10, append(api.writes, api.reads...)...)
	}
	return s
}

// Add creates a balancer with no targets.
func (s *Service) Add(spec Spec) *Balancer {
	spec.Port, spec.Protocol = cmp.Or(spec.Port, 80), cmp.Or(spec.Protocol, "HTTP")
	b := &Balancer{Spec: spec, backends: map[string]Backend{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.balancers[b.ARN()] = b
	return b
}

// add serves an operation on one balancer, and returns its action.
func add[Out any](aws *sandbox.AWS, s *Service, operation, version string, handle func(*Balancer, []Target) (Out, error)) string {
	sandbox.Query(aws, service+operation, version, func(call *sandbox.Call, form url.Values) (out Out, err error) {
		arn, missing := cmp.Or(form.Get("TargetGroupArn"), form.Get("TargetGroupArns.member.1")), "TargetGroupNotFound"
		if version == classicVersion {
			arn, missing = (&Balancer{Spec: Spec{Name: form.Get("LoadBalancerName"), Classic: true}}).ARN(), "LoadBalancerNotFound"
		}
		resource := arn
		if strings.HasPrefix(operation, "Describe") {
			resource = "*"
		}
		if err := call.Authorize(resource); err != nil {
			return out, err
		}
		s.mu.Lock()
		b := s.balancers[arn]
		s.mu.Unlock()
		if b == nil {
			return out, &sandbox.Error{Code: missing, Message: arn + " not found"}
		}
		return handle(b, targets(form))
	})
	return service + operation
}

func targets(form url.Values) []Target {
	var list []Target
	for n := 1; ; n++ {
		id := cmp.Or(form.Get(fmt.Sprintf("Targets.member.%d.Id", n)), form.Get(fmt.Sprintf("Instances.member.%d.InstanceId", n)))
		if id == "" {
			return list
		}
		port, _ := strconv.Atoi(form.Get(fmt.Sprintf("Targets.member.%d.Port", n))) // absent is 0
		list = append(list, Target{id, port})
	}
}

func register(b *Balancer, named []Target) (struct{}, error) { return b.each(named, b.Register) }

func deregister(b *Balancer, named []Target) (struct{}, error) { return b.each(named, b.Deregister) }

func (b *Balancer) each(named []Target, do func(Target)) (none struct{}, err error) {
	for _, t := range named {
		if _, err := netip.ParseAddr(t.ID); (err == nil) != b.IP {
			return none, &sandbox.Error{Code: "ValidationError", Message: t.ID + " is not of the group's target type"}
		}
	}
	for _, t := range named {
		do(t)
	}
	return none, nil
}

type healthXML struct {
	ID    string `xml:"Target>Id"`
	Port  int    `xml:"Target>Port"`
	State string `xml:"TargetHealth>State"`
}

func targetHealth(b *Balancer, named []Target) (out struct {
	Targets []healthXML `xml:"TargetHealthDescriptions>member"`
}, err error) {
	for _, t := range b.list(named) {
		out.Targets = append(out.Targets, healthXML{t.ID, t.Port, t.state})
	}
	return out, nil
}

type groupXML struct {
	TargetGroupArn, TargetGroupName, Protocol, TargetType string
	VPC                                                   string `xml:"VpcId"`
	Port                                                  int
}

func targetGroups(b *Balancer, _ []Target) (out struct {
	Group groupXML `xml:"TargetGroups>member"`
}, err error) {
	out.Group = groupXML{b.ARN(), b.Name, b.Protocol, "instance", b.VPC, b.Port}
	if b.IP {
		out.Group.TargetType = "ip"
	}
	return out, nil
}

type attributeXML struct{ Key, Value string }

func targetGroupAttributes(b *Balancer, _ []Target) (out struct {
	Attributes []attributeXML `xml:"Attributes>member"`
}, err error) {
	out.Attributes = []attributeXML{{"deregistration_delay.timeout_seconds", strconv.Itoa(int(b.Delay.Seconds()))}}
	if b.Protocol == "TCP" {
		out.Attributes = append(out.Attributes,
			attributeXML{"target_health_state.unhealthy.connection_termination.enabled", strconv.FormatBool(!b.KeepUnhealthyConnections)})
	}
	return out, nil
}

type instanceXML struct {
	ID                 string `xml:"InstanceId"`
	State, Description string
}

func instanceHealth(b *Balancer, named []Target) (out struct {
	Instances []instanceXML `xml:"InstanceStates>member"`
}, err error) {
	for _, t := range b.list(named) {
		instance := instanceXML{t.ID, "InService", "N/A"}
		switch t.state {
		case Draining:
			instance.Description = "Instance deregistration currently in progress."
		case Unhealthy:
			instance.State, instance.Description = "OutOfService", "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."
		case Unused:
			instance.State, instance.Description = "OutOfService", "Instance is not currently registered with the LoadBalancer."
		}
		out.Instances = append(out.Instances, instance)
	}
	return out, nil
}

func classicAttributes(b *Balancer, _ []Target) (out struct {
	Enabled bool `xml:"LoadBalancerAttributes>ConnectionDraining>Enabled"`
	Timeout int  `xml:"LoadBalancerAttributes>ConnectionDraining>Timeout"`
}, err error) {
	out.Enabled, out.Timeout = b.Delay > 0, cmp.Or(int(b.Delay.Seconds()), 300)
	return out, nil
}
