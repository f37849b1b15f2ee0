package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	targets "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/cloud/metrics"
)

// api makes one attempt at each call. The next step is the retry.
type api struct {
	scaling *autoscaling.Client
	classic *elb.Client
	targets *elbv2.Client
	metrics *metrics.Reader

	scalingBudget, classicBudget, targetsBudget *budget.Bucket
	timeout                                     time.Duration
}

func newAPI(accounts *cloud.Accounts, id cloud.Identity, timeout time.Duration) (*api, error) {
	sdk, err := accounts.Config(id)
	if err != nil {
		return nil, err
	}
	sdk = cloud.NoRetries(sdk)
	reader, err := metrics.NewReader(accounts, id, timeout)
	return &api{
		scaling: autoscaling.NewFromConfig(sdk), classic: elb.NewFromConfig(sdk), targets: elbv2.NewFromConfig(sdk), metrics: reader,
		scalingBudget: accounts.Budget(id, "autoscaling", 40, 10), // AWS gives no figure, so this is the load balancers'
		classicBudget: accounts.Budget(id, "elasticloadbalancing", 40, 10),
		targetsBudget: accounts.Budget(id, "elasticloadbalancingv2", 40, 10),
		timeout:       timeout,
	}, err
}

func (a *api) call(ctx context.Context, action string, bucket *budget.Bucket, priority budget.Priority, do func(context.Context) error) error {
	err := bucket.Wait(ctx, priority)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, a.timeout)
		defer cancel()
		err = do(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", action, cloud.Brief(err))
	}
	return nil
}

// write asks mayWrite after the wait for the budget, in which the lease may have ended.
func (a *api) write(ctx context.Context, action string, mayWrite func() bool, do func(context.Context) error) error {
	return a.call(ctx, action, a.scalingBudget, budget.Urgent, func(ctx context.Context) error {
		if !mayWrite() {
			return nil
		}
		return do(ctx)
	})
}

