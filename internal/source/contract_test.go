package source_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/preflight"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeprometheus"
	"github.com/spillway/spillway/internal/sandbox/fakerabbitmq"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/sandbox/fakesqs"
)

// A kind is what the contract needs to know of a source.
type kind struct {
	name string
	// entry is the queue's entry under queues.
	entry func(name string) string
	// set gives a queue a backlog, some of it with consumers where the source tells that apart.
	set func(w *world, name string, backlog, received int)
	// spoil makes the server answer for a queue, but with no usable count.
	spoil func(w *world, name string)
	// oddNames are awkward but allowed.
	oddNames []string
	// requests is the most that reading manyQueues may take.
	requests int
}

const manyQueues = 600

var awkward = []string{"a/b c", "a%2Fb", "x,y=z#1+", "größe ✓", `(q|.)[1]$^\"`, "Orders", "orders", ".."}

var (
	solace = kind{
		name: "solace", oddNames: awkward, requests: 8,
		entry: func(name string) string { return fmt.Sprintf("solace: {queueName: %q}", name) },
		set: func(w *world, name string, n, received int) {
			w.solace.Set(name, fakesemp.Queue{Messages: n, Unacked: n / 3, Spooled: received})
		},
		spoil: func(w *world, name string) { w.solace.Set(name, fakesemp.Queue{Messages: -1}) },
	}
	sqs = kind{
		name: "sqs", oddNames: []string{"a-b_c", "Orders", "orders", "orders.fifo", strings.Repeat("q", 80)}, requests: manyQueues,
		entry: func(name string) string {
			return "sqs: {queueUrl: 'http://127.0.0.1:9/" + sandbox.Account + "/" + name + "'}"
		},
		set: func(w *world, name string, n, _ int) {
			w.sqs.Set(sandbox.Region, name, fakesqs.Queue{Visible: n - n/3, InFlight: n / 3, Delayed: 1000})
		},
		spoil: func(w *world, name string) { w.sqs.Set(sandbox.Region, name, fakesqs.Queue{InFlight: -1}) },
	}
	rabbitMQ = kind{
		name: "rabbitmq", oddNames: append([]string{"a&page=2?*", strings.Repeat(".", 255)}, awkward...), requests: 3,
		entry: func(name string) string { return fmt.Sprintf("rabbitmq: {queueName: %q}", name) },
		set: func(w *world, name string, n, received int) {
			w.rabbitMQ.Set("/", name, fakerabbitmq.Queue{Ready: n - n/3, Unacked: n / 3, Published: received})
		},
		spoil: func(w *world, name string) { w.rabbitMQ.Set("/", name, fakerabbitmq.Queue{NoCounts: true}) },
	}
	cloudWatch = kind{
		name: "cloudwatch", oddNames: awkward, requests: 7,
		entry: func(name string) string {
			return fmt.Sprintf("cloudwatch: {namespace: Shop, metricName: Depth, statistic: Maximum, dimensions: {Queue: %q, Stage: prod}}", name)
		},
		set: func(w *world, name string, n, _ int) {
			w.cloudWatch.Page(100)
			w.cloudWatch.Set(depthMetric(name), fakecloudwatch.Constant(float64(n)))
		},
		spoil: func(w *world, name string) { w.cloudWatch.Set(depthMetric(name), fakecloudwatch.Constant(-1)) },
	}
	prometheus = kind{
		name: "prometheus", oddNames: append([]string{"a&time=0", "a b", "a  b"}, awkward...), requests: manyQueues,
		entry: func(name string) string { return fmt.Sprintf("prometheus: {query: %q}", depthQuery(name)) },
		set: func(w *world, name string, n, _ int) {
			w.prometheus.Set(depthQuery(name), fakeprometheus.Result{Values: []float64{float64(n)}})
		},
		spoil: func(w *world, name string) {
			w.prometheus.Set(depthQuery(name), fakeprometheus.Result{Values: []float64{math.NaN()}})
		},
	}

	kinds = []kind{solace, sqs, rabbitMQ, cloudWatch, prometheus}
)

func depthQuery(name string) string { return fmt.Sprintf("sum(depth{queue=%q})", name) }

func depthMetric(name string) metrics.Query {
	return metrics.Query{Namespace: "Shop", Name: "Depth", Dimensions: []metrics.Dimension{{Name: "Stage", Value: "prod"}, {Name: "Queue", Value: name}}}
}

func everyKind(t *testing.T, story func(*world, kind)) {
	for _, k := range kinds {
		play(t, k.name, func(w *world) { story(w, k) })
	}
}

// filled gives each queue its place in the list as its backlog.
func (k kind) filled(w *world, names ...string) reader {
	var entries []string
	for i, name := range names {
		k.set(w, name, i, i+1)
		entries = append(entries, k.entry(name))
	}
	return w.reader(entries...)
}

func (w *world) wantFilled(read reader) {
	w.Helper()
	for i, sample := range read(w.Context()) {
		w.wantCount(sample, i)
	}
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("queue-%04d", i))
	}
	return names
}

func TestOddNames(t *testing.T) {
	everyKind(t, func(w *world, k kind) { w.wantFilled(k.filled(w, k.oddNames...)) })
}

func TestManyQueuesArePaged(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		read := k.filled(w, numbered(manyQueues)...)
		w.wantFilled(read)
		w.requests.Store(0)
		if w.wantFilled(read); w.requests.Load() > int64(k.requests) {
			w.Errorf("the second read took %d requests, want at most %d", w.requests.Load(), k.requests)
		}
	})
}

