package stack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/target/asg"
)

// The most that IAM accepts, in characters other than white space.
const (
	MaxManagedPolicy = 6144
	MaxInlinePolicy  = 10_240
)

// A Deployment is a configuration and where it runs.
type Deployment struct {
	Config *config.Config
	// Location is where the controller reads the configuration: a path, ssm:NAME or s3://BUCKET/KEY.
	Location string
	// Region and Account are the process's own. An empty one stands for any.
	Region, Account string
	// Wide names clusters in place of services and accounts in place of queues, for a shorter policy.
	Wide bool
}

// A Policy is an IAM policy.
type Policy struct{ document policyDocument }

// JSON returns the policy, indented.
func (p Policy) JSON() ([]byte, error) {
	data, err := json.MarshalIndent(p.document, "", "  ")
	return append(data, '\n'), err
}

// Size is the policy's size as IAM counts it.
func (p Policy) Size() int {
	data, _ := json.Marshal(p.document) // JSON reports what fails here
	return len(data)
}

// Policies returns the least policy of each identity that the controller acts as: its own under "", and each role's under its ARN.
func (d Deployment) Policies() map[string]Policy {
	g := newGrants(d, home{partitionOf(d), cmp.Or(d.Region, "*"), cmp.Or(d.Account, "*"), "$"})
	policies := map[string]Policy{}
	for role := range g.byRole {
		policies[role] = Policy{policyDocument{policyVersion, g.statements(role, func(s string) value { return text(s) })}}
	}
	return policies
}

func partitionOf(d Deployment) string {
	region := d.Region
	for _, s := range d.Config.Services {
		region = cmp.Or(region, s.Region)
	}
	for _, t := range d.Config.WebTiers {
		region = cmp.Or(region, t.Region)
	}
	for prefix, partition := range map[string]string{"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc"} {
		if strings.HasPrefix(region, prefix) {
			return partition
		}
	}
	return "aws"
}

// home fills in the parts of an ARN that the configuration leaves out.
type home struct {
	partition, region, account string
	// dollar is "$" in a policy, and a mark for its escape in a template.
	dollar string
}

// A purpose is one statement, less its resources.
type purpose struct {
	sid     string
	actions string // separated by spaces
}

var (
	scaleServices = purpose{"ScaleServices", "ecs:DescribeServices ecs:UpdateService"}
	findConflicts = purpose{"FindScalingConflicts", "application-autoscaling:DescribeScalableTargets"}
	readMetrics   = purpose{"ReadMetrics", "cloudwatch:GetMetricData"}
	readQueues    = purpose{"ReadQueues", "sqs:GetQueueAttributes"}
	readTiers     = purpose{"ReadTiers", "autoscaling:DescribeAutoScalingGroups autoscaling:DescribeScalingActivities"}
	readTargets   = purpose{"ReadTargetHealth", "elasticloadbalancing:DescribeTargetHealth"}
	readClassic   = purpose{"ReadClassicHealth", "elasticloadbalancing:DescribeInstanceHealth"}
	holdBackfill  = purpose{"HoldBackfill", "autoscaling:UpdateAutoScalingGroup"}
	noteBackfill  = purpose{"RecordBackfill", "autoscaling:CreateOrUpdateTags autoscaling:DeleteTags"}
	sizeSpot      = purpose{"SizeSpotGroups", "autoscaling:SetDesiredCapacity"}
	keepState     = purpose{"KeepState", "dynamodb:GetItem dynamodb:PutItem dynamodb:UpdateItem"}
	readSecrets   = purpose{"ReadSecrets", "secretsmanager:GetSecretValue"}
	readParameter = purpose{"ReadParameters", "ssm:GetParameter"}
	readObject    = purpose{"ReadConfiguration", "s3:GetObject"}
	assumeRoles   = purpose{"AssumeRoles", "sts:AssumeRole"}
)

// grants collects the resources of each purpose of each identity.
type grants struct {
	home
	wide   bool
	byRole map[string]map[purpose][]string
}

func newGrants(d Deployment, h home) *grants {
	g := &grants{h, d.Wide, map[string]map[purpose][]string{"": {}}}
	c := d.Config
	for i := range c.Services {
		g.service(c, &c.Services[i])
	}
	for i := range c.WebTiers {
		g.tier(&c.WebTiers[i])
	}
	if table := c.State.Table; table != "" {
		g.add(config.Account{}, keepState, g.named("dynamodb", "table/", table))
	}
	if name, ok := strings.CutPrefix(d.Location, "ssm:"); ok {
		g.parameter(name)
	} else if object, ok := strings.CutPrefix(d.Location, "s3://"); ok {
		g.add(config.Account{}, readObject, "arn:"+g.partition+":s3:::"+g.literal(object))
	}
	return g
}

