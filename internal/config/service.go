package config

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/spillway/spillway/internal/yamlfile"
)

// A Service is an ECS service and what it scales on.
type Service struct {
	Cluster string `yaml:"ecsCluster" required:"true" doc:"Name or ARN of the cluster."`
	Service string `yaml:"ecsService" required:"true" doc:"Name or ARN of the service."`
	Account
	QueueName string   `yaml:"queueName" doc:"The Solace queue that the service consumes."`
	Broker    string   `yaml:"broker" doc:"The entry of brokers that queueName is on. Without it, brokerConfig."`
	Queues    []Queue  `yaml:"queues" doc:"Queues of any kinds, in place of queueName. Their work is summed."`
	Metrics   []Metric `yaml:"metrics" doc:"CloudWatch metrics and Prometheus queries to scale on, beside the queues or alone."`
	Fallback  string   `yaml:"fallbackService" doc:"An On-Demand twin in the same cluster, which runs what Fargate Spot cannot place."`
	Behavior  Behavior `yaml:"scalerBehaviorConfig" required:"true" doc:"The bounds, and what to scale on."`

	// ID names the service in logs, recordings and commands: cluster/service,
	// with @region or @region/account added where two would be alike.
	ID string `yaml:"-"`
	// Owner is the account that its ARNs name, if it was given any.
	Owner string `yaml:"-"`
}

// An Account is a region and an identity there. The zero Account is the process's own.
type Account struct {
	Region     string `yaml:"region" doc:"The AWS region, if not the one from the environment or profile."`
	RoleARN    string `yaml:"roleArn" doc:"A role to assume, for another account."`
	ExternalID string `yaml:"externalId" doc:"The external id that the role asks for."`
}

// Number is the account that the role is in, or "" for the process's own.
func (a Account) Number() string {
	role, _ := arn.Parse(a.RoleARN) // checked when the file was read
	return role.AccountID
}

func (a Account) check(at yamlfile.At) {
	if role, err := arn.Parse(a.RoleARN); a.RoleARN != "" && (err != nil || !strings.HasPrefix(role.Resource, "role/")) {
		at.Key("roleArn").Errorf("is not a role's ARN; write it like arn:aws:iam::123456789012:role/spillway")
	}
	if a.Region != "" && (!onlyOf(a.Region, lowerCase+digits+"-") || strings.LastIndexAny(a.Region, digits) != len(a.Region)-1) {
		at.Key("region").Errorf("%q is not a region; write it like eu-west-1", a.Region)
	}
	if a.ExternalID != "" && !at.Key("roleArn").Set() {
		at.Key("externalId").Errorf("has no effect without roleArn; add the role")
	}
}

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	digits    = "0123456789"
)

func onlyOf(text, allowed string) bool { return strings.Trim(text, allowed) == "" }

// isName reports whether text has only letters, digits and the given marks.
func isName(text, marks string) bool { return onlyOf(strings.ToLower(text), lowerCase+digits+marks) }

// checkServices also puts each service in one form: names in place of ARNs, and every queue in Queues.
func (c *Config) checkServices(root yamlfile.At) {
	type identity struct{ region, account, cluster, service string }
	list, lines, uses := root.Key("ecsServiceConfig"), map[identity]int{}, map[string]int{}
	for i := range c.Services {
		s, at := &c.Services[i], list.Index(i)
		s.check(c, root, at)
		claim := func(name string, at yamlfile.At) {
			id := identity{s.Region, s.Number(), s.Cluster, name}
			if line, twice := lines[id]; twice && name != "" && s.Cluster != "" {
				at.Errorf("%s/%s is listed twice, first on line %d; keep one entry, and use queues to sum several queues", s.Cluster, name, line)
			}
			lines[id] = at.Line()
		}
		claim(s.Service, at.Key("ecsService"))
		claim(s.Fallback, at.Key("fallbackService"))
		s.ID = s.Cluster + "/" + s.Service
		uses[s.ID]++
	}
	c.noteSharedQueues(list)
	for i := range c.Services {
		s := &c.Services[i]
		if where := strings.Trim(s.Region+"/"+s.Number(), "/"); uses[s.ID] > 1 && where != "" {
			s.ID += "@" + where
		}
	}
}

// noteSharedQueues points out what is more often a slip of copy and paste than meant.
func (c *Config) noteSharedQueues(list yamlfile.At) {
	first := map[string]int{}
	for i := range c.Services {
		for _, q := range c.Services[i].Queues {
			kind := pick(q)
			if kind.Source == nil {
				continue
			}
			id := kind.id()
			if j, shared := first[id]; !shared {
				first[id] = i
			} else if j != i {
				list.Index(i).Notef("has the same queue as the service on line %d, so each is sized for all of its work", list.Index(j).Line())
			}
		}
	}
}

func (s *Service) check(c *Config, root, at yamlfile.At) {
	s.Account.check(at)
	s.Cluster = s.ecsName(s.Cluster, at.Key("ecsCluster"))
	s.Service = s.ecsName(s.Service, at.Key("ecsService"))
	s.Fallback = s.ecsName(s.Fallback, at.Key("fallbackService"))
	s.checkSources(scope{c, root, s}, at)
	s.Behavior.check(at.Key("scalerBehaviorConfig"), at.Key("metrics").Set())
}

// ecsName returns the name in a name or an ARN. An ARN's region becomes the service's.
func (s *Service) ecsName(name string, at yamlfile.At) string {
	name = strings.TrimSpace(name)
	if parsed, err := arn.Parse(name); err == nil {
		if s.Region = cmp.Or(s.Region, parsed.Region); s.Region != parsed.Region {
			at.Errorf("is in %s, but the service's region is %s; make them agree", parsed.Region, s.Region)
		}
		path := strings.Split(parsed.Resource, "/")
		if account := s.Number(); account != "" && account != parsed.AccountID {
			at.Errorf("is in account %s, but roleArn is in %s; make them agree", parsed.AccountID, account)
		} else if s.Owner = cmp.Or(s.Owner, parsed.AccountID); s.Owner != parsed.AccountID {
			at.Errorf("is in account %s, but the service's other ARN is in %s; make them agree", parsed.AccountID, s.Owner)
		} else if len(path) == 3 && path[1] != s.Cluster {
			at.Errorf("is in cluster %s, but ecsCluster is %s; make them agree", path[1], s.Cluster)
		}
		name = path[len(path)-1]
	}
	if len(name) > 255 || !isName(name, "-_") {
		at.Errorf("%.60q is not an ECS name; those have up to 255 letters, digits, - and _", name)
	}
	return name
}
