// Package config turns the configuration file into typed values.
// The format is a superset of the Solace ECS Scaler's.
package config

import (
	"maps"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/yamlfile"
)

// Config is a whole configuration file.
type Config struct {
	Broker     *Broker           `yaml:"brokerConfig" doc:"The Solace broker and VPN that queues are on unless they name another."`
	Brokers    map[string]Broker `yaml:"brokers" doc:"More Solace brokers or VPNs, by name."`
	RabbitMQ   Servers           `yaml:"rabbitmqServers" doc:"The management APIs of RabbitMQ clusters, by name."`
	Prometheus Servers           `yaml:"prometheusServers" doc:"Servers that answer Prometheus queries, by name."`
	Services   []Service         `yaml:"ecsServiceConfig" doc:"The ECS services to scale."`
	WebTiers   []WebTier         `yaml:"webTiers" doc:"Web tiers on EC2 Spot."`
	AWS        AWS               `yaml:"aws" doc:"How often AWS is asked, and how long it may take."`
	State      State             `yaml:"state" doc:"Where pauses, cooldowns and learned rates are kept. Without it they are lost on a restart."`

	// Notes are things in the file that are allowed but may surprise.
	Notes []yamlfile.Finding `yaml:"-"`
}

// AWS holds the intervals of calls to AWS.
type AWS struct {
	DescribeInterval time.Duration `yaml:"describeInterval" doc:"How often a steady service's task counts are read. Without it, as often as its queues, or as the request budget allows. They are always read again before a change."`
	MetricsInterval  time.Duration `yaml:"metricsInterval" default:"60s" doc:"How often CloudWatch is read. Each read is billed, and ECS metrics change once a minute."`
	SQSInterval      time.Duration `yaml:"sqsInterval" default:"10s" doc:"How often SQS queues are read. Each queue costs one billed request."`
	ConflictInterval time.Duration `yaml:"conflictInterval" default:"10m" doc:"How often to look for Application Auto Scaling on the same services, and to try a denied DescribeServices again."`
	RequestTimeout   time.Duration `yaml:"requestTimeout" default:"10s" doc:"The deadline of each call."`
}

// State says where the controller's memory is kept.
type State struct {
	File  string `yaml:"file" doc:"A local file, for a single replica."`
	Table string `yaml:"table" doc:"A DynamoDB table that replicas share. One of them leads."`
	Name  string `yaml:"name" default:"spillway" doc:"Tells apart groups of replicas that share a table."`
}

// Parse decodes and checks a file. Its error lists every mistake.
func Parse(name string, data []byte) (*Config, error) {
	var c Config
	file := yamlfile.Decode(name, data, &c)
	c.check(file.Root())
	if err := file.Err(); err != nil {
		return nil, err
	}
	c.Notes = file.Notes()
	return &c, nil
}

func (c *Config) check(at yamlfile.At) {
	if c.Broker != nil {
		c.Broker.check(at.Key("brokerConfig"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Brokers)) {
		broker := c.Brokers[name]
		broker.check(at.Key("brokers").Key(name))
	}
	c.checkServers(at)
	if services := at.Key("ecsServiceConfig"); len(c.Services) == 0 && !at.Key("webTiers").Set() {
		services.Errorf("there is nothing to scale; add a service here, or an entry under webTiers")
	}
	c.checkServices(at)
	checkWebTiers(c.WebTiers, at.Key("webTiers"))

	aws := at.Key("aws")
	if describe := aws.Key("describeInterval"); describe.Set() {
		atLeast(describe, c.AWS.DescribeInterval, shortestInterval)
	}
	atLeast(aws.Key("metricsInterval"), c.AWS.MetricsInterval, time.Second)
	atLeast(aws.Key("sqsInterval"), c.AWS.SQSInterval, shortestInterval)
	atLeast(aws.Key("conflictInterval"), c.AWS.ConflictInterval, time.Second)
	atLeast(aws.Key("requestTimeout"), c.AWS.RequestTimeout, shortestInterval)
	if c.State.File != "" && c.State.Table != "" {
		at.Key("state").Errorf("has both file and table; keep one")
	}
}

// Schema returns the JSON Schema of the file.
func Schema() ([]byte, error) { return yamlfile.Schema[Config]("Spillway configuration") }
