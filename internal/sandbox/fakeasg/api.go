package fakeasg

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/spillway/spillway/internal/sandbox"
)

// New adds Auto Scaling to aws, with the one EC2 call that ends an instance.
func New(aws *sandbox.AWS) *Service {
	s := &Service{instances: map[string]*instance{}}
	read(aws, s, "DescribeAutoScalingGroups", s.describeGroups)
	read(aws, s, "DescribeAutoScalingInstances", s.describeInstances)
	read(aws, s, "DescribeLifecycleHooks", s.describeHooks)
	read(aws, s, "DescribeScalingActivities", s.describeActivities)
	write(aws, s, "UpdateAutoScalingGroup", (*Group).update)
	write(aws, s, "CreateOrUpdateTags", (*Group).putTag)
	write(aws, s, "DeleteTags", (*Group).deleteTag)
	write(aws, s, "SetDesiredCapacity", (*Group).setDesired)
	write(aws, s, "DetachInstances", (*Group).detach)
	write(aws, s, "AttachInstances", (*Group).attach)
	write(aws, s, "RecordLifecycleActionHeartbeat", (*Group).heartbeat)
	write(aws, s, "CompleteLifecycleAction", (*Group).complete)
	sandbox.Query(aws, "ec2:TerminateInstances", "2016-11-15", s.terminate)
	return s
}

const version = "2011-01-01"

