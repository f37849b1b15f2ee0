// Package worker keeps ECS from stopping a task in the middle of a job.
//
// A [Protector] holds the task's scale-in protection while any job runs. When ECS
// wants the task gone, it lets the running jobs finish and admits no more.
// The task role needs ecs:UpdateTaskProtection.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Errors that are not ECS's.
var (
	ErrNoAgent = errors.New("ECS_AGENT_URI is not set, so this is not an ECS task, or its container agent is older than 1.65")
	ErrClosed  = errors.New("the protector is closed")
)

// Options adjust a Protector. The zero value suits most workers.
type Options struct {
	// Expiry is how long each grant lasts, from a minute to the default of 48 hours. ECS can refuse
	// renewals during a scale-in, so keep it above twice the longest job.
	Expiry time.Duration
	// Linger is how long an idle task stays protected, so that short jobs share one call. The default is 10 s.
	Linger time.Duration
	// Turn is about how long the task stays protected before it finishes its jobs and rests, in case
	// a deployment is waiting for it. The default is an hour. A negative Turn never ends.
	Turn time.Duration
	// Rest is how long a task that may have to leave stays unprotected and takes no job. The default is 30 s.
	Rest time.Duration
	// Dir, if set, is a local directory through which the processes of a container count their jobs together.
	Dir string
	// Optional lets jobs run unprotected outside ECS, as on a laptop. In ECS it changes nothing.
	Optional bool

	// AgentURI is by default $ECS_AGENT_URI.
	AgentURI string
	// Client is by default one that uses no proxy.
	Client *http.Client
	// Log receives refusals and failed calls. The default is slog.Default().
	Log *slog.Logger
}

const longestExpiry = 48 * time.Hour

// A Protector admits jobs while the task is protected. Make one for each process. It is safe for concurrent use.
type Protector struct {
	options Options
	agent   agent

	gate   chan struct{} // a lock that a context can give up on; it guards state, and is held across calls
	state  state
	shared *sharedState // nil without Options.Dir

	jobs    atomic.Int64
	lastEnd atomic.Pointer[time.Time]
	wake    chan struct{}

	closing  context.Context
	close    func()
	closed   chan struct{}
	closeErr error
}

// New returns a Protector. It makes no call until the first job.
func New(o Options) (*Protector, error) {
	o.AgentURI = strings.TrimRight(cmp.Or(o.AgentURI, os.Getenv("ECS_AGENT_URI")), "/")
	o.Expiry, o.Turn = cmp.Or(o.Expiry, longestExpiry), cmp.Or(o.Turn, time.Hour)
	o.Linger, o.Rest, o.Log = cmp.Or(o.Linger, 10*time.Second), cmp.Or(o.Rest, 30*time.Second), cmp.Or(o.Log, slog.Default())
	switch uri, err := url.Parse(o.AgentURI); {
	case o.Expiry < time.Minute || o.Expiry > longestExpiry:
		return nil, fmt.Errorf("an expiry of %s is outside ECS's range of 1m to 48h", o.Expiry)
	case o.AgentURI == "" && !o.Optional:
		return nil, ErrNoAgent
	case o.AgentURI != "" && (err != nil || uri.Host == "" || uri.Scheme != "http" && uri.Scheme != "https"):
		return nil, fmt.Errorf("the ECS agent's address %q is not an HTTP URL", o.AgentURI)
	}
	o.Expiry = o.Expiry.Truncate(time.Minute)
	p := &Protector{
		options: o, agent: agent{o.AgentURI, cmp.Or(o.Client, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}})},
		gate: make(chan struct{}, 1), wake: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	if o.Dir != "" && o.AgentURI != "" {
		var err error
		if p.shared, err = openShared(o.Dir, o.AgentURI); err != nil {
			return nil, err
		}
	}
	p.lastEnd.Store(new(time.Time))
	p.closing, p.close = context.WithCancel(context.Background())
	go p.keep()
	return p, nil
}

// Begin waits until the task is protected, and keeps it so until end is called. Take the job from
// its queue after Begin, so that a task that is leaving holds no message.
//
// It fails if ctx ends, after Close, or with an [*Error] that is not temporary.
func (p *Protector) Begin(ctx context.Context) (end func(), err error) {
	for last := (*Error)(nil); ; {
		end, err := p.TryBegin(ctx)
		refusal, refused := errors.AsType[*Error](err)
		if last != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return nil, fmt.Errorf("%w (%w)", last, err)
		} else if !refused || !refusal.Temporary {
			return end, err
		}
		last = refusal
		select {
		case <-time.After(time.Second):
		case <-p.closing.Done():
		case <-ctx.Done():
		}
	}
}

// TryBegin is Begin without the waiting, for a worker that already has a message and can give it back.
// Its error matches [ErrLeaving] if the task should take no job for now.
func (p *Protector) TryBegin(ctx context.Context) (end func(), err error) {
	if err := p.lock(ctx); err != nil {
		return nil, err
	}
	defer p.unlock()
	if p.options.AgentURI != "" {
		if err := p.admit(ctx); err != nil {
			return nil, err
		}
	}
	if err := p.shared.join(); err != nil {
		return nil, err
	}
	if p.jobs.Add(1) == 1 {
		p.nudge()
	}
	return sync.OnceFunc(func() {
		p.lastEnd.Store(new(time.Now()))
		if p.jobs.Add(-1) == 0 {
			p.nudge()
		}
	}), nil
}

// Close admits no more jobs, waits for those that are running, and releases the task.
// If ctx ends first, the rest goes on in the background.
func (p *Protector) Close(ctx context.Context) error {
	p.close()
	p.nudge()
	select {
	case <-p.closed:
		return p.closeErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Protector) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// lock is for a job that wants to begin.
func (p *Protector) lock(ctx context.Context) error {
	select {
	case p.gate <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := ctx.Err()
	if p.closing.Err() != nil {
		err = ErrClosed
	}
	if err == nil {
		err = p.shared.load(ctx, &p.state)
	}
	if err != nil {
		<-p.gate
	}
	return err
}

func (p *Protector) unlock() {
	if err := p.shared.store(&p.state); err != nil {
		p.options.Log.Warn("the task's protection could not be noted for its other processes", "error", err)
	}
	<-p.gate
}

// keep renews and releases until the Protector is closed and idle.
func (p *Protector) keep() {
	defer close(p.closed)
	for {
		p.gate <- struct{}{}
		last := p.closing.Err() != nil && p.jobs.Load() == 0
		wait, err := retryAfter, p.shared.load(context.Background(), &p.state)
		if err == nil {
			wait, err = p.tend(last)
			p.unlock()
		} else {
			<-p.gate
		}
		if last {
			p.closeErr = errors.Join(err, p.shared.close())
			return
		} else if err != nil {
			p.options.Log.Warn("the idle task is still protected", "error", err)
		}
		select {
		case <-p.wake:
		case <-time.After(wait):
		}
	}
}
