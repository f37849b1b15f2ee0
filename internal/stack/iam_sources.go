package stack

import (
	"github.com/spillway/spillway/internal/config"
)

// sources grants what reading a service's queues and metrics takes.
func (g *grants) sources(c *config.Config, s *config.Service) {
	for _, access := range logins(c, s) {
		g.secrets(access.Secrets())
	}
}

// logins lists the servers that a service is read from.
func logins(c *config.Config, s *config.Service) []config.Access {
	var all []config.Access
	for _, q := range s.Queues {
		if q.Solace != nil {
			for _, site := range c.BrokerNamed(q.Solace.Broker).Sites() {
				all = append(all, site.Access)
			}
		}
	}
	return all
}
