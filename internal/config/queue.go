package config

import (
	"time"

	"github.com/spillway/spillway/internal/yamlfile"
)

// A Queue is one queue of any kind. Exactly one field is set.
type Queue struct {
	Solace *SolaceQueue `yaml:"solace" doc:"A Solace queue."`
}

func (q Queue) check(c *Config, root, at yamlfile.At) {
	exactlyOne(at, "solace")
	if q.Solace != nil {
		q.Solace.check(c, root, at.Key("solace"))
	}
}

// identity is the same for two entries that name one queue.
func (q Queue) identity() string {
	if q.Solace != nil {
		return "solace\n" + q.Solace.Broker + "\n" + q.Solace.QueueName
	}
	return ""
}

// interval is the time between readings of the queue.
func (q Queue) interval(c *Config) time.Duration {
	return c.BrokerNamed(q.Solace.Broker).PollingInterval
}