func read[Out any](aws *sandbox.AWS, s *Service, operation string, handle func(url.Values) (Out, error)) {
	sandbox.Query(aws, "autoscaling:"+operation, version, func(call *sandbox.Call, form url.Values) (out Out, err error) {
		if err := call.Authorize("*"); err != nil {
			return out, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return handle(form)
	})
}

func write(aws *sandbox.AWS, s *Service, operation string, handle func(*Group, url.Values) error) {
	sandbox.Query(aws, "autoscaling:"+operation, version, func(call *sandbox.Call, form url.Values) (none struct{}, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		g, err := s.group(form)
		if err == nil {
			err = call.Authorize(g.ARN())
		}
		if err == nil {
			err = handle(g, form)
		}
		return none, err
	})
}

func invalid(format string, args ...any) error {
	return &sandbox.Error{Code: "ValidationError", Message: fmt.Sprintf(format, args...)}
}

func (s *Service) group(form url.Values) (*Group, error) {
	name := cmp.Or(form.Get("AutoScalingGroupName"), form.Get("Tags.member.1.ResourceId"))
	if i := slices.IndexFunc(s.groups, func(g *Group) bool { return g.spec.Name == name }); i >= 0 {
		return s.groups[i], nil
	}
	return nil, invalid("AutoScalingGroup name not found - %s", name)
}

type instanceXML struct {
	ID                                                 string `xml:"InstanceId"`
	AutoScalingGroupName, LifecycleState, HealthStatus string
}

type groupXML struct {
	AutoScalingGroupName, AutoScalingGroupARN string
	MinSize, MaxSize, DesiredCapacity         int
	LoadBalancerNames                         []string      `xml:"LoadBalancerNames>member"`
	TargetGroupARNs                           []string      `xml:"TargetGroupARNs>member"`
	Instances                                 []instanceXML `xml:"Instances>member"`
	Tags                                      []tagXML      `xml:"Tags>member"`
	Suspended                                 []processXML  `xml:"SuspendedProcesses>member"`
}

func (s *Service) describeGroups(form url.Values) (out struct {
	Groups []groupXML `xml:"AutoScalingGroups>member"`
}, err error) {
	names := sandbox.Members(form, "AutoScalingGroupNames")
	for _, g := range s.groups {
		if len(names) > 0 && !slices.Contains(names, g.spec.Name) {
			continue
		}
		x := groupXML{AutoScalingGroupName: g.spec.Name, AutoScalingGroupARN: g.ARN(), MinSize: g.spec.Min, MaxSize: g.spec.Max, DesiredCapacity: g.spec.Desired}
		for _, b := range g.spec.Balancers {
			if b.Classic {
				x.LoadBalancerNames = append(x.LoadBalancerNames, b.Name)
			} else {
				x.TargetGroupARNs = append(x.TargetGroupARNs, b.ARN())
			}
		}
		for key, value := range g.tags {
			x.Tags = append(x.Tags, tagXML{key, value})
		}
		for _, process := range g.suspended {
			x.Suspended = append(x.Suspended, processXML{process, "User suspended"})
		}
		if form.Get("IncludeInstances") != "false" {
			for _, i := range g.members {
				x.Instances = append(x.Instances, instanceXML{i.id, g.spec.Name, i.state, "Healthy"})
			}
		}
		out.Groups = append(out.Groups, x)
	}
	return out, nil
}

func (s *Service) describeInstances(form url.Values) (out struct {
	Instances []instanceXML `xml:"AutoScalingInstances>member"`
}, err error) {
	for _, id := range sandbox.Members(form, "InstanceIds") {
		if i := s.instances[id]; i != nil && slices.Contains(i.group.members, i) {
			// This call spells health in capitals, unlike the one above.
			out.Instances = append(out.Instances, instanceXML{i.id, i.group.spec.Name, i.state, "HEALTHY"})
		}
	}
	return out, nil
}

type hookXML struct {
	LifecycleHookName, LifecycleTransition string
	NotificationTargetARN                  string `xml:",omitempty"`
	HeartbeatTimeout                       int
}

func (s *Service) describeHooks(form url.Values) (out struct {
	Hooks []hookXML `xml:"LifecycleHooks>member"`
}, err error) {
	g, err := s.group(form)
	if err != nil {
		return out, err
	}
	for _, hook := range g.spec.Hooks {
		out.Hooks = append(out.Hooks, hookXML{hook.Name, "autoscaling:EC2_INSTANCE_TERMINATING", hook.NotificationTarget, int(hook.Timeout.Seconds())})
	}
	return out, nil
}

func (g *Group) setDesired(form url.Values) error {
	desired, err := strconv.Atoi(form.Get("DesiredCapacity"))
	if err != nil || desired < g.spec.Min || desired > g.spec.Max {
		return invalid("New SetDesiredCapacity value %d is outside of the group's bounds %d to %d.", desired, g.spec.Min, g.spec.Max)
	}
	g.spec.Desired = desired
	g.reconcile()
	return nil
}

func (g *Group) detach(form url.Values) error {
	id := form.Get("InstanceIds.member.1")
	i, decrement := g.service.instances[id], form.Get("ShouldDecrementDesiredCapacity") == "true"
	switch {
	case !slices.Contains(g.members, i):
		return invalid("The instance %s is not part of Auto Scaling group %s.", id, g.spec.Name)
	case i.state != InService:
		return invalid("The instance %s is not in InService or Standby.", id)
	case decrement && g.spec.Desired == g.spec.Min:
		return invalid("AutoScalingGroup %s has min-size=%d. To detach the instance, please update the AutoScalingGroup sizes appropriately.", g.spec.Name, g.spec.Min)
	case decrement:
		g.spec.Desired--
	}
	g.remove(i, Detached)
	g.replenish()
	return nil
}

func (g *Group) attach(form url.Values) error {
	id := form.Get("InstanceIds.member.1")
	i := g.service.instances[id]
	switch {
	case i == nil || i.state != Detached:
		return invalid("Instance %s is not in correct state.", id)
	case g.spec.Desired == g.spec.Max:
		return invalid("AutoScalingGroup %s has max-size=%d. To attach 1 instance, please update the AutoScalingGroup sizes appropriately.", g.spec.Name, g.spec.Max)
	}
	g.spec.Desired++
	g.admit(i)
	return nil
}

func (g *Group) waiting(form url.Values) (*instance, Hook, error) {
	i := g.service.instances[form.Get("InstanceId")]
	for _, hook := range g.spec.Hooks {
		if i != nil && hook.Name == form.Get("LifecycleHookName") && i.waits[hook.Name] != nil {
			return i, hook, nil
		}
	}
	return nil, Hook{}, invalid("No active Lifecycle Action found with instance ID %s", form.Get("InstanceId"))
}

func (g *Group) heartbeat(form url.Values) error {
	i, hook, err := g.waiting(form)
	if err == nil {
		i.waits[hook.Name].Reset(hook.Timeout)
	}
	return err
}

func (g *Group) complete(form url.Values) error {
	i, hook, err := g.waiting(form)
	if err == nil {
		g.release(i, hook.Name)
	}
	return err
}

func (s *Service) terminate(call *sandbox.Call, form url.Values) (none struct{}, err error) {
	id := form.Get("InstanceId.1")
	if err := call.Authorize("arn:aws:ec2:" + sandbox.Region + ":" + sandbox.Account + ":instance/" + id); err != nil {
		return none, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.instances[id]
	if i == nil {
		return none, &sandbox.Error{Code: "InvalidInstanceID.NotFound", Message: "The instance ID '" + id + "' does not exist"}
	}
	i.group.remove(i, Terminated)
	i.group.reconcile()
	return none, nil
}
