package config

import (
	"reflect"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/yamlfile"
)

// A Queue is one queue of any kind. Exactly one field is set.
type Queue struct {
	Solace     *SolaceQueue      `yaml:"solace" doc:"A Solace queue."`
	SQS        *SQSQueue         `yaml:"sqs" doc:"An Amazon SQS queue."`
	RabbitMQ   *RabbitMQQueue    `yaml:"rabbitmq" doc:"A RabbitMQ queue, classic or quorum."`
	CloudWatch *CloudWatchMetric `yaml:"cloudwatch" doc:"A CloudWatch metric that counts unfinished messages."`
	Prometheus *PrometheusQueue  `yaml:"prometheus" doc:"A Prometheus query that counts unfinished messages."`
}

// A Metric is a figure that grows with a service's work, and how much of it one task should have.
type Metric struct {
	Name       policy.Signal     `yaml:"name" required:"true" doc:"Names the metric in reasons and recordings."`
	Target     float64           `yaml:"target" required:"true" doc:"How much of the metric one task should have. The metric is a total for the service, not an average over its tasks."`
	CloudWatch *CloudWatchMetric `yaml:"cloudwatch" doc:"A CloudWatch metric."`
	Prometheus *PrometheusQuery  `yaml:"prometheus" doc:"A Prometheus query."`
}

// A Source is the settings of one queue or metric: a pointer field of Queue or Metric.
type Source interface {
	// check also fills in what the entry takes from its service and from the rest of the file.
	check(in scope, at yamlfile.At)
	// identity is the same for two entries of one kind that name the same thing.
	identity() string
	// interval is the time between readings.
	interval(*Config) time.Duration
}

// A scope is what surrounds a Source.
type scope struct {
	*Config
	root    yamlfile.At
	service *Service
}

// Source returns the field that is set.
func (q Queue) Source() Source { return pick(q).Source }

// Source returns the field that is set.
func (m Metric) Source() Source { return pick(m).Source }

// Sources lists the service's queues, then its metrics.
func (s *Service) Sources() []Source {
	var all []Source
	for _, q := range s.Queues {
		all = append(all, q.Source())
	}
	for _, m := range s.Metrics {
		all = append(all, m.Source())
	}
	return all
}

// A choice is the kinds of source that an entry may be, and the one that it is.
type choice struct {
	Source
	key  string
	keys []string
}

func pick[Entry Queue | Metric](entry Entry) (c choice) {
	for field, value := range reflect.ValueOf(entry).Fields() {
		if source, ok := reflect.TypeAssert[Source](value); ok {
			if c.keys = append(c.keys, field.Tag.Get("yaml")); !value.IsNil() {
				c.Source, c.key = source, field.Tag.Get("yaml")
			}
		}
	}
	return c
}

// id is the same for two entries that name the same thing.
func (c choice) id() string { return c.key + "\n" + c.identity() }

// checkOne reports whether the entry has a source at all.
func (c choice) checkOne(in scope, at yamlfile.At) bool {
	if exactlyOne(at, c.keys...); c.Source != nil {
		c.check(in, at.Key(c.key))
	} else if i := slices.IndexFunc(c.keys, func(key string) bool { return at.Key(key).Set() }); i >= 0 {
		at.Key(c.keys[i]).Errorf("has no values; fill it in")
	}
	return c.Source != nil
}

// checkSources also moves queueName into Queues.
func (s *Service) checkSources(in scope, at yamlfile.At) {
	named, listed := at.Key("queueName").Set(), at.Key("queues").Set()
	switch {
	case named || listed:
		exactlyOne(at, "queueName", "queues")
	case at.Key("metrics").Set():
		s.checkQueueless(at.Key("scalerBehaviorConfig"))
	default:
		at.Errorf("needs one of: queueName, queues, metrics")
	}
	seen := map[string]bool{}
	for i, q := range s.Queues {
		if kind, entry := pick(q), at.Key("queues").Index(i); kind.checkOne(in, entry) {
			id := kind.id()
			if seen[id] && kind.identity() != "" {
				entry.Errorf("is listed twice, so its work would count double; remove one")
			}
			seen[id] = true
			s.checkTargets(q, kind.key, at.Key("scalerBehaviorConfig"))
		}
	}
	if s.QueueName != "" {
		queue := &SolaceQueue{Broker: s.Broker, QueueName: s.QueueName}
		queue.check(in, at)
		s.Queues = []Queue{{Solace: queue}}
	} else if s.Broker != "" && !named {
		at.Key("broker").Errorf("goes with queueName; under queues, name the broker in each solace entry")
	}
	s.checkMetrics(in, at.Key("metrics"))
}

// checkTargets refuses a target that a queue never reports, which would forbid every scale-in.
func (s *Service) checkTargets(q Queue, kind string, behavior yamlfile.At) {
	countOnly := q.CloudWatch != nil || q.Prometheus != nil
	if s.Behavior.SpoolUsage > 0 && (countOnly || q.SQS != nil) {
		behavior.Key("messageSpoolUsageTarget").Errorf("cannot be used, since a queue of the kind %s does not report its size in bytes; remove it", kind)
	}
	if s.Behavior.ReceiveRate > 0 && countOnly {
		behavior.Key("messageReceiveRateTarget").Errorf("cannot be used, since a queue of the kind %s reports no rate; put the rate under metrics", kind)
	}
}

func (s *Service) checkQueueless(behavior yamlfile.At) {
	b := &s.Behavior
	for key, value := range map[string]float64{
		"maxMessageWait": b.MaxMessageWait.Seconds(), "messageCountTarget": b.MessageCount,
		"messageReceiveRateTarget": b.ReceiveRate, "messageSpoolUsageTarget": b.SpoolUsage,
	} {
		if value > 0 {
			behavior.Key(key).Errorf("needs a queue; remove it, or list one under queues, where a metric that counts messages may stand too")
		}
	}
}

func (s *Service) checkMetrics(in scope, list yamlfile.At) {
	taken := map[policy.Signal]bool{
		policy.MessageCount: true, policy.MessageReceiveRate: true, policy.SpoolUsage: true, policy.CPU: true, policy.Memory: true,
	}
	for i, m := range s.Metrics {
		at := list.Index(i)
		pick(m).checkOne(in, at)
		if taken[m.Name] {
			at.Key("name").Errorf("%q is the name of a built-in signal or of another metric here; choose another", m.Name)
		} else if len(m.Name) > 64 || !isName(string(m.Name), "-_.") {
			at.Key("name").Errorf("may have up to 64 letters, digits, - _ and .; rename it")
		}
		taken[m.Name] = true
		if m.Target == 0 {
			at.Key("target").Errorf("must be above 0")
		}
	}
}

func (q *SolaceQueue) identity() string { return q.Broker + "\n" + q.QueueName }

func (q *SolaceQueue) interval(c *Config) time.Duration {
	return c.BrokerNamed(q.Broker).PollingInterval
}
