package web

import (
	"context"
	"net/http"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
	"github.com/spillway/spillway/internal/sandbox/faketier"
)

const (
	floor    = 2
	spotSize = 6
	// recoverySpeedup replaces speedup once Spot is back, when nothing races a notice.
	recoverySpeedup = 30
)

// A fleet is the shop on an On-Demand group and a Spot group. Every instance runs the agent.
type fleet struct {
	*Tier
	onDemand, spot *fakeasg.Group
	pool           *fakeasg.Pool
}

func startFleet(ctx context.Context) (*fleet, error) {
	t := &Tier{options: Options{Agents: true}, aws: sandbox.NewAWS(), instances: map[string]*instance{}}
	services, usual := faketier.NewCloud(t.aws), faketier.Usual
	fakedynamodb.New(t.aws).CreateTable(table)
	t.balancer = services.Balancing.Add(fakeelb.Spec{Name: "shop", VPC: fakeimds.VPC, Delay: 90 * time.Second / speedup, Lag: lateRequests})
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	front, err := sandbox.Serve(t.balancer.Proxy(transport))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	t.URL, t.close = front.URL, func() {
		cancel()
		front.Close()
		transport.CloseIdleConnections()
	}

	f := &fleet{Tier: t, pool: services.Scaling.AddPool(faketier.SpotPrice, spotNotice)}
	spec := fakeasg.Spec{
		Name: "shop-on-demand", Min: floor, Max: floor + spotSize, Desired: floor, Balancers: []*fakeelb.Balancer{t.balancer},
		Boot: usual.Boot / speedup, Reaction: usual.Reaction / speedup, Retry: usual.Retry / recoverySpeedup,
		OnNotice: func(id string) {
			f.instance(id).metadata.Interrupt("terminate", time.Now().Add(spotNotice).Truncate(time.Second))
		},
		OnChange: func(id, state string) {
			if state == fakeasg.InService && ctx.Err() == nil {
				t.launch(ctx, id)
			} else if state == fakeasg.Terminated && ctx.Err() == nil {
				go f.instance(id).powerOff() // its agent may be waiting for the group
			}
		},
	}
	f.onDemand = services.Scaling.Add(spec)
	spec.Name, spec.Max, spec.Desired, spec.Pool, spec.Boot = "shop-spot", spotSize, spotSize, f.pool, usual.Boot/recoverySpeedup
	f.spot = services.Scaling.Add(spec)
	if t.err != nil {
		return nil, t.Close()
	}
	return f, nil
}

func (f *fleet) instance(id string) *instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.instances[id]
}
