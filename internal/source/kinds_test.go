package source_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeprometheus"
	"github.com/spillway/spillway/internal/sandbox/fakerabbitmq"
	"github.com/spillway/spillway/internal/sandbox/fakesqs"
)

// What is particular to each kind, beyond the contract.

func with(entry, keys string) string { return strings.TrimSuffix(entry, "}") + ", " + keys + "}" }

func TestSQS(t *testing.T) {
	play(t, "delayed messages count only by choice", func(w *world) {
		w.sqs.Set(sandbox.Region, "q", fakesqs.Queue{Visible: 1, InFlight: 20, Delayed: 300})
		samples := w.reader(sqs.entry("q"), with(sqs.entry("q"), "includeDelayed: true"))(w.Context())
		w.wantCount(samples[0], 21)
		w.wantCount(samples[1], 321)
	})
	play(t, "the URL's region is asked", func(w *world) {
		w.sqs.Set("eu-west-1", "q", fakesqs.Queue{Visible: 5})
		w.wantCount(w.reader("sqs: {queueUrl: 'https://sqs.eu-west-1.amazonaws.com/" + sandbox.Account + "/q'}")(w.Context())[0], 5)
	})
	play(t, "denied queues spare the rest", func(w *world) {
		read := sqs.filled(w, numbered(40)...)
		w.aws.Enforce(func(_ *sandbox.Call, resource string) bool { return strings.HasSuffix(resource, ":queue-0039") })
		samples := read(w.Context())
		w.wantFault(samples[0], "sqs:GetQueueAttributes: AccessDenied")
		w.wantCount(samples[39], 39)
	})
	play(t, "a passing zero stops nothing", func(w *world) {
		sqs.set(w, "q", 100, 0)
		s := w.add(queues(sqs.entry("q")), tenEach+", quietPeriod: 0")
		w.run()
		w.wantAfter(5*time.Minute, s, 10, "with a backlog of 100")
		sqs.set(w, "q", 0, 0)
		w.wantAfter(45*time.Second, s, 10, "before the counts have settled")
		w.wantAfter(45*time.Second, s, 0, "after")
	})
	play(t, "the rate comes from CloudWatch, and sums with another queue's", func(w *world) {
		sent := metrics.Query{Namespace: "AWS/SQS", Name: "NumberOfMessagesSent", Dimensions: []metrics.Dimension{{Name: "QueueName", Value: "q"}}}
		sqs.set(w, "q", 0, 0)
		w.cloudWatch.Set(sent, fakecloudwatch.Constant(30*60))
		w.rabbitMQ.Set("/", "q", fakerabbitmq.Queue{Published: 1, Rate: 10})
		s := w.add(queues(sqs.entry("q"), rabbitMQ.entry("q")), "minReplicaCount: 0, maxReplicaCount: 50, messageReceiveRateTarget: 5")
		w.run()
		w.wantAfter(90*time.Second, s, 8, "at 30 and 10 a second")
		w.cloudWatch.Set(sent, nil)
		w.wantAfter(20*time.Minute, s, 8, "while CloudWatch is silent")
	})
}

