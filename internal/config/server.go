package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/yamlfile"
)

// A Server is the HTTP API of a RabbitMQ cluster or of a Prometheus.
type Server struct {
	URL URL `yaml:"url" required:"true" doc:"The address, with scheme and port, and without /api."`
	Access
	PollingInterval time.Duration `yaml:"pollingInterval" default:"10s" doc:"Time between readings."`
	RequestTimeout  time.Duration `yaml:"requestTimeout" default:"10s" doc:"The deadline of each request."`
}

// Servers are servers of one kind, by name.
type Servers map[string]Server

func (servers Servers) names() []string { return slices.Sorted(maps.Keys(servers)) }

func (c *Config) checkServers(root yamlfile.At) {
	c.RabbitMQ.check(root.Key("rabbitmqServers"))
	c.Prometheus.check(root.Key("prometheusServers"))
	for _, name := range c.RabbitMQ.names() {
		needLogin(root.Key("rabbitmqServers").Key(name))
	}
}

func (servers Servers) check(list yamlfile.At) {
	for _, name := range servers.names() {
		s, at := servers[name], list.Key(name)
		s.check(at, s.URL)
		for _, ending := range []string{"/api", "/api/v1", "/api/v1/query"} {
			if strings.HasSuffix(string(s.URL), ending) {
				at.Key("url").Errorf("ends in %s, which is added to it; remove that", ending)
			}
		}
		atLeast(at.Key("pollingInterval"), s.PollingInterval, shortestInterval)
		atLeast(at.Key("requestTimeout"), s.RequestTimeout, shortestInterval)
	}
}

// choose returns the name that an entry gives, or that of the only server.
func (servers Servers) choose(name string, root yamlfile.At, section string, at yamlfile.At) string {
	switch _, found := servers[name]; {
	case found || root.Key(section).Flawed():
	case len(servers) == 0:
		at.Errorf("has no server; add one under %s at the top of the file", section)
	case name == "" && len(servers) == 1:
		return servers.names()[0]
	case name == "":
		at.Key("server").Errorf("is missing; name one of %q", servers.names())
	default:
		at.Key("server").Errorf("%q is not under %s, which has %q; add it or correct the name", name, section, servers.names())
	}
	return name
}

// Logins lists the access to each HTTP server that a service is read from.
func (c *Config) Logins(s *Service) []Access {
	var all []Access
	for _, source := range s.Sources() {
		if source, ok := source.(interface{ logins(*Config) []Access }); ok {
			all = append(all, source.logins(c)...)
		}
	}
	return all
}

func (q *SolaceQueue) logins(c *Config) (all []Access) {
	for _, site := range c.BrokerNamed(q.Broker).Sites() {
		all = append(all, site.Access)
	}
	return all
}

// A RabbitMQQueue is a queue in one virtual host.
type RabbitMQQueue struct {
	Server    string `yaml:"server" doc:"An entry of rabbitmqServers. Not needed if there is only one."`
	VHost     string `yaml:"vhost" default:"/" doc:"The virtual host, not percent-encoded."`
	QueueName string `yaml:"queueName" required:"true" doc:"The queue."`
}

func (q *RabbitMQQueue) check(in scope, at yamlfile.At) {
	q.Server = in.RabbitMQ.choose(q.Server, in.root, "rabbitmqServers", at)
	if strings.EqualFold(q.VHost, "%2F") {
		at.Key("vhost").Errorf("is percent-encoded; write /")
	}
	if len(q.QueueName) > 255 {
		at.Key("queueName").Errorf("a RabbitMQ queue's name has at most 255 bytes")
	}
}

func (q *RabbitMQQueue) identity() string { return q.Server + "\n" + q.VHost + "\n" + q.QueueName }
func (q *RabbitMQQueue) interval(c *Config) time.Duration {
	return c.RabbitMQ[q.Server].PollingInterval
}
func (q *RabbitMQQueue) logins(c *Config) []Access { return []Access{c.RabbitMQ[q.Server].Access} }

// A PrometheusQuery is an instant query that gives one number.
type PrometheusQuery struct {
	Server string        `yaml:"server" doc:"An entry of prometheusServers. Not needed if there is only one."`
	Query  string        `yaml:"query" required:"true" doc:"PromQL that gives a scalar or exactly one series."`
	MaxAge time.Duration `yaml:"maxAge" default:"2m" doc:"Samples older than this are not used. Keep it above the scrape interval."`
}

// A PrometheusQueue is a queue that is known only through Prometheus.
type PrometheusQueue struct {
	PrometheusQuery
	ReceivedQuery string `yaml:"receivedQuery" doc:"PromQL for the running total of arrivals, which makes maxMessageWait more exact."`
}

func (q *PrometheusQuery) check(in scope, at yamlfile.At) {
	q.Server = in.Prometheus.choose(q.Server, in.root, "prometheusServers", at)
	q.Query = strings.TrimSpace(q.Query)
	atLeast(at.Key("maxAge"), q.MaxAge, time.Second)
}

func (q *PrometheusQuery) identity() string { return q.Server + "\n" + q.Query }

func (q *PrometheusQuery) interval(c *Config) time.Duration {
	return c.Prometheus[q.Server].PollingInterval
}

func (q *PrometheusQuery) logins(c *Config) []Access { return []Access{c.Prometheus[q.Server].Access} }
