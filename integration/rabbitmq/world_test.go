// Package rabbitmq_test runs the built binary against a real RabbitMQ, with the
// sandbox's ECS starting and stopping real consumer processes.
package rabbitmq_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

const (
	jobTime   = 400 * time.Millisecond
	startUp   = 7 * time.Second
	slowAfter = 50 * time.Second

	statisticsPeriod = 5 * time.Second

	byWait  = "maxMessageWait: 20s"
	byCount = "messageCountTarget: 10, scaleInConfig: {stabilizationWindow: 15s}"
)

// traffic is the arrivals in each second: a trickle with a burst in it, then a ramp.
func traffic() []int {
	perSecond := make([]int, 90)
	for second := range perSecond {
		perSecond[second] = 2 + max(0, second-40)/4
		if second >= 10 && second < 20 {
			perSecond[second] = 20
		}
	}
	return perSecond
}

type world struct {
	tb       testing.TB
	binary   string
	broker   *broker
	ecs      *fakeecs.ECS
	env      []string
	services []*service

	busy sync.WaitGroup
}

// A service is an ECS service and its queue, which share a name, and a scaler of its own.
type service struct {
	*fakeecs.Service
	name, file string
	messages   []message
	start      time.Time
	scaler     *harness.Process

	mu        sync.Mutex
	consumers []*harness.Process
	alive     int
}

func newWorld(tb testing.TB) *world {
	tb.Helper()
	aws := sandbox.NewAWS()
	w := &world{tb: tb, binary: programs.Spillway(tb), broker: startBroker(tb), ecs: fakeecs.New(aws)}
	server, err := sandbox.Serve(aws)
	if err != nil {
		tb.Fatal(err)
	}
	w.env = sandbox.Environ(server.URL)
	tb.Cleanup(func() {
		w.ecs.Close()
		w.busy.Wait()
		server.Close()
	})
	return w
}

// add creates an empty queue and a service with no tasks.
func (w *world) add(name, queueType, behavior string) *service {
	w.broker.declare("/", name, queueType)
	s := &service{name: name, messages: messages(traffic(), uint64(len(w.services)))}
	s.file = write(w.tb, w.tb.TempDir(), "spillway.yaml", w.broker.head()+fmt.Sprintf(`- ecsCluster: prod
  ecsService: %s
  queues: [{rabbitmq: {queueName: %[1]s}}]
  scalerBehaviorConfig: {minReplicaCount: 0, maxReplicaCount: 25, quietPeriod: 10s, %s}
`, name, behavior))
	s.Service = w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name, StartDelay: startUp, Run: func(_ *fakeecs.Task, stop <-chan struct{}) { w.task(s, stop) }})
	w.services = append(w.services, s)
	return s
}

func (w *world) task(s *service, stop <-chan struct{}) {
	w.busy.Add(1)
	defer w.busy.Done()
	cmd := exec.Command(os.Args[0], "consume", w.broker.amqp, s.name, strconv.FormatInt(s.start.Add(slowAfter).UnixMilli(), 10))
	cmd.Env = w.env
	consumer, err := harness.Start(cmd)
	if err != nil {
		w.tb.Error(err)
		return
	}
	s.mu.Lock()
	s.consumers, s.alive = append(s.consumers, consumer), s.alive+1
	s.mu.Unlock()
	<-stop
	consumer.Stop()
	s.mu.Lock()
	s.alive--
	s.mu.Unlock()
}

func (w *world) command(file string, args ...string) *exec.Cmd {
	cmd := exec.Command(w.binary, append(args, "--config-file="+file)...)
	cmd.Env = w.env
	return cmd
}

// play starts each scaler with its traffic. They are spread over one period of the broker's
// statistics, so that they meet figures of every age.
func (w *world) play() {
	w.tb.Helper()
	w.awaitCounts(w.services[len(w.services)-1].file)
	for _, s := range w.services {
		time.Sleep(statisticsPeriod / time.Duration(len(w.services)))
		s.start = time.Now()
		s.scaler = programs.Start(w.tb, w.command(s.file, "run"))
		w.busy.Go(func() { publish(w.tb.Context(), w.broker.amqp, s.name, s.start, s.messages) })
	}
}

// awaitCounts returns what check --live prints once the broker has counts for new queues.
func (w *world) awaitCounts(file string) (report string) {
	w.tb.Helper()
	programs.Await(w.tb, "the broker's counts", func() bool {
		time.Sleep(time.Second)
		out, _ := w.command(file, "check", "--live").CombinedOutput() // its rows say what failed
		report = string(out)
		return !strings.Contains(report, "has no counts")
	})
	return report
}

func (w *world) until(after time.Duration) {
	time.Sleep(time.Until(w.services[len(w.services)-1].start.Add(after)))
}

// finish waits until every message is done.
func (w *world) finish() {
	w.tb.Helper()
	w.until(time.Duration(len(traffic())) * time.Second)
	for _, s := range w.services {
		programs.Await(w.tb, "every message of "+s.name, func() bool {
			time.Sleep(200 * time.Millisecond)
			return len(s.waits()) == len(s.messages)
		})
	}
}

// waits is how long each finished message took, by its number, as the consumers measured it.
func (s *service) waits() map[int]time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	waits := map[int]time.Duration{}
	for _, consumer := range s.consumers {
		for line := range strings.Lines(consumer.Output()) {
			var number int
			var wait time.Duration
			if _, err := fmt.Sscanf(line, doneFormat, &number, &wait); err == nil {
				waits[number] = max(waits[number], wait)
			}
		}
	}
	return waits
}

func (s *service) stopped() bool {
	desired := s.Desired()
	s.mu.Lock()
	defer s.mu.Unlock()
	return desired == 0 && s.alive == 0
}