func (g *grants) add(as config.Account, p purpose, resource string) {
	if g.byRole[as.RoleARN] == nil {
		g.byRole[as.RoleARN] = map[purpose][]string{}
		g.add(config.Account{}, assumeRoles, g.literal(as.RoleARN))
	}
	g.byRole[as.RoleARN][p] = append(g.byRole[as.RoleARN][p], resource)
}

func (g *grants) arn(service string, in config.Account, resource string) string {
	return strings.Join([]string{"arn", g.partition, service, cmp.Or(in.Region, g.region), cmp.Or(in.Number(), g.account), resource}, ":")
}

// named is the ARN of something of the process's own that is given by name or by ARN.
func (g *grants) named(service, kind, name string) string {
	if arn.IsARN(name) {
		return g.literal(name)
	}
	return g.arn(service, config.Account{}, kind+g.literal(name))
}

// literal keeps a name from being read as a wildcard or a policy variable.
func (g *grants) literal(name string) string {
	if !strings.ContainsAny(name, "*?$") {
		return name
	}
	return strings.NewReplacer("*", g.dollar+"{*}", "?", g.dollar+"{?}", "$", g.dollar+"{$}").Replace(name)
}

// narrow is the name of a service or a queue, unless the policy is wide.
func (g *grants) narrow(name string) string {
	if g.wide {
		return "*"
	}
	return name
}

func (g *grants) service(c *config.Config, s *config.Service) {
	for _, name := range []string{s.Service, s.Fallback} {
		if name != "" {
			g.add(s.Account, scaleServices, g.arn("ecs", s.Account, "service/"+s.Cluster+"/"+g.narrow(name)))
		}
	}
	g.add(s.Account, findConflicts, "*")
	if s.Behavior.CPU > 0 || s.Behavior.Memory > 0 {
		g.add(s.Account, readMetrics, "*")
	}
	g.sources(c, s)
}

func (g *grants) tier(t *config.WebTier) {
	group := func(name string) string {
		return g.arn("autoscaling", t.Account, "autoScalingGroup:*:autoScalingGroupName/"+g.literal(name))
	}
	g.add(t.Account, readTiers, "*")
	g.add(t.Account, readMetrics, "*")
	// Groups that were made elsewhere may have either kind of load balancer.
	classic := t.LoadBalancer.Type == config.Classic
	if t.Existing || classic {
		g.add(t.Account, readClassic, "*")
	}
	if t.Existing || !classic {
		g.add(t.Account, readTargets, "*")
	}
	g.add(t.Account, holdBackfill, group(t.OnDemand.GroupName))
	g.add(t.Account, noteBackfill, group(t.OnDemand.GroupName))
	for _, spot := range t.Spot {
		g.add(t.Account, sizeSpot, group(spot.GroupName))
	}
}

var mayBeWholeARN = regexp.MustCompile(`^arn:.*-[[:alnum:]]{6}$`)

func (g *grants) secrets(refs []secret.Ref) {
	for _, ref := range refs {
		if ref.SSM != "" {
			g.parameter(ref.SSM)
		}
		if name := ref.SecretsManager; name != "" {
			// A secret's whole ARN ends in six random characters, which a name or a partial ARN lacks.
			resource := g.named("secretsmanager", "secret:", name)
			g.add(config.Account{}, readSecrets, resource+"-??????")
			if mayBeWholeARN.MatchString(name) {
				g.add(config.Account{}, readSecrets, resource)
			}
		}
	}
}

func (g *grants) parameter(name string) {
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		name = name[:i] // a version or a label
	}
	g.add(config.Account{}, readParameter, g.named("ssm", "parameter/", strings.TrimPrefix(name, "/")))
}

func (g *grants) statements(role string, resource func(string) value) []statement {
	var all []statement
	byPurpose := g.byRole[role]
	for _, p := range slices.SortedFunc(maps.Keys(byPurpose), func(a, b purpose) int { return cmp.Compare(a.sid, b.sid) }) {
		s := allow(strings.Fields(p.actions))
		s.Sid = p.sid
		for _, name := range slices.Compact(slices.Sorted(slices.Values(byPurpose[p]))) {
			s.Resource = append(s.Resource, resource(name))
		}
		if p == noteBackfill {
			s.Condition = map[string]map[string][]value{"ForAllValues:StringEquals": {"aws:TagKeys": {text(asg.Tag)}}}
		}
		all = append(all, s)
	}
	return all
}

// TooLarge says why IAM would refuse a policy of this size, or is nil.
func TooLarge(size int) error {
	if size <= MaxInlinePolicy {
		return nil
	}
	return fmt.Errorf("the policy has %d characters, and IAM allows a role %d; --wide names clusters and accounts in place of services and queues", size, MaxInlinePolicy)
}
