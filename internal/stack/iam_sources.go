package stack

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/internal/config"
)

// sources grants what reading a service's queues and metrics takes.
func (g *grants) sources(c *config.Config, s *config.Service) {
	for _, access := range c.Logins(s) {
		g.secrets(access.Secrets())
	}
	for _, source := range s.Sources() {
		switch source := source.(type) {
		case *config.SQSQueue:
			// The queue's owner need not be the account that it is read from.
			parts := []string{"arn", g.partition, "sqs", cmp.Or(source.Region, g.region), source.URL.Owner, g.narrow(source.URL.Name)}
			g.add(source.Account, readQueues, strings.Join(parts, ":"))
			if s.Behavior.ReceiveRate > 0 { // SQS counts arrivals only in CloudWatch
				g.add(source.Account, readMetrics, "*")
			}
		case *config.CloudWatchMetric:
			g.add(source.Account, readMetrics, "*")
		}
	}
}
