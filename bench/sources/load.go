package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakeprometheus"
	"github.com/spillway/spillway/internal/sandbox/fakerabbitmq"
	"github.com/spillway/spillway/internal/sandbox/fakesqs"
)

const (
	poll  = 10 * time.Second
	polls = 5 // after the first
)

// A load is one scaler with a queue of one kind for each of its services.
type load struct {
	kind     string
	services int
	scaler   *harness.Process
	requests func() int // to the source, so far
	close    func()

	requestsBefore int
	before         harness.Usage
}

// loads runs the scalers side by side, and judges each by its own counters.
func (b bench) loads() (err error) {
	var all []*load
	for _, kind := range []string{"sqs", "rabbitmq", "cloudwatch", "prometheus"} {
		for _, services := range []int{100, 1000} {
			l := &load{kind: kind, services: services}
			if err := b.start(l); err != nil {
				return err
			}
			defer l.close()
			all = append(all, l)
		}
	}
	time.Sleep(poll)
	for _, l := range all {
		l.requestsBefore = l.requests()
		if l.before, err = l.scaler.Usage(); err != nil {
			return err
		}
	}
	time.Sleep(polls * poll)
	fmt.Fprintln(b.out, "source\tqueues\trequests a poll\tpeak MiB\tCPU")
	for _, l := range all {
		after, err := l.scaler.Usage()
		if err != nil || strings.Contains(l.scaler.Output(), "source-unreadable") {
			return fmt.Errorf("%s did not read its queues: %.2000s", l.kind, l.scaler.Output())
		}
		fmt.Fprintf(b.out, "%s\t%d\t%.0f\t%.1f\t%.2f%%\n", l.kind, l.services, float64(l.requests()-l.requestsBefore)/polls,
			after.PeakMiB, 100*(after.CPU-l.before.CPU).Seconds()/(polls*poll).Seconds())
	}
	return nil
}

func (b bench) start(l *load) error {
	aws := sandbox.NewAWS()
	ecs, sqs, cloudWatch := fakeecs.New(aws), fakesqs.New(aws), fakecloudwatch.New(aws)
	rabbitMQ, prometheus := &fakerabbitmq.Broker{Username: "u", Password: "p"}, &fakeprometheus.Server{}
	var overHTTP atomic.Int64
	server, err := sandbox.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/api/") {
			aws.ServeHTTP(w, r)
			return
		}
		overHTTP.Add(1)
		map[string]http.Handler{"rabbitmq": rabbitMQ, "prometheus": prometheus}[l.kind].ServeHTTP(w, r)
	}))
	if err != nil {
		return err
	}
	l.requests = func() int {
		return int(overHTTP.Load()) + aws.Calls("sqs:GetQueueAttributes") + aws.Calls("cloudwatch:GetMetricData")
	}
	config := fmt.Appendf(nil, "rabbitmqServers: {a: {url: '%s', username: u, password: p}}\nprometheusServers: {a: {url: '%[1]s'}}\naws: {metricsInterval: %s}\necsServiceConfig:\n", server.URL, poll)
	for i := range l.services {
		name := fmt.Sprintf("orders-%04d", i)
		ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name, Desired: 1})
		sqs.Set(sandbox.Region, name, fakesqs.Queue{})
		rabbitMQ.Set("/", name, fakerabbitmq.Queue{Published: 1})
		cloudWatch.Set(metrics.Query{Namespace: "Shop", Name: name}, fakecloudwatch.Constant(0))
		prometheus.Set("sum("+name+")", fakeprometheus.Result{Values: []float64{0}})
		config = append(config, entry(name, map[string]string{
			"sqs":        sqsEntry(name),
			"rabbitmq":   "rabbitmq: {queueName: " + name + "}",
			"cloudwatch": "cloudwatch: {namespace: Shop, statistic: Maximum, metricName: " + name + "}",
			"prometheus": "prometheus: {query: sum(" + name + ")}",
		}[l.kind], "30s")...)
	}
	cmd, err := b.command(server.URL, string(config), "run")
	if err == nil {
		l.scaler, err = harness.Start(cmd)
	}
	l.close = func() {
		l.scaler.Stop()
		server.Close()
	}
	return err
}
