package stack

// The properties of the resources that the templates use, under CloudFormation's names.

type keyValue struct{ Key, Value string }

type securityGroup struct {
	GroupDescription     string
	VpcID                value     `json:"VpcId"`
	SecurityGroupIngress []ingress `json:",omitempty"`
}

type ingress struct {
	Protocol         string `json:"IpProtocol"`
	FromPort, ToPort int
	CIDR             text  `json:"CidrIp,omitempty"`
	SourceGroup      value `json:"SourceSecurityGroupId,omitempty"`
}

type loadBalancer struct {
	Type, Scheme            string
	Subnets, SecurityGroups []value
	LoadBalancerAttributes  []keyValue
}

type targetGroup struct {
	VpcID                      value `json:"VpcId"`
	TargetType, Protocol       string
	Port                       int
	HealthCheckProtocol        string
	HealthCheckPort            string
	HealthCheckPath            string
	HealthCheckIntervalSeconds int
	HealthCheckTimeoutSeconds  int
	HealthyThresholdCount      int
	UnhealthyThresholdCount    int
	TargetGroupAttributes      []keyValue
}

type listener struct {
	LoadBalancerArn value
	Protocol        string
	Port            int
	SslPolicy       string        `json:",omitempty"`
	Certificates    []certificate `json:",omitempty"`
	DefaultActions  []action
}

type certificate struct{ CertificateArn text }

type action struct {
	Type           string
	TargetGroupArn value    `json:",omitempty"`
	RedirectConfig redirect `json:",omitzero"`
}

type redirect struct{ Protocol, Port, StatusCode string }

type classicLoadBalancer struct {
	Scheme                   string
	Subnets, SecurityGroups  []value
	CrossZone                bool
	Listeners                []classicListener
	Policies                 []classicPolicy `json:",omitempty"`
	HealthCheck              classicHealthCheck
	ConnectionDrainingPolicy connectionDraining
}

type classicListener struct {
	Protocol, LoadBalancerPort     string
	InstanceProtocol, InstancePort string
	Certificate                    text     `json:"SSLCertificateId,omitempty"`
	PolicyNames                    []string `json:",omitempty"`
}

type classicPolicy struct {
	PolicyName, PolicyType string
	Attributes             []nameValue
}

type nameValue struct {
	Name  string
	Value value
}

type classicHealthCheck struct{ Target, Interval, Timeout, HealthyThreshold, UnhealthyThreshold string }

type connectionDraining struct {
	Enabled bool
	Timeout int
}

type launchTemplate struct{ LaunchTemplateData launchData }

type launchData struct {
	Image              value   `json:"ImageId"`
	SecurityGroups     []value `json:"SecurityGroupIds"`
	IamInstanceProfile struct{ Arn value }
	MetadataOptions    metadataOptions
	Monitoring         enabled
	UserData           value
}

type enabled struct{ Enabled bool }

type metadataOptions struct {
	Endpoint string `json:"HttpEndpoint"`
	Tokens   string `json:"HttpTokens"`
	HopLimit int    `json:"HttpPutResponseHopLimit"`
}

type autoScalingGroup struct {
	AutoScalingGroupName           text
	MinSize, MaxSize               string
	VPCZoneIdentifier              []value
	TargetGroupARNs                []value `json:",omitempty"`
	LoadBalancerNames              []value `json:",omitempty"`
	HealthCheckType                string
	HealthCheckGracePeriod         int
	DefaultInstanceWarmup          int
	CapacityRebalance              bool
	MixedInstancesPolicy           mixedInstances
	LifecycleHookSpecificationList []lifecycleHook
	Tags                           []groupTag
}

type mixedInstances struct {
	InstancesDistribution distribution
	LaunchTemplate        struct {
		LaunchTemplateSpecification launchTemplateVersion
		Overrides                   []override
	}
}

type distribution struct {
	OnDemandPercentageAboveBaseCapacity int
	OnDemandAllocationStrategy          string `json:",omitempty"`
	SpotAllocationStrategy              string `json:",omitempty"`
	SpotMaxPrice                        string `json:",omitempty"`
}

