package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/agent"
	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
)

// AWS's times, and the settings that go with them, are all divided by speedup.
const (
	speedup        = 10
	spotNotice     = 2 * time.Minute / speedup
	drainDelay     = 300 * time.Second / speedup
	lateRequests   = 15 * time.Second / speedup
	healthInterval = 10 * time.Second / speedup
	bufferInterval = 10 * time.Second / speedup
)

const (
	tierSize = 3
	table    = "sessions"
)

// Options choose how a Tier's instances are set up.
type Options struct {
	Agents   bool              // each instance runs the agent
	Buffered bool              // sessions stay in memory between flushes
	Tell     func(what string) // if set, hears what happens to an interrupted instance
	// Launch, if set, runs each agent outside this process.
	Launch func(s agent.Settings, awsURL, metadataURL string) (healthURL string, kill func(), err error)
}

// A Tier is the shop on three simulated instances, in one group behind one load balancer.
type Tier struct {
	URL string // of the load balancer

	options  Options
	aws      *sandbox.AWS
	balancer *fakeelb.Balancer
	group    *fakeasg.Group
	close    func()

	mu        sync.Mutex
	instances map[string]*instance
	err       error // of launches
}

// StartTier starts a Tier on loopback.
func StartTier(ctx context.Context, options Options) (*Tier, error) {
	t := &Tier{options: options, aws: sandbox.NewAWS(), instances: map[string]*instance{}}
	fakedynamodb.New(t.aws).CreateTable(table).Limit(fakedynamodb.Limits{Latency: 5 * time.Millisecond})
	t.balancer = fakeelb.New(t.aws).Add(fakeelb.Spec{Name: "shop", VPC: fakeimds.VPC, Delay: drainDelay, Lag: lateRequests})
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	front, err := sandbox.Serve(t.balancer.Proxy(transport))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var checks sync.WaitGroup
	checks.Go(func() { t.balancer.CheckHealth(ctx, transport, healthInterval) })
	t.URL, t.close = front.URL, func() {
		cancel()
		checks.Wait()
		front.Close()
		transport.CloseIdleConnections()
	}
	t.group = fakeasg.New(t.aws).Add(fakeasg.Spec{
		Name: "shop", Min: 1, Max: 2 * tierSize, Desired: tierSize, Balancers: []*fakeelb.Balancer{t.balancer},
		OnChange: func(id, state string) {
			if state == fakeasg.InService {
				t.launch(ctx, id)
			}
		},
	})
	if t.err != nil {
		return nil, t.Close()
	}
	return t, nil
}

func (t *Tier) launch(ctx context.Context, id string) {
	i, err := t.boot(ctx, id)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.instances[id], t.err = i, errors.Join(t.err, err)
	if len(t.instances) > tierSize {
		t.tell("a replacement joins")
	}
}

func (t *Tier) tell(what string) {
	if t.options.Tell != nil {
		t.options.Tell(what)
	}
}

// Interrupt gives the oldest instance a Spot notice, and reclaims it when that runs out.
func (t *Tier) Interrupt(ctx context.Context) {
	i := t.oldest()
	i.watched.Store(true)
	deadline := time.Now().Add(spotNotice).Round(time.Second) // a notice has whole seconds
	t.tell(fmt.Sprintf("Spot notice: %.0f s left", time.Until(deadline).Seconds()))
	i.metadata.Interrupt("terminate", deadline)
	await.Time(ctx, time.Until(deadline))
	t.reclaim(ctx, i)
}

// Kill ends the oldest instance with no notice.
func (t *Tier) Kill(ctx context.Context) { t.reclaim(ctx, t.oldest()) }

func (t *Tier) oldest() *instance {
	id := t.group.InService()[0]
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.instances[id]
}

// reclaim returns once the load balancer sends the dead instance nothing more.
func (t *Tier) reclaim(ctx context.Context, i *instance) {
	t.tell("the instance is gone")
	i.powerOff()
	target := fakeelb.Target{ID: i.id}
	for t.balancer.State(target) == fakeelb.Healthy && ctx.Err() == nil {
		await.Time(ctx, healthInterval/20)
	}
	if t.balancer.State(target) == fakeelb.Unhealthy {
		t.tell("health checks take it out of service")
	}
	t.group.Lose(i.id)
}

// Close stops everything, and reports any instance that could not be launched.
func (t *Tier) Close() error {
	t.close()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range t.instances {
		i.powerOff()
	}
	return t.err
}
