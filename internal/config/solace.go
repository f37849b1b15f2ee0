package config

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/yamlfile"
)

// A Broker is one Solace message VPN, on one broker or a pair.
type Broker struct {
	Active          SEMP          `yaml:"activeMsgVpnSempConfig" required:"true" doc:"The broker, or one of a pair."`
	Standby         *SEMP         `yaml:"standbyMsgVpnSempConfig" doc:"The other broker of a pair. Whichever is really active is followed."`
	VPN             string        `yaml:"msgVpnName" required:"true" doc:"The message VPN."`
	PollingInterval time.Duration `yaml:"pollingInterval" default:"10s" doc:"Time between readings of the queues."`
	RequestTimeout  time.Duration `yaml:"requestTimeout" default:"10s" doc:"The deadline of each request. A broker may take 5 s over a page, or 60 s in legacy timeout mode."`
}

// SEMP is a broker's management endpoint.
type SEMP struct {
	URL URL `yaml:"brokerSempUrl" required:"true" doc:"The SEMP address, with scheme and port."`
	Access
}

// A SolaceQueue is a queue on one of the brokers.
type SolaceQueue struct {
	Broker    string `yaml:"broker" doc:"An entry of brokers. Without it, brokerConfig."`
	QueueName string `yaml:"queueName" required:"true" doc:"The queue."`
}

// Sites lists the broker's endpoints, the one configured as active first.
func (b *Broker) Sites() []SEMP {
	if b.Standby == nil || b.Standby.URL == b.Active.URL {
		return []SEMP{b.Active}
	}
	return []SEMP{b.Active, *b.Standby}
}

// BrokerNamed returns an entry of brokers, brokerConfig for "", or nil.
func (c *Config) BrokerNamed(name string) *Broker {
	if name == "" {
		return c.Broker
	}
	if broker, ok := c.Brokers[name]; ok {
		return &broker
	}
	return nil
}

func (b *Broker) check(at yamlfile.At) {
	b.Active.check(at.Key("activeMsgVpnSempConfig"))
	if b.Standby != nil {
		b.Standby.check(at.Key("standbyMsgVpnSempConfig"))
	}
	atLeast(at.Key("pollingInterval"), b.PollingInterval, shortestInterval)
	atLeast(at.Key("requestTimeout"), b.RequestTimeout, shortestInterval)
}

func (s *SEMP) check(at yamlfile.At) {
	s.Access.check(at, s.URL)
	if s.TLS.CertFile == "" {
		needLogin(at)
	}
}

func (q *SolaceQueue) check(in scope, at yamlfile.At) {
	switch name := at.Key("queueName"); {
	case strings.ContainsAny(q.QueueName, "'<>*?&;"):
		name.Errorf("a Solace queue's name cannot hold any of ' < > * ? & ;, and wildcards are not supported; name one queue")
	case utf8.RuneCountInString(q.QueueName) > 200:
		name.Errorf("a Solace queue's name has at most 200 characters")
	}
	switch {
	case in.BrokerNamed(q.Broker) != nil:
	case q.Broker == "" && !in.root.Key("brokerConfig").Flawed():
		at.Key("queueName").Errorf("has no broker; add brokerConfig, or name an entry of brokers with the key broker")
	case q.Broker != "" && !in.root.Key("brokers").Flawed():
		at.Key("broker").Errorf("%q is not under brokers, which has %q; add it or correct the name", q.Broker, slices.Sorted(maps.Keys(in.Brokers)))
	}
}
