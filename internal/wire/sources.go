package wire

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/source/cloudwatch"
	"github.com/spillway/spillway/internal/source/prometheus"
	"github.com/spillway/spillway/internal/source/rabbitmq"
	"github.com/spillway/spillway/internal/source/solace"
	"github.com/spillway/spillway/internal/source/sqs"
	"github.com/spillway/spillway/internal/webapi"
)

// inputs is everything that a service scales on.
func (w *build) inputs(s *config.Service) ([]controller.Input, error) {
	var inputs []controller.Input
	var errs []error
	add := func(signal policy.Signal, settings config.Source) {
		input, err := w.input(settings)
		input.Signal = signal
		inputs, errs = append(inputs, input), append(errs, err)
	}
	fromAWS := func(signal policy.Signal, account config.Account, m cloudwatch.Metric) {
		input, err := w.cloudWatch(account, m)
		input.Signal = signal
		inputs, errs = append(inputs, input), append(errs, err)
	}
	for _, q := range s.Queues {
		if add("", q.Source()); q.SQS != nil && s.Behavior.ReceiveRate > 0 {
			// SQS counts arrivals nowhere else.
			fromAWS(policy.MessageReceiveRate, q.SQS.Account, cloudwatch.Metric{PerSecond: true, Query: metrics.Query{
				Namespace: "AWS/SQS", Name: "NumberOfMessagesSent", Stat: "Sum", Dimensions: []metrics.Dimension{{Name: "QueueName", Value: q.SQS.URL.Name}},
			}})
		}
	}
	for _, m := range s.Metrics {
		add(m.Name, m.Source())
	}
	usage := func(signal policy.Signal, name string) {
		fromAWS(signal, s.Account, cloudwatch.Metric{Query: metrics.OfService("AWS/ECS", name, "Average", s.Cluster, s.Service)})
	}
	if s.Behavior.CPU > 0 {
		usage(policy.CPU, "CPUUtilization")
	}
	if s.Behavior.Memory > 0 {
		usage(policy.Memory, "MemoryUtilization")
	}
	return inputs, cmp.Or(errs...)
}

// input is the table of sources.
func (w *build) input(settings config.Source) (controller.Input, error) {
	switch s := settings.(type) {
	case *config.SolaceQueue:
		return w.solace(s)
	case *config.SQSQueue:
		return w.sqs(s)
	case *config.RabbitMQQueue:
		return w.rabbitMQ(s)
	case *config.CloudWatchMetric:
		return w.cloudWatch(s.Account, cloudWatchMetric(s))
	case *config.PrometheusQuery:
		return w.prometheus(&config.PrometheusQueue{PrometheusQuery: *s})
	case *config.PrometheusQueue:
		return w.prometheus(s)
	}
	return controller.Input{}, fmt.Errorf("%T is not in the table of sources", settings)
}

// connect returns the input for one key of a feed, and opens the feed's source the first time.
func connect[S controller.Source](w *build, name string, interval time.Duration, open func() (S, error), key func(S) string) (controller.Input, error) {
	if w.feeds[name] == nil {
		source, err := open()
		if err != nil {
			return controller.Input{}, err
		}
		w.feeds[name] = &controller.Feed{Name: name, Source: source, Interval: interval}
		w.Feeds = append(w.Feeds, w.feeds[name])
	}
	return controller.Input{Feed: w.feeds[name], Key: key(w.feeds[name].Source.(S))}, nil
}

func (w *build) solace(q *config.SolaceQueue) (controller.Input, error) {
	broker := w.config.BrokerNamed(q.Broker)
	return connect(w, strings.TrimSpace("solace "+q.Broker), broker.PollingInterval, func() (*solace.Source, error) {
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
	}, func(*solace.Source) string { return q.QueueName })
}

func (w *build) sqs(q *config.SQSQueue) (controller.Input, error) {
	id := w.identity(q.Account)
	return connect(w, "sqs "+place(id), w.config.AWS.SQSInterval, func() (*sqs.Source, error) {
		return sqs.New(w.Accounts, id, w.config.AWS.RequestTimeout)
	}, func(s *sqs.Source) string {
		return s.Add(sqs.Queue{URL: q.URL.Text, IncludeDelayed: q.IncludeDelayed})
	})
}

func (w *build) client(s config.Server) (*webapi.Client, error) {
	return webapi.New(webapi.Options{URL: s.URL, Access: s.Access, Timeout: s.RequestTimeout, Vault: w.Accounts, Transport: w.Transport})
}

func (w *build) rabbitMQ(q *config.RabbitMQQueue) (controller.Input, error) {
	server := w.config.RabbitMQ[q.Server]
	return connect(w, "rabbitmq "+q.Server+" vhost "+q.VHost, server.PollingInterval, func() (*rabbitmq.Source, error) {
		client, err := w.client(server)
		return rabbitmq.New(client, q.VHost), err
	}, func(*rabbitmq.Source) string { return q.QueueName })
}

func (w *build) prometheus(q *config.PrometheusQueue) (controller.Input, error) {
	server := w.config.Prometheus[q.Server]
	return connect(w, "prometheus "+q.Server, server.PollingInterval, func() (*prometheus.Source, error) {
		client, err := w.client(server)
		return prometheus.New(client), err
	}, func(s *prometheus.Source) string {
		return s.Add(prometheus.Query{Text: q.Query, Received: q.ReceivedQuery, MaxAge: q.MaxAge})
	})
}

func (w *build) cloudWatch(account config.Account, m cloudwatch.Metric) (controller.Input, error) {
	id := w.identity(account)
	return connect(w, "cloudwatch "+place(id), w.config.AWS.MetricsInterval, func() (*cloudwatch.Source, error) {
		reader, err := metrics.NewReader(w.Accounts, id, w.config.AWS.RequestTimeout)
		return cloudwatch.New(reader), err
	}, func(s *cloudwatch.Source) string { return s.Add(m) })
}

func cloudWatchMetric(m *config.CloudWatchMetric) cloudwatch.Metric {
	q := metrics.Query{Namespace: m.Namespace, Name: m.MetricName, Stat: m.Statistic, Period: m.Period}
	for _, name := range slices.Sorted(maps.Keys(m.Dimensions)) {
		q.Dimensions = append(q.Dimensions, metrics.Dimension{Name: name, Value: m.Dimensions[name]})
	}
	return cloudwatch.Metric{Query: q, MaxAge: m.MaxAge, MissingIsZero: m.MissingIsZero}
}
