// Package queue is the demo of the scaler: the real controller, SEMP client and AWS SDK against a simulated broker and ECS.
package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/wire"
)

const (
	vpn        = "shop"
	queueName  = "orders/eu"
	taskRate   = 10 // messages a second
	startDelay = 2 * time.Second
	maxWait    = 10 * time.Second
)

const brokers = `brokerConfig:
  activeMsgVpnSempConfig: {brokerSempUrl: %[1]q, username: %[3]s, password: %[4]s}
  standbyMsgVpnSempConfig: {brokerSempUrl: %[2]q, username: %[3]s, password: %[4]s}
  msgVpnName: ` + vpn + `
  pollingInterval: 1
`

const services = `ecsServiceConfig:
- ecsCluster: prod
  ecsService: orders
  queueName: ` + queueName + `
  scalerBehaviorConfig:
    minReplicaCount: 0
    maxReplicaCount: 30
    maxMessageWait: 10s
    quietPeriod: 3s
`

// Run plays the demo once, or until ctx ends if repeat is set.
func Run(ctx context.Context, out io.Writer, repeat bool) error {
	w, aws := newWorld(), sandbox.NewAWS()
	ecs := fakeecs.New(aws)
	defer ecs.Close()
	p := &play{world: w, out: out, service: ecs.Add(fakeecs.Spec{Cluster: "prod", Name: "orders", StartDelay: startDelay, Run: w.consume})}

	var urls []string
	for _, handler := range []http.Handler{w.brokers[0], w.brokers[1], aws} {
		server, err := sandbox.Serve(handler)
		if err != nil {
			return err
		}
		defer server.Close()
		urls = append(urls, server.URL)
	}
	page, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer page.Close()
	file := fmt.Appendf(nil, brokers+services, urls[0], urls[1], fakesemp.Username, fakesemp.Password)
	d, err := daemon.New(ctx, daemon.Options{
		File:      daemon.File{Name: "demo", Read: func(context.Context) ([]byte, error) { return file, nil }},
		Builder:   &wire.Builder{Accounts: cloud.NewAccounts(sandbox.Config(urls[2])), Log: slog.New(slog.DiscardHandler)},
		Listener:  page,
		Observers: []func(controller.Event){p.observe},
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `The cloud is simulated: two Solace brokers and ECS, on loopback. The controller, its SEMP
client and the AWS SDK are the real ones. A task starts in %s and finishes %d messages a
second. Spillway is told neither, only this:

%s
Status page: http://%s

`, startDelay, taskRate, services, page.Addr())

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p.start = time.Now()
	running.Go(func() { d.Run(ctx) })
	for err = p.round(ctx); err == nil && repeat; {
		err = p.round(ctx)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