func TestOneQueuesFaultIsUnknownAndSparesTheRest(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		k.spoil(w, "spoilt")
		k.set(w, "sound", 7, 7)
		samples := w.reader(k.entry("missing"), k.entry("spoilt"), k.entry("sound"))(w.Context())
		w.wantFault(samples[0], "")
		if samples[1].Queue.MessageCount.Known {
			w.Errorf("a reply with no usable count read as %v", samples[1].Queue.MessageCount.N)
		}
		w.wantCount(samples[2], 7)
	})
}

func TestABadReplyIsNeverZero(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		read := k.filled(w, "a", "b")
		for _, status := range []int{200, 204, 400, 401, 403, 404, 429, 500, 503} {
			for _, body := range []string{"", "{}", "[]", "null", "0", "<html>Sign in</html>", `{"data": {`, `{"items": [], "data": [], "Attributes": {}}`} {
				w.fail(answer(status, body))
				for _, sample := range read(w.Context()) {
					w.wantFault(sample, "")
				}
			}
		}
		w.mend()
		time.Sleep(timeout)
		w.wantFilled(read)
	})
}

func TestDeadlines(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		read := k.filled(w, numbered(100)...)
		w.fail(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		for _, patience := range []time.Duration{time.Hour, time.Second} {
			ctx, cancel := context.WithTimeout(w.Context(), patience)
			start := time.Now()
			for _, sample := range read(ctx) {
				w.wantFault(sample, "")
			}
			if cancel(); time.Since(start) > min(patience, timeout+time.Second) {
				w.Errorf("a hung server held the read for %s, with a patience of %s", time.Since(start), patience)
			}
		}
		w.mend()
		w.wantFilled(read)
	})
}

func TestSecrets(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		read := k.filled(w, "a")
		for _, status := range []int{200, 302, 307, 400, 401, 500} {
			// The reply quotes the login in each API's form of an error, and points to another server.
			w.fail(func(out http.ResponseWriter, r *http.Request) {
				_, sent, _ := r.BasicAuth()
				out.Header().Set("Location", "http://127.0.0.1:9/")
				answer(status, fmt.Sprintf(`{"status": "error", "error": %[1]q, "reason": %[1]q, "message": %[1]q, "meta": {"error": {"description": %[1]q}}}`,
					sent+" "+r.Header.Get("Authorization")))(out, r)
			})
			sample := read(w.Context())[0]
			w.wantFault(sample, "")
			if shown := fmt.Sprintf("%+v", sample); strings.Contains(shown, password) || strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte(user+":"+password))) {
				w.Errorf("HTTP %d: the secret is in %s", status, shown)
			}
		}
	})
}

func TestClassicTargetsFromZeroAndBack(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		k.set(w, "q", 0, 0)
		s := w.add(queues(k.entry("q")), tenEach)
		w.run()
		w.wantAfter(10*time.Minute, s, 0, "with no work")
		k.set(w, "q", 95, 95)
		w.wantAfter(90*time.Second, s, 10, "with a backlog of 95")
		w.fail(answer(http.StatusServiceUnavailable, ""))
		k.set(w, "q", 0, 95)
		w.wantAfter(20*time.Minute, s, 10, "during an outage")
		w.mend()
		w.wantAfter(4*time.Minute, s, 1, "within the quiet period")
		w.wantAfter(4*time.Minute, s, 0, "after it")
	})
}

// Tasks finish 2 messages a second, and 20 arrive in each for half an hour.
func TestMaxMessageWaitFromZeroAndBack(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		const arrivals, wait = 20, 300
		k.set(w, "q", 0, 0)
		s := w.add(queues(k.entry("q")), fmt.Sprint("minReplicaCount: 0, maxReplicaCount: 100, maxMessageWait: ", wait))
		w.run()
		backlog, received, most := 0, 0, 0
		for second := range 3600 {
			if time.Sleep(time.Second); second < 1800 {
				backlog, received = backlog+arrivals, received+arrivals
			}
			_, running := s.Counts()
			backlog = max(0, backlog-2*running)
			most = max(most, backlog)
			k.set(w, "q", backlog, received)
		}
		if most > arrivals*wait {
			w.Errorf("the longest wait was %ds, want at most %d", most/arrivals, wait)
		}
		w.wantAfter(0, s, 0, "half an hour after the last message")
	})
}

func TestCheckLive(t *testing.T) {
	everyKind(t, func(w *world, k kind) {
		k.set(w, "sound", 42, 42)
		w.add(queues(k.entry("sound"), k.entry("missing")), tenEach)
		var table strings.Builder
		results := preflight.Run(w.Context(), w.wire())
		if err := results.Print(&table); err != nil || results.Failed() != 1 || !strings.Contains(table.String(), " 42") {
			w.Errorf("want one failure and the count of 42, got %v:\n%s", err, &table)
		}
	})
}

func TestQueuesOfEveryKindAreSummed(t *testing.T) {
	play(t, "all", func(w *world) {
		var entries []string
		for _, k := range kinds {
			k.set(w, "q", 20, 20)
			entries = append(entries, k.entry("q"))
		}
		s := w.add(queues(entries...), tenEach)
		w.run()
		w.wantAfter(90*time.Second, s, 2*len(kinds), "with 20 in each")
		for _, k := range kinds {
			k.set(w, "q", 0, 20)
		}
		rabbitMQ.spoil(w, "q")
		w.wantAfter(20*time.Minute, s, 2*len(kinds), "with one unreadable and the rest empty")
		sqs.set(w, "q", 300, 0)
		w.wantAfter(90*time.Second, s, 30, "with one unreadable and another full")
	})
}
