package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/wire"
	"github.com/spillway/spillway/worker"
)

const jobTime = 10 * time.Minute

// A farm is services of workers on simulated ECS, scaled by the real controller.
type farm struct {
	t       *testing.T
	protect bool
	broker  *fakesemp.Broker

	mu sync.Mutex
	tally
	above map[string]time.Time // since when a service has had more tasks than desired, and no new scale-in
}

type tally struct {
	published, finished, killed int
	scaleIns, readingsAbove     int
	longestAbove                time.Duration
}

func (f *farm) count(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

// work is a task's program. A stopped task is killed after ECS's default 30 s.
func (f *farm) work(name string, jobs chan struct{}, consumers int) func(*fakeecs.Task, <-chan struct{}) {
	return func(task *fakeecs.Task, stop <-chan struct{}) {
		ctx, terminate := context.WithCancel(context.Background())
		killed := make(chan struct{})
		p, err := worker.New(reaching(fakeecs.NewAgent(task), worker.Options{}))
		if err != nil {
			f.t.Error(err)
		}
		var running sync.WaitGroup
		for range consumers {
			running.Go(func() {
				for ctx.Err() == nil {
					end, err := func() {}, error(nil)
					if f.protect {
						if end, err = p.Begin(ctx); err != nil {
							return
						}
					}
					select {
					case <-jobs:
						f.do(name, jobs, killed)
					case <-time.After(20 * time.Second): // a long poll
					case <-ctx.Done():
					}
					end()
				}
			})
		}
		<-stop
		terminate()
		time.Sleep(30 * time.Second)
		close(killed)
		running.Wait()
		_ = p.Close(context.Background())
	}
}

func (f *farm) do(name string, jobs chan<- struct{}, killed <-chan struct{}) {
	f.broker.Update(name, func(q *fakesemp.Queue) { q.Unacked++ })
	defer f.broker.Update(name, func(q *fakesemp.Queue) { q.Unacked-- })
	select {
	case <-time.After(jobTime):
		f.broker.Update(name, func(q *fakesemp.Queue) { q.Messages-- })
		f.count(func() { f.finished++ })
	case <-killed:
		jobs <- struct{}{}
		f.count(func() { f.killed++ })
	}
}

func (f *farm) observe(e controller.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := e.Reading
	if e.Changed && e.Decision.Desired < r.Desired {
		f.scaleIns++
		f.above[e.ID] = r.Time
	}
	if r.Running <= r.Desired {
		f.above[e.ID] = r.Time
		return
	}
	f.readingsAbove++
	f.longestAbove = max(f.longestAbove, r.Time.Sub(f.above[e.ID]))
	for _, p := range e.Problems {
		if p.Kind != controller.ProblemKind(policy.TroubleAtMaximum) {
			f.t.Errorf("%s with %d tasks for a desired %d has the problem %v", e.ID, r.Running, r.Desired, p)
		}
	}
}

// runFarm sends bursts of jobs until there have been enough scale-ins, and then lets the queues empty.
func runFarm(t *testing.T, protect bool, scaleIns int, behaviors ...string) tally {
	f := &farm{t: t, protect: protect, broker: fakesemp.New("v"), above: map[string]time.Time{}}
	aws := sandbox.NewAWS()
	ecs := fakeecs.New(aws)
	file := fmt.Appendf(nil, "brokerConfig: {msgVpnName: v, pollingInterval: 30, activeMsgVpnSempConfig: {brokerSempUrl: 'http://127.0.0.1:1', username: %s, password: %s}}\necsServiceConfig:\n",
		fakesemp.Username, fakesemp.Password)
	queues, services := make([]chan struct{}, 10), make([]*fakeecs.Service, 10)
	for i := range queues {
		name := fmt.Sprint("s", i)
		file = fmt.Appendf(file, "- {ecsCluster: c, ecsService: %s, queueName: %[1]s, scalerBehaviorConfig: {minReplicaCount: 0, maxReplicaCount: 30, %s}}\n", name, behaviors[i%len(behaviors)])
		f.broker.Set(name, fakesemp.Queue{})
		queues[i] = make(chan struct{}, 1<<20)
		work := f.work(name, queues[i], 1+i%3)
		services[i] = ecs.Add(fakeecs.Spec{Cluster: "c", Name: name, StartDelay: time.Minute, Run: work})
	}
	c, err := config.Parse("farm", file)
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	wiring, err := (&wire.Builder{Accounts: cloud.NewAccounts(aws.Config()), Log: log, Transport: sandbox.InMemory{Handler: f.broker}}).Build(c)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go controller.New(&wiring.Plan, controller.Options{Log: log, Observers: []func(controller.Event){f.observe}}).Lead(ctx, func() bool { return true }, nil)

	random, start := rand.New(rand.NewPCG(1, 2)), time.Now()
	for more := true; more && time.Since(start) < 72*time.Hour; time.Sleep(97 * time.Second) {
		i, n := random.IntN(len(queues)), 1+random.IntN(12)
		f.broker.Update(fmt.Sprint("s", i), func(q *fakesemp.Queue) { q.Messages, q.Spooled = q.Messages+n, q.Spooled+n })
		for range n {
			queues[i] <- struct{}{}
		}
		f.count(func() { f.published, more = f.published+n, f.scaleIns < scaleIns })
	}
	time.Sleep(3 * time.Hour)
	for i, s := range services {
		if desired, running := s.Counts(); desired+running != 0 {
			t.Errorf("s%d ends with %d tasks for a desired %d", i, running, desired)
		}
	}
	ecs.Close()
	time.Sleep(time.Minute)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scaleIns < scaleIns || f.finished != f.published {
		t.Errorf("the run is incomplete: %+v", f.tally)
	}
	t.Logf("%+v", f.tally)
	return f.tally
}

// eager keeps fewer tasks than there are jobs, so nearly every scale-in finds all of them busy.
const eager = "messageCountTarget: 3, scaleInConfig: {stabilizationWindow: 0, cooldownPeriod: 0}, scaleOutConfig: {stabilizationWindow: 0, cooldownPeriod: 0}"

func TestAThousandScaleInsKillNoJob(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		got := runFarm(t, true, 1000, eager)
		if got.killed != 0 || got.readingsAbove == 0 || got.longestAbove > jobTime+2*time.Minute {
			t.Errorf("%+v", got)
		}
	})
}

func TestTheSameScaleInsKillUnprotectedJobs(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		if got := runFarm(t, false, 1000, eager); got.killed < 100 {
			t.Errorf("%+v", got)
		}
	})
}

func TestTheWaitTimeRuleTakesProtectedTasksAsNormal(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		if got := runFarm(t, true, 100, "maxMessageWait: 30m"); got.killed != 0 || got.readingsAbove == 0 {
			t.Errorf("%+v", got)
		}
	})
}
