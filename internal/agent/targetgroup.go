package agent

import (
	"context"
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

type targetGroup struct {
	api *elbv2.Client
	arn string
}

func (g targetGroup) describe(ctx context.Context, t *traits) error {
	groups, groupsErr := g.api.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{TargetGroupArns: []string{g.arn}})
	if groupsErr == nil && len(groups.TargetGroups) > 0 {
		group := groups.TargetGroups[0]
		t.vpc, t.network = aws.ToString(group.VpcId), !strings.HasPrefix(string(group.Protocol), "HTTP")
		t.cuts = group.Protocol == types.ProtocolEnumTcp || group.Protocol == types.ProtocolEnumTls
	}
	out, err := g.api.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: &g.arn})
	if err != nil {
		return errors.Join(groupsErr, err)
	}
	for _, attribute := range out.Attributes {
		switch value := aws.ToString(attribute.Value); aws.ToString(attribute.Key) {
		case "deregistration_delay.timeout_seconds":
			seconds, err := strconv.Atoi(value)
			t.delay, t.delayKnown = time.Duration(seconds)*time.Second, err == nil
		case "target_health_state.unhealthy.connection_termination.enabled":
			t.cuts = value == "true" && (t.network || groupsErr != nil)
		}
	}
	return groupsErr
}

func (g targetGroup) look(ctx context.Context, me self, t traits) (v view, err error) {
	out, err := g.api.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &g.arn})
	if err != nil {
		return v, err
	}
	for _, d := range out.TargetHealthDescriptions {
		if d.Target == nil || d.TargetHealth == nil || d.TargetHealth.Reason == types.TargetHealthReasonEnumNotRegistered {
			continue
		}
		found := target{ID: aws.ToString(d.Target.Id), Port: aws.ToInt32(d.Target.Port)}
		if aws.ToString(d.Target.AvailabilityZone) == "all" {
			found.Zone = "all"
		}
		// A target that is unhealthy.draining is still registered.
		state := d.TargetHealth.State
		serving := state == types.TargetHealthStateEnumHealthy || d.TargetHealth.Reason == types.TargetHealthReasonEnumHealthCheckDisabled
		v.note(found, me.is(found, t.vpc), serving, state == types.TargetHealthStateEnumDraining)
	}
	return v, nil
}

// is reports whether a target of a group in vpc is this instance. Another VPC may use the
// same address; but a group marks the addresses that it reaches by peering, and those cannot overlap.
func (me self) is(t target, vpc string) bool {
	address, err := netip.ParseAddr(t.ID)
	if err != nil {
		return t.ID == me.id
	}
	own, found := me.addresses[address]
	return found && (own == vpc || own == "" || vpc == "" || t.Zone == "all")
}

func (g targetGroup) leave(ctx context.Context, targets []target) error {
	_, err := g.api.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &g.arn, Targets: descriptions(targets)})
	return err
}

func (g targetGroup) join(ctx context.Context, targets []target) error {
	_, err := g.api.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &g.arn, Targets: descriptions(targets)})
	return err
}

func descriptions(targets []target) []types.TargetDescription {
	list := make([]types.TargetDescription, len(targets))
	for i, t := range targets {
		list[i].Id = &t.ID
		if t.Port != 0 {
			list[i].Port = &t.Port
		}
		if t.Zone != "" {
			list[i].AvailabilityZone = &t.Zone
		}
	}
	return list
}
