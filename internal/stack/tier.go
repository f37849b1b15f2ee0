package stack

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/config"
)

// WebTier returns the template of a tier.
func WebTier(tier *config.WebTier) (*Template, error) {
	t := newTemplate("Spillway web tier " + tier.Name + ": Spot and On-Demand groups behind one load balancer")
	front := t.addFront(tier)

	sessions := newTable("id")
	sessions.TimeToLiveSpecification = timeToLive{"expires", true}
	sessionTable := t.add("SessionTable", sessions)
	t.keep(sessionTable)
	t.Outputs["SessionTable"] = output{"The session table, which outlives the stack", sessionTable}

	launch, err := t.addLaunchTemplate(tier, front, sessionTable)
	if err != nil {
		return nil, err
	}
	groups := groupMaker{t, tier, front, launch}
	groups.add("OnDemand", tier.OnDemand.Group, tier.OnDemand.Min, config.Scaling(tier.OnDemand.Scaling),
		distribution{OnDemandPercentageAboveBaseCapacity: 100, OnDemandAllocationStrategy: "prioritized"})
	for i, spot := range tier.Spot {
		purchase := distribution{SpotAllocationStrategy: "price-capacity-optimized"}
		if spot.MaxPrice > 0 {
			purchase.SpotMaxPrice = strconv.FormatFloat(spot.MaxPrice, 'f', -1, 64)
		}
		groups.add(fmt.Sprint("Spot", i+1), spot.Group, spot.Min, spot.Scaling, purchase)
	}
	return t, nil
}

func (t *Template) addLaunchTemplate(tier *config.WebTier, front front, sessionTable ref) (ref, error) {
	script, err := userData(tier, sessionTable)
	if err != nil {
		return ref{}, err
	}
	group := securityGroup{GroupDescription: "Instances of " + tier.Name, VpcID: text(tier.VPC)}
	for _, port := range []int{tier.App.Port, tier.Agent.HealthPort} {
		group.SecurityGroupIngress = append(group.SecurityGroupIngress, ingress{Protocol: "tcp", FromPort: port, ToPort: port, SourceGroup: front.securityGroup})
	}
	instances := t.add("InstanceSecurityGroup", group)
	t.Outputs["InstanceSecurityGroup"] = output{"The instances' security group, for a database to admit", instances}

	permissions := newRole("ec2.amazonaws.com", instanceStatements(tier, front, sessionTable)...)
	permissions.ManagedPolicyArns = texts(tier.ManagedPolicies)
	instanceRole := t.add("InstanceRole", permissions)
	t.Outputs["InstanceRole"] = output{"The instances' role", instanceRole.att("Arn")}

	data := launchData{
		Image:           image(tier),
		SecurityGroups:  []value{instances},
		MetadataOptions: metadataOptions{Endpoint: "enabled", Tokens: "required", HopLimit: 2}, // the second hop is a container
		Monitoring:      enabled{true},                                                         // CPU every minute, not every five
		UserData:        base64Of{script},
	}
	data.IamInstanceProfile.Arn = t.add("InstanceProfile", instanceProfile{[]value{instanceRole}}).att("Arn")
	return t.add("LaunchTemplate", launchTemplate{data}), nil
}

func image(tier *config.WebTier) value {
	const amazonLinux = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-"
	switch {
	case tier.ImageID != "":
		return text(tier.ImageID)
	case tier.ARM():
		return ssmValue(amazonLinux + "arm64")
	}
	return ssmValue(amazonLinux + "x86_64")
}

type groupMaker struct {
	*Template
	tier   *config.WebTier
	front  front
	launch ref
}

// hookTimeout is how long an instance whose agent is dead lingers. A live agent sends heartbeats.
const hookTimeout = 180

// add sets no desired capacity, so that deploying again does not reset it.
func (m groupMaker) add(name string, g config.Group, least int, scaling config.Scaling, purchase distribution) {
	group := autoScalingGroup{
		AutoScalingGroupName: text(g.GroupName), MinSize: strconv.Itoa(least), MaxSize: strconv.Itoa(g.Max),
		VPCZoneIdentifier: texts(m.tier.Subnets), TargetGroupARNs: m.front.targetGroups, LoadBalancerNames: m.front.classic,
		HealthCheckType: "ELB", HealthCheckGracePeriod: seconds(m.tier.App.StartLimit), DefaultInstanceWarmup: seconds(m.tier.App.Warmup),
		CapacityRebalance:              purchase.SpotAllocationStrategy != "",
		LifecycleHookSpecificationList: []lifecycleHook{{"spillway-drain", "autoscaling:EC2_INSTANCE_TERMINATING", "CONTINUE", hookTimeout}},
		Tags:                           []groupTag{{"Name", text(g.GroupName), true}, {tierTag, text(m.tier.Name), true}},
	}
	mixed := &group.MixedInstancesPolicy
	mixed.InstancesDistribution = purchase
	mixed.LaunchTemplate.LaunchTemplateSpecification = launchTemplateVersion{m.launch, m.launch.att("LatestVersionNumber")}
	for _, instanceType := range g.InstanceTypes {
		mixed.LaunchTemplate.Overrides = append(mixed.LaunchTemplate.Overrides, override{text(instanceType)})
	}
	added := m.Template.add(name+"Group", group, m.front.ready...)

	m.addPolicy(name+"ScaleOut", added, "GreaterThanOrEqualToThreshold", scaling.OutCPU, scaling.OutAfter,
		stepAdjustment{MetricIntervalLowerBound: new(0), ScalingAdjustment: scaling.OutPercent})
	m.addPolicy(name+"ScaleIn", added, "LessThanOrEqualToThreshold", scaling.InCPU, scaling.InAfter,
		stepAdjustment{MetricIntervalUpperBound: new(0), ScalingAdjustment: -scaling.InPercent})
}

// tierTag marks the groups and instances of a tier.
const tierTag = "spillway:tier"

func (t *Template) addPolicy(name string, group ref, comparison string, cpu float64, after time.Duration, step stepAdjustment) {
	policy := t.add(name, scalingPolicy{
		AutoScalingGroupName: group, PolicyType: "StepScaling", AdjustmentType: "PercentChangeInCapacity",
		MinAdjustmentMagnitude: 1, StepAdjustments: []stepAdjustment{step},
	})
	t.add(name+"Alarm", alarm{
		Namespace: "AWS/EC2", MetricName: "CPUUtilization", Statistic: "Average", Dimensions: []nameValue{{"AutoScalingGroupName", group}},
		Period: 60, EvaluationPeriods: int(after / time.Minute), ComparisonOperator: comparison, Threshold: cpu, AlarmActions: []value{policy},
	})
}

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
