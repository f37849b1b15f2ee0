package agent

// A Scope is the narrowest resource that IAM lets a policy name for an action.
type Scope string

// The scopes of the agent's actions.
const (
	ScopeAny               Scope = "*"
	ScopeTargetGroup       Scope = "target group"
	ScopeLoadBalancer      Scope = "Classic load balancer"
	ScopeGroup             Scope = "Auto Scaling group"
	ScopeContainerInstance Scope = "container instance"
	// ScopeSelf is the calling instance: a policy can require a tag that its group gave it.
	ScopeSelf Scope = "the instance itself"
)

// A Permission is an IAM action that the agent may call.
type Permission struct {
	Action string
	Scope  Scope
}

// Permissions lists every action that the agent may call.
func Permissions() []Permission {
	return []Permission{
		{"autoscaling:DescribeAutoScalingInstances", ScopeAny},
		{"autoscaling:DescribeAutoScalingGroups", ScopeAny},
		{"autoscaling:DescribeLifecycleHooks", ScopeAny},
		{"autoscaling:DetachInstances", ScopeGroup},
		{"autoscaling:AttachInstances", ScopeGroup},
		{"autoscaling:SetDesiredCapacity", ScopeGroup},
		{"autoscaling:RecordLifecycleActionHeartbeat", ScopeGroup},
		{"autoscaling:CompleteLifecycleAction", ScopeGroup},
		{"ec2:TerminateInstances", ScopeSelf},
		{"elasticloadbalancing:DescribeTargetGroups", ScopeAny},
		{"elasticloadbalancing:DescribeTargetGroupAttributes", ScopeAny},
		{"elasticloadbalancing:DescribeTargetHealth", ScopeAny},
		{"elasticloadbalancing:DeregisterTargets", ScopeTargetGroup},
		{"elasticloadbalancing:RegisterTargets", ScopeTargetGroup},
		{"elasticloadbalancing:DescribeLoadBalancerAttributes", ScopeAny},
		{"elasticloadbalancing:DescribeInstanceHealth", ScopeAny},
		{"elasticloadbalancing:DeregisterInstancesFromLoadBalancer", ScopeLoadBalancer},
		{"elasticloadbalancing:RegisterInstancesWithLoadBalancer", ScopeLoadBalancer},
		{"ecs:DescribeContainerInstances", ScopeContainerInstance},
		{"ecs:UpdateContainerInstancesState", ScopeContainerInstance},
	}
}
