package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/spillway/spillway/internal/agent"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeelb"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
	"github.com/spillway/spillway/session"
)

// An instance runs the shop, its own metadata service and perhaps the agent.
type instance struct {
	id       string
	metadata *fakeimds.Service
	aws      sandbox.InMemory
	watched  atomic.Bool // its agent's log goes on the timeline

	dead  atomic.Bool
	once  sync.Once
	stops []func()
}

// boot returns an instance to power off, even with an error.
func (t *Tier) boot(ctx context.Context, id string) (*instance, error) {
	i := &instance{id: id, metadata: fakeimds.New(id), aws: sandbox.InMemory{Handler: t.aws}}
	config := t.aws.Config()
	config.HTTPClient = i
	sessions := session.Config{Table: table, Logger: slog.New(slog.DiscardHandler)}
	if t.options.Buffered {
		sessions.Buffer = &session.Buffer{Interval: bufferInterval}
	}
	store, err := session.NewStore(dynamodb.NewFromConfig(config), sessions)
	if err != nil {
		return i, err
	}
	store.Options.Secure = false // loopback has no TLS
	ctx, cancel := context.WithCancel(ctx)
	i.stops = append(i.stops, func() {
		cancel()
		_ = store.Close(ctx) // only ends its goroutines: what it held is lost
	})
	app, err := i.serve(shop(store))
	if err != nil {
		return i, err
	}
	backend := fakeelb.Backend{URL: app, HealthURL: app + "/health"}
	if t.options.Agents {
		options := agent.Options{Settings: agent.DefaultSettings(), AWS: config, Log: slog.New(narrator{i, t.tell})}
		options.AppHealthURL = backend.HealthURL
		backend.HealthURL, err = t.startAgent(ctx, i, options, store)
	}
	t.balancer.Route(id, backend)
	return i, err
}

// startAgent returns the URL of the agent's health endpoint.
func (t *Tier) startAgent(ctx context.Context, i *instance, options agent.Options, store *session.Store) (health string, err error) {
	options.FlushTimeout /= speedup
	options.LateRequestWindow /= speedup
	if options.FlushURL, err = store.ListenForFlush("127.0.0.1:0"); err != nil {
		return "", err
	}
	if options.MetadataEndpoint, err = i.serve(i.metadata); err != nil {
		return "", err
	}
	if t.options.Launch != nil {
		awsURL, err := i.serve(t.aws)
		if err != nil {
			return "", err
		}
		health, kill, err := t.options.Launch(options.Settings, awsURL, options.MetadataEndpoint)
		if err == nil {
			i.stops = append([]func(){kill}, i.stops...)
		}
		return health, err
	}
	a := agent.New(options)
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	i.stops = append(i.stops, running.Wait)
	return i.serve(a)
}

func (i *instance) serve(handler http.Handler) (url string, err error) {
	server, err := sandbox.Serve(handler)
	if err != nil {
		return "", err
	}
	i.stops = append([]func(){server.Close}, i.stops...)
	return server.URL, nil
}

// Do is the instance's way to AWS, which dies with it.
func (i *instance) Do(r *http.Request) (*http.Response, error) {
	if i.dead.Load() {
		return nil, errors.New("the instance is off")
	}
	return i.aws.RoundTrip(r)
}

// powerOff drops every connection, and gives nothing the chance to save.
func (i *instance) powerOff() {
	i.once.Do(func() {
		i.dead.Store(true)
		for _, stop := range i.stops {
			stop()
		}
	})
}

// A narrator is a log handler that tells what the agent of a watched instance does.
type narrator struct {
	*instance
	tell func(string)
}

func (n narrator) Enabled(context.Context, slog.Level) bool {
	return n.watched.Load() && !n.dead.Load()
}
func (n narrator) WithAttrs([]slog.Attr) slog.Handler { return n }
func (n narrator) WithGroup(string) slog.Handler      { return n }

func (n narrator) Handle(_ context.Context, r slog.Record) error {
	what := "agent: " + r.Message
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "phase" || a.Key == "error" {
			what += " (" + a.Value.String() + ")"
		}
		return true
	})
	n.tell(what)
	return nil
}