type launchTemplateVersion struct {
	ID      value `json:"LaunchTemplateId"`
	Version value
}

type override struct{ InstanceType text }

type lifecycleHook struct {
	LifecycleHookName, LifecycleTransition, DefaultResult string
	HeartbeatTimeout                                      int
}

type groupTag struct {
	Key               string
	Value             text
	PropagateAtLaunch bool
}

type scalingPolicy struct {
	AutoScalingGroupName       value
	PolicyType, AdjustmentType string
	MinAdjustmentMagnitude     int
	StepAdjustments            []stepAdjustment
}

type stepAdjustment struct {
	MetricIntervalLowerBound *int `json:",omitempty"`
	MetricIntervalUpperBound *int `json:",omitempty"`
	ScalingAdjustment        int
}

type alarm struct {
	Namespace, MetricName, Statistic string
	Dimensions                       []nameValue
	Period, EvaluationPeriods        int
	ComparisonOperator               string
	Threshold                        float64
	AlarmActions                     []value
}

type table struct {
	BillingMode             string
	AttributeDefinitions    []attributeDefinition
	KeySchema               []keyElement
	TimeToLiveSpecification timeToLive `json:",omitzero"`
	SSESpecification        struct{ SSEEnabled bool }
}

type attributeDefinition struct{ AttributeName, AttributeType string }

type keyElement struct{ AttributeName, KeyType string }

type timeToLive struct {
	AttributeName string
	Enabled       bool
}

// newTable returns an encrypted, on-demand table with a string key.
func newTable(key string) table {
	t := table{BillingMode: "PAY_PER_REQUEST", AttributeDefinitions: []attributeDefinition{{key, "S"}}, KeySchema: []keyElement{{key, "HASH"}}}
	t.SSESpecification.SSEEnabled = true
	return t
}

type role struct {
	AssumeRolePolicyDocument policyDocument
	ManagedPolicyArns        []value        `json:",omitempty"`
	Policies                 []inlinePolicy `json:",omitempty"`
}

type inlinePolicy struct {
	PolicyName     string
	PolicyDocument policyDocument
}

const policyVersion = "2012-10-17"

type policyDocument struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid       string `json:",omitempty"`
	Effect    string
	Principal struct{ Service string } `json:",omitzero"`
	Action    []string
	Resource  []value `json:",omitempty"`
	// Condition maps an operator to keys and their values.
	Condition map[string]map[string][]value `json:",omitempty"`
}

func allow(actions []string, resources ...value) statement {
	return statement{Effect: "Allow", Action: actions, Resource: resources}
}

// newRole returns a role that an AWS service may assume.
func newRole(service string, statements ...statement) role {
	trust := allow([]string{"sts:AssumeRole"})
	trust.Principal.Service = service
	return role{
		AssumeRolePolicyDocument: policyDocument{policyVersion, []statement{trust}},
		Policies:                 []inlinePolicy{{"spillway", policyDocument{policyVersion, statements}}},
	}
}

type instanceProfile struct{ Roles []value }

func (securityGroup) resourceType() string       { return "AWS::EC2::SecurityGroup" }
func (loadBalancer) resourceType() string        { return "AWS::ElasticLoadBalancingV2::LoadBalancer" }
func (targetGroup) resourceType() string         { return "AWS::ElasticLoadBalancingV2::TargetGroup" }
func (listener) resourceType() string            { return "AWS::ElasticLoadBalancingV2::Listener" }
func (classicLoadBalancer) resourceType() string { return "AWS::ElasticLoadBalancing::LoadBalancer" }
func (launchTemplate) resourceType() string      { return "AWS::EC2::LaunchTemplate" }
func (autoScalingGroup) resourceType() string    { return "AWS::AutoScaling::AutoScalingGroup" }
func (scalingPolicy) resourceType() string       { return "AWS::AutoScaling::ScalingPolicy" }
func (alarm) resourceType() string               { return "AWS::CloudWatch::Alarm" }
func (table) resourceType() string               { return "AWS::DynamoDB::Table" }
func (role) resourceType() string                { return "AWS::IAM::Role" }
func (instanceProfile) resourceType() string     { return "AWS::IAM::InstanceProfile" }