// groups returns the groups in the order of their names.
func (a *api) groups(ctx context.Context, names []string) ([]types.AutoScalingGroup, error) {
	var found []types.AutoScalingGroup
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(a.scaling, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names},
		func(o *autoscaling.DescribeAutoScalingGroupsPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() && len(found) < len(names) {
		if err := a.call(ctx, "autoscaling:DescribeAutoScalingGroups", a.scalingBudget, budget.Routine, func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err == nil {
				found = append(found, page.AutoScalingGroups...)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	groups := make([]types.AutoScalingGroup, len(names))
	for i, name := range names {
		// Only a group that is being deleted has a status.
		j := slices.IndexFunc(found, func(g types.AutoScalingGroup) bool {
			return aws.ToString(g.AutoScalingGroupName) == name && !strings.HasPrefix(aws.ToString(g.Status), "Delete")
		})
		if j < 0 {
			return nil, fmt.Errorf("the Auto Scaling group %s does not exist; deploy the tier's stack, or check groupName, the region and the account", name)
		}
		groups[i] = found[j]
	}
	return groups, nil
}

// healthLimit keeps the load balancer API, which draining agents may use up, from delaying a cover.
const healthLimit = 3 * time.Second

func (a *api) health(ctx context.Context, groups []types.AutoScalingGroup) (health, error) {
	ctx, cancel := context.WithTimeout(ctx, healthLimit)
	defer cancel()
	h := health{}
	for i := range groups {
		for _, b := range balancersOf(&groups[i]) {
			if h[b] != nil {
				continue
			}
			read := a.targetHealth
			if b.classic() {
				read = a.instanceHealth
			}
			h[b] = map[string]standing{}
			if err := read(ctx, string(b), h[b]); err != nil {
				return nil, err
			}
		}
	}
	return h, nil
}

func (a *api) targetHealth(ctx context.Context, arn string, into map[string]standing) error {
	return a.call(ctx, "elasticloadbalancing:DescribeTargetHealth", a.targetsBudget, budget.Routine, func(ctx context.Context) error {
		out, err := a.targets.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
		if err != nil {
			return err
		}
		for _, t := range out.TargetHealthDescriptions {
			if t.Target == nil || t.TargetHealth == nil {
				continue
			}
			id, s := aws.ToString(t.Target.Id), unproven
			switch state := t.TargetHealth.State; {
			// A target group that checks nothing has nothing against an instance.
			case state == targets.TargetHealthStateEnumHealthy, t.TargetHealth.Reason == targets.TargetHealthReasonEnumHealthCheckDisabled,
				t.TargetHealth.Reason == targets.TargetHealthReasonEnumNotInUse:
				s = healthy
			case state == targets.TargetHealthStateEnumDraining, state == targets.TargetHealthStateEnumUnhealthyDraining:
				s = draining
			}
			into[id] = max(into[id], s)
		}
		return nil
	})
}

func (a *api) instanceHealth(ctx context.Context, name string, into map[string]standing) error {
	return a.call(ctx, "elasticloadbalancing:DescribeInstanceHealth", a.classicBudget, budget.Routine, func(ctx context.Context) error {
		out, err := a.classic.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &name})
		if err != nil {
			return err
		}
		for _, i := range out.InstanceStates {
			switch id := aws.ToString(i.InstanceId); {
			case strings.Contains(aws.ToString(i.Description), "deregistration"): // its state stays InService
				into[id] = draining
			case aws.ToString(i.State) == "InService":
				into[id] = healthy
			}
		}
		return nil
	})
}

// failureMaxAge is how long a failed launch explains a gap.
const failureMaxAge = 10 * time.Minute

// lastFailure reads only the first page, which has the newest activities.
func (a *api) lastFailure(ctx context.Context, name string) (message string, err error) {
	since := time.Now().Add(-failureMaxAge)
	err = a.call(ctx, "autoscaling:DescribeScalingActivities", a.scalingBudget, budget.Routine, func(ctx context.Context) error {
		out, err := a.scaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{
			AutoScalingGroupName: &name,
			Filters:              []types.Filter{{Name: new("StartTimeLowerBound"), Values: []string{since.UTC().Format(time.RFC3339)}}},
		})
		if err == nil {
			message = lastFailure(out.Activities, since)
		}
		return err
	})
	return message, err
}

func (a *api) cpu(ctx context.Context, names []string) ([]metrics.Point, error) {
	queries := make([]metrics.Query, len(names))
	for i, name := range names {
		queries[i] = metrics.Query{Namespace: "AWS/EC2", Name: "CPUUtilization", Stat: "Average", Dimensions: []metrics.Dimension{{Name: "AutoScalingGroupName", Value: name}}}
	}
	return a.metrics.Latest(ctx, queries, cpuMaxAge)
}

// tag sets the group's Tag, or with no value removes it.
func (a *api) tag(ctx context.Context, name, value string, mayWrite func() bool) error {
	tags := []types.Tag{{ResourceId: &name, ResourceType: new("auto-scaling-group"), Key: new(Tag)}}
	if value == "" {
		return a.write(ctx, "autoscaling:DeleteTags", mayWrite, func(ctx context.Context) error {
			_, err := a.scaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: tags})
			return err
		})
	}
	tags[0].Value, tags[0].PropagateAtLaunch = &value, new(false)
	return a.write(ctx, "autoscaling:CreateOrUpdateTags", mayWrite, func(ctx context.Context) error {
		_, err := a.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tags})
		return err
	})
}

func (a *api) resize(ctx context.Context, name string, least, desired int, mayWrite func() bool) error {
	return a.write(ctx, "autoscaling:UpdateAutoScalingGroup", mayWrite, func(ctx context.Context) error {
		_, err := a.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: &name, MinSize: new(int32(least)), DesiredCapacity: new(int32(desired)),
		})
		return err
	})
}

func (a *api) setDesired(ctx context.Context, name string, desired int, mayWrite func() bool) error {
	return a.write(ctx, "autoscaling:SetDesiredCapacity", mayWrite, func(ctx context.Context) error {
		_, err := a.scaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &name, DesiredCapacity: new(int32(desired))})
		return err
	})
}