func TestRabbitMQ(t *testing.T) {
	known, one := policy.Known, policy.ConsumerLimit{Kind: policy.LimitExclusive, Tasks: 1}
	for name, c := range map[string]struct {
		queue          fakerabbitmq.Queue
		ratesOff       bool
		received, rate policy.Value
		feeds          policy.ConsumerLimit
		fault          string
	}{
		"counted":              {queue: fakerabbitmq.Queue{Ready: 3, Published: 90, Rate: 2.5, Type: "quorum"}, received: known(90), rate: known(2.5)},
		"never used":           {received: known(0), rate: known(0)},
		"rates off":            {queue: fakerabbitmq.Queue{Published: 90}, ratesOff: true},
		"dead letters waiting": {queue: fakerabbitmq.Queue{Ready: 3}},
		"dead letters done":    {queue: fakerabbitmq.Queue{Delivered: 3}, rate: known(0)},
		"dead letters passing": {queue: fakerabbitmq.Queue{Delivered: 3, DeliveryRate: 1}},
		"one active consumer":  {queue: fakerabbitmq.Queue{Ready: 3, Arguments: json.RawMessage(`{"x-single-active-consumer": true}`)}, feeds: one},
		"arguments as a list":  {queue: fakerabbitmq.Queue{Ready: 3, Arguments: json.RawMessage(`[]`)}},
		"flow control":         {queue: fakerabbitmq.Queue{Ready: 3, State: "flow"}},
		"stream":               {queue: fakerabbitmq.Queue{Type: "stream"}, fault: "stream"},
		"node down":            {queue: fakerabbitmq.Queue{State: "down"}, fault: `"down"`},
		"quorum lost":          {queue: fakerabbitmq.Queue{State: "minority"}, fault: `"minority"`},
	} {
		play(t, name, func(w *world) {
			w.rabbitMQ.RatesOff, c.queue.Bytes = c.ratesOff, 3<<19
			w.rabbitMQ.Set("eu/west", "q", c.queue)
			s := w.reader(with(rabbitMQ.entry("q"), "vhost: eu/west"))(w.Context())[0]
			if c.fault != "" {
				w.wantFault(s, c.fault)
			} else if w.wantCount(s, c.queue.Ready); s.Queue.MessagesReceived != c.received || s.Queue.MessageReceiveRate != c.rate || s.Queue.Feeds != c.feeds || s.Queue.SpoolUsage != known(1.5) {
				w.Errorf("read %+v", s.Queue)
			}
		})
	}
	play(t, "a few queues among many take one request", func(w *world) {
		for _, name := range numbered(3000) {
			rabbitMQ.set(w, name, 1, 1)
		}
		read := rabbitMQ.filled(w, numbered(50)...)
		w.wantFilled(read)
		if w.wantFilled(read); w.requests.Load() != 2 {
			w.Errorf("two reads took %d requests", w.requests.Load())
		}
	})
	play(t, "a queue that slips between pages is still read", func(w *world) {
		read := rabbitMQ.filled(w, numbered(501)...)
		for _, name := range []string{"a", "b"} {
			rabbitMQ.set(w, name, 1, 1)
		}
		w.wantFilled(read)
		w.fail(func(out http.ResponseWriter, r *http.Request) {
			w.rabbitMQ.ServeHTTP(out, r)
			w.rabbitMQ.Delete("/", "a")
		})
		w.wantFilled(read)
	})
}

func TestCloudWatch(t *testing.T) {
	// byAge gives the points of the last minutes, newest first. NaN is no point.
	byAge := func(values ...float64) fakecloudwatch.Series {
		return func(period time.Time) (float64, bool) {
			i := int(time.Since(period)/time.Minute) - 1
			return values[min(i, len(values)-1)], !math.IsNaN(values[min(i, len(values)-1)])
		}
	}
	none := math.NaN()
	for name, c := range map[string]struct {
		keys   string
		series fakecloudwatch.Series
		want   int
		fault  string
	}{
		"the newest point":        {keys: "statistic: average", series: byAge(none, 4, 9), want: 4},
		"a sum that still grows":  {keys: "statistic: Sum", series: byAge(2, 60, 100, 500), want: 100},
		"a sum that has risen":    {keys: "statistic: Sum", series: byAge(200, 100), want: 200},
		"stale":                   {keys: "statistic: p90", series: byAge(none, none, none, none, none, 9), fault: "stale: its newest point ended 5m0s ago"},
		"old, and allowed to be":  {keys: "statistic: p90, maxAge: 10m", series: byAge(none, none, none, none, none, 9), want: 9},
		"never published":         {keys: "statistic: Sum", fault: "every dimension"},
		"silent, which means 0":   {keys: "statistic: Sum, missingIsZero: true", want: 0},
		"stopped, which means 0":  {keys: "statistic: Sum, missingIsZero: true", series: byAge(none, none, none, none, none, 9), want: 0},
		"not a number to rely on": {keys: "statistic: Maximum", series: byAge(math.Inf(1)), fault: "+Inf"},
	} {
		play(t, name, func(w *world) {
			w.cloudWatch.Set(metrics.Query{Namespace: "Shop", Name: "Jobs"}, c.series)
			if s := w.reader("cloudwatch: {namespace: Shop, metricName: Jobs, " + c.keys + "}")(w.Context())[0]; c.fault != "" {
				w.wantFault(s, c.fault)
			} else {
				w.wantCount(s, c.want)
			}
		})
	}
	play(t, "a reply that leaves a metric out is no silence", func(w *world) {
		w.fail(func(out http.ResponseWriter, r *http.Request) {
			out.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
			answer(http.StatusOK, "\xa0")(out, r) // an empty map
		})
		w.wantFault(w.reader(with(cloudWatch.entry("q"), "missingIsZero: true"))(w.Context())[0], "left")
	})
}

