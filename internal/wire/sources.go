package wire

import (
	"errors"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/source/cloudwatch"
	"github.com/spillway/spillway/internal/source/solace"
	"github.com/spillway/spillway/internal/webapi"
)

// inputs is everything that a service scales on.
func (w *build) inputs(s *config.Service) ([]controller.Input, error) {
	var inputs []controller.Input
	for _, q := range s.Queues {
		if q.Solace == nil {
			return nil, errors.ErrUnsupported
		}
		input, err := w.solace(q.Solace)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	for _, usage := range []struct {
		target float64
		metric string
		signal policy.Signal
	}{{s.Behavior.CPU, "CPUUtilization", policy.CPU}, {s.Behavior.Memory, "MemoryUtilization", policy.Memory}} {
		if usage.target > 0 {
			input, err := w.cloudWatch(s.Account, usage.signal, metrics.OfService("AWS/ECS", usage.metric, "Average", s.Cluster, s.Service))
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, input)
		}
	}
	return inputs, nil
}

// feed returns the feed of that name, and opens its source the first time.
func (w *build) feed(name string, interval time.Duration, open func() (controller.Source, error)) (*controller.Feed, error) {
	if w.feeds[name] == nil {
		source, err := open()
		if err != nil {
			return nil, err
		}
		w.feeds[name] = &controller.Feed{Name: name, Source: source, Interval: interval}
		w.Feeds = append(w.Feeds, w.feeds[name])
	}
	return w.feeds[name], nil
}

func (w *build) solace(q *config.SolaceQueue) (controller.Input, error) {
	broker := w.config.BrokerNamed(q.Broker)
	feed, err := w.feed(strings.TrimSpace("solace "+q.Broker), broker.PollingInterval, func() (controller.Source, error) {
		var clients []*webapi.Client
		for _, site := range broker.Sites() {
			// The limit is the broker's, so all its VPNs share it.
			if w.paces[site.URL] == nil {
				w.paces[site.URL] = budget.NewWindow(solace.RequestsPerSecond)
			}
			client, err := webapi.New(webapi.Options{
				URL: site.URL, Access: site.Access, Timeout: broker.RequestTimeout,
				Vault: w.Accounts, Pace: w.paces[site.URL].Wait, Transport: w.Transport,
			})
			if err != nil {
				return nil, err
			}
			clients = append(clients, client)
			w.Probes = append(w.Probes, Probe{What: "VPN " + broker.VPN + " at " + string(site.URL), Try: solace.Probe(broker.VPN, client)})
		}
		return solace.New(broker.VPN, clients...), nil
	})
	return controller.Input{Feed: feed, Key: q.QueueName}, err
}

func (w *build) cloudWatch(account config.Account, signal policy.Signal, q metrics.Query) (controller.Input, error) {
	id := w.identity(account)
	feed, err := w.feed("cloudwatch "+place(id), w.config.AWS.MetricsInterval, func() (controller.Source, error) {
		reader, err := metrics.NewReader(w.Accounts, id, w.config.AWS.RequestTimeout)
		return cloudwatch.New(reader), err
	})
	if err != nil {
		return controller.Input{}, err
	}
	return controller.Input{Feed: feed, Key: feed.Source.(*cloudwatch.Source).Add(q), Signal: signal}, nil
}
