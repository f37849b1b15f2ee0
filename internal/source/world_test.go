package source_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakeprometheus"
	"github.com/spillway/spillway/internal/sandbox/fakerabbitmq"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/sandbox/fakesqs"
	"github.com/spillway/spillway/internal/wire"
)

const (
	user, password = fakesemp.Username, fakesemp.Password
	login          = "username: " + user + ", password: " + password
	timeout        = 10 * time.Second

	head = `brokerConfig: {msgVpnName: prod, activeMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:2", ` + login + `}}
rabbitmqServers: {main: {url: "http://127.0.0.1:3", ` + login + `}}
prometheusServers: {main: {url: "http://127.0.0.1:4", ` + login + `}}
ecsServiceConfig:
`
	tenEach = "minReplicaCount: 0, maxReplicaCount: 50, messageCountTarget: 10"
)

// A world is every kind of source, reached through a configuration file, in virtual time.
type world struct {
	*testing.T
	aws        *sandbox.AWS
	ecs        *fakeecs.ECS
	solace     *fakesemp.Broker
	sqs        *fakesqs.SQS
	rabbitMQ   *fakerabbitmq.Broker
	cloudWatch *fakecloudwatch.CloudWatch
	prometheus *fakeprometheus.Server

	entries  []string
	fault    atomic.Pointer[http.HandlerFunc] // answers in the sources' place
	requests atomic.Int64                     // to sources
}

func play(t *testing.T, name string, story func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			aws := sandbox.NewAWS()
			w := &world{
				T: t, aws: aws, ecs: fakeecs.New(aws), solace: fakesemp.New("prod"), sqs: fakesqs.New(aws), cloudWatch: fakecloudwatch.New(aws),
				rabbitMQ: &fakerabbitmq.Broker{Username: user, Password: password}, prometheus: &fakeprometheus.Server{Username: user, Password: password},
			}
			t.Cleanup(func() {
				w.ecs.Close()
				time.Sleep(time.Minute) // requests to a hung server end at their deadline
			})
			story(w)
		})
	})
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	server := map[string]http.Handler{"1": w.aws, "2": w.solace, "3": w.rabbitMQ, "4": w.prometheus}[r.URL.Port()]
	if server == nil || r.URL.Hostname() != "127.0.0.1" {
		w.Errorf("a request went to %s, which the file does not name", r.URL.Host)
		return
	}
	if target := r.Header.Get("X-Amz-Target"); target == "" || strings.HasPrefix(target, "AmazonSQS") {
		w.requests.Add(1)
		if fault := w.fault.Load(); fault != nil {
			server = fault
		}
	}
	server.ServeHTTP(out, r)
}

func (w *world) fail(fault http.HandlerFunc) { w.fault.Store(&fault) }
func (w *world) mend()                       { w.fault.Store(nil) }

func answer(status int, body string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(status)
		fmt.Fprint(out, body)
	}
}

// add creates a service with no tasks. keys say what it reads.
func (w *world) add(keys, behavior string) *fakeecs.Service {
	name := fmt.Sprint("s", len(w.entries))
	w.entries = append(w.entries, fmt.Sprintf("- {ecsCluster: prod, ecsService: %s, %s, scalerBehaviorConfig: {%s}}\n", name, keys, behavior))
	return w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name, StartDelay: 30 * time.Second})
}

func queues(entries ...string) string { return "queues: [{" + strings.Join(entries, "}, {") + "}]" }

func (w *world) file() []byte { return []byte(head + strings.Join(w.entries, "")) }

func (w *world) builder() *wire.Builder {
	aws := w.aws.Config()
	aws.HTTPClient = &http.Client{Transport: sandbox.InMemory{Handler: w}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	aws.Credentials = credentials.NewStaticCredentialsProvider(user, password, "")
	return &wire.Builder{Accounts: cloud.NewAccounts(aws), Log: slog.New(slog.DiscardHandler), Transport: sandbox.InMemory{Handler: w}}
}

func (w *world) wire() *wire.Wiring {
	w.Helper()
	c, err := config.Parse("spillway.yaml", w.file())
	if err != nil {
		w.Fatal(err)
	}
	wiring, err := w.builder().Build(c)
	if err != nil {
		w.Fatal(err)
	}
	return wiring
}

// run starts the whole scaler.
func (w *world) run() *daemon.Daemon {
	w.Helper()
	file := daemon.File{Name: "spillway.yaml", Read: func(context.Context) ([]byte, error) { return w.file(), nil }}
	d, err := daemon.New(w.Context(), daemon.Options{File: file, Builder: w.builder()})
	if err != nil {
		w.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { d.Run(w.Context()) })
	w.Cleanup(running.Wait)
	return d
}

func (w *world) wantAfter(d time.Duration, s *fakeecs.Service, want int, why string) {
	w.Helper()
	time.Sleep(d)
	if synctest.Wait(); s.Desired() != want {
		w.Fatalf("%s: the count is %d, want %d; it was set to %v", why, s.Desired(), want, s.Updates())
	}
}

// A reader reads one feed, as the controller does.
type reader func(context.Context) []controller.Sample

// reader adds a service for each entry of queues. Its samples are in that order.
func (w *world) reader(entries ...string) reader {
	w.Helper()
	for _, entry := range entries {
		w.add(queues(entry), tenEach)
	}
	wiring := w.wire()
	feed := wiring.Feeds[0]
	return func(ctx context.Context) (samples []controller.Sample) {
		var mu sync.Mutex
		byKey, over := map[string]controller.Sample{}, false
		err := feed.Source.Read(ctx, wiring.Keys()[feed], func(s controller.Sample) {
			mu.Lock()
			defer mu.Unlock()
			if _, twice := byKey[s.Key]; twice || over {
				w.Errorf("%s was emitted twice, or after the read ended", s.Key)
			}
			byKey[s.Key] = s
		})
		mu.Lock()
		defer mu.Unlock()
		over = true
		for _, service := range wiring.Services {
			sample, emitted := byKey[service.Inputs[0].Key]
			if sample.Key = service.Inputs[0].Key; !emitted && err == nil {
				w.Errorf("%s was left out with no error", sample.Key)
			} else if !emitted {
				sample.Err = err
			}
			samples = append(samples, sample)
		}
		return samples
	}
}

func (w *world) wantCount(s controller.Sample, want int) {
	w.Helper()
	if got := s.Queue.MessageCount; s.Err != nil || !got.Known || got.N != float64(want) {
		w.Fatalf("%s: read %+v with the error %v, want %d", s.Key, got, s.Err, want)
	}
}

func (w *world) wantFault(s controller.Sample, part string) {
	w.Helper()
	if s.Err == nil || !strings.Contains(s.Err.Error(), part) || s.Queue.MessageCount.Known || s.Metric.Known {
		w.Errorf("%s: read %+v with the error %v, want only an error with %q", s.Key, s.Queue.MessageCount, s.Err, part)
	}
}