func TestPrometheus(t *testing.T) {
	seven := []float64{7}
	for name, c := range map[string]struct {
		result fakeprometheus.Result
		old    bool
		fault  string
	}{
		"fresh":                  {result: fakeprometheus.Result{Values: seven, Age: time.Minute}},
		"a remark":               {result: fakeprometheus.Result{Values: seven, Warnings: []string{"PromQL info: metric might not be a counter"}}},
		"empty":                  {fault: "empty"},
		"NaN":                    {result: fakeprometheus.Result{Values: []float64{math.NaN()}}, fault: "NaN"},
		"negative":               {result: fakeprometheus.Result{Values: []float64{-2}}, fault: "-2"},
		"several":                {result: fakeprometheus.Result{Values: []float64{1, 2, 3}}, fault: "3 series"},
		"stale":                  {result: fakeprometheus.Result{Values: seven, Age: 3 * time.Minute}, fault: "within maxAge"},
		"stale on an old server": {result: fakeprometheus.Result{Values: seven, Age: 3 * time.Minute}, old: true, fault: "180s old"},
		"a store is missing":     {result: fakeprometheus.Result{Values: seven, Warnings: []string{"remote_read: timeout"}}, fault: "incomplete: remote_read"},
	} {
		play(t, name, func(w *world) {
			w.prometheus.Old, c.result.Name = c.old, "depth"
			w.prometheus.Set(`depth{queue="q"}`, c.result)
			if s := w.reader(`prometheus: {query: 'depth{queue="q"}'}`)(w.Context())[0]; c.fault != "" {
				w.wantFault(s, c.fault)
			} else {
				w.wantCount(s, 7)
			}
		})
	}
	play(t, "a result that is marked partial", func(w *world) {
		w.fail(answer(http.StatusOK, `{"status":"success","isPartial":true,"data":{"resultType":"scalar","result":[1,"0"]}}`))
		w.wantFault(w.reader(prometheus.entry("q"))(w.Context())[0], "incomplete")
	})
	play(t, "a queue with a counter", func(w *world) {
		prometheus.set(w, "q", 7, 0)
		read := w.reader(with(prometheus.entry("q"), "receivedQuery: sum(sent_total)"))
		w.wantCount(read(w.Context())[0], 7)
		w.prometheus.Set("sum(sent_total)", fakeprometheus.Result{Values: []float64{900}})
		if got := read(w.Context())[0].Queue.MessagesReceived; got != policy.Known(900) {
			w.Errorf("the total is %+v, want 900", got)
		}
	})
}

func TestMetricsAlone(t *testing.T) {
	for _, k := range []kind{cloudWatch, prometheus} {
		play(t, k.name, func(w *world) {
			k.set(w, "q", 0, 0)
			s := w.add(fmt.Sprintf("metrics: [{name: jobs, target: 4, %s}]", k.entry("q")), "minReplicaCount: 0, maxReplicaCount: 50")
			d := w.run()
			w.wantAfter(10*time.Minute, s, 0, "at 0")
			k.set(w, "q", 30, 0)
			w.wantAfter(90*time.Second, s, 8, "at 30")
			k.spoil(w, "q")
			w.wantAfter(20*time.Minute, s, 8, "while unknown")
			if status, _ := d.Service("prod/s0"); len(status.Problems) != 1 || !strings.Contains(status.Problems[0].Message, "the value is") {
				w.Errorf("the problems are %+v, want one that names the cause", status.Problems)
			}
			k.set(w, "q", 0, 0)
			w.wantAfter(8*time.Minute, s, 0, "at 0 again")
		})
	}
}
