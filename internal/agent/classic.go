package agent

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

type classic struct {
	api  *elb.Client
	name string
}

func (c classic) describe(ctx context.Context, t *traits) error {
	out, err := c.api.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &c.name})
	if err != nil || out.LoadBalancerAttributes == nil || out.LoadBalancerAttributes.ConnectionDraining == nil {
		return err
	}
	t.delay, t.delayKnown = 0, true
	if draining := out.LoadBalancerAttributes.ConnectionDraining; draining.Enabled {
		t.delay = time.Duration(aws.ToInt32(draining.Timeout)) * time.Second
	}
	return nil
}

func (c classic) look(ctx context.Context, me self, _ traits) (v view, err error) {
	out, err := c.api.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &c.name})
	if err != nil {
		return v, err
	}
	for _, instance := range out.InstanceStates {
		v.noteClassic(instance, me)
	}
	if !v.gone() {
		return v, nil
	}
	// An instance that is being removed may be listed only when it is named.
	named, err := c.api.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &c.name, Instances: instances([]target{{ID: me.id}})})
	if refused(err) {
		return v, nil // InvalidInstance: it never was registered
	} else if err != nil {
		return v, err
	}
	for _, instance := range named.InstanceStates {
		if aws.ToString(instance.State) == "InService" {
			v.noteClassic(instance, me)
		}
	}
	return v, nil
}

// noteClassic reads the description, since a draining instance's state is still InService.
func (v *view) noteClassic(instance types.InstanceState, me self) {
	id, description := aws.ToString(instance.InstanceId), strings.ToLower(aws.ToString(instance.Description))
	if !strings.Contains(description, "not currently registered") {
		draining := strings.Contains(description, "deregistration")
		v.note(target{ID: id}, id == me.id, aws.ToString(instance.State) == "InService" && !draining, draining)
	}
}

func (c classic) leave(ctx context.Context, targets []target) error {
	_, err := c.api.DeregisterInstancesFromLoadBalancer(ctx, &elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &c.name, Instances: instances(targets)})
	return err
}

func (c classic) join(ctx context.Context, targets []target) error {
	_, err := c.api.RegisterInstancesWithLoadBalancer(ctx, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &c.name, Instances: instances(targets)})
	return err
}

func instances(targets []target) []types.Instance {
	return []types.Instance{{InstanceId: &targets[0].ID}}
}
