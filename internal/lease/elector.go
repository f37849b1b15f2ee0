// Package lease chooses one leader among replicas, and keeps state across restarts and failovers.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/await"
)

// Each replica measures these on its own clock, and never reads another's.
const (
	// A standby takes a lease that it has seen unchanged for this long.
	leaseTime = 10 * time.Second
	// The leader acts for this long after sending a renewal that succeeded. The gap to leaseTime
	// lets its last writes finish, and covers a clock that runs up to a fifth slower than a standby's.
	holdTime   = 8 * time.Second
	renewEvery = 2 * time.Second
	pollEvery  = 500 * time.Millisecond
	callLimit  = 2500 * time.Millisecond
)

// ErrLost is the cause of a term's end when its lease ran out or another replica has it.
var ErrLost = errors.New("the lease was lost")

// Config names a replica and its group.
type Config struct {
	Table string
	Group string // replicas with the same table and group share one lease and one state
	Self  Replica
	Log   *slog.Logger
}

// A Replica is shown to people. It need not be unique.
type Replica struct {
	Name    string
	Address string // optional: where its status page is
}

// Status is what a replica last learned.
type Status struct {
	Leading bool
	Leader  Replica // zero when nobody is known to lead
	Err     error   // why the last call to the table failed
}

// An Elector is one replica's part in the election.
type Elector struct {
	table  table
	id     string // unique to this process
	self   Replica
	log    *slog.Logger
	now    func() time.Time // tests skew and freeze it
	status atomic.Pointer[Status]
	term   atomic.Pointer[Term]
}

// New returns an Elector. It makes no call.
func New(client Client, c Config) *Elector {
	e := &Elector{table: table{client, c.Table, c.Group}, id: rand.Text(), self: c.Self, log: c.Log, now: time.Now}
	e.status.Store(&Status{})
	return e
}

// Status may be called at any time.
func (e *Elector) Status() Status {
	status := *e.status.Load()
	if term := e.term.Load(); term != nil && term.Held() {
		status.Leading, status.Leader = true, e.self
	}
	return status
}

// Lead stands by, and calls lead each time that this replica wins the lease, until ctx ends.
// Trouble with the table is logged and outlasted.
//
// lead should return soon after its term's context ends. The lease is renewed until it does, so
// on a clean stop it can still save state, and is then released. Returning earlier resigns.
func (e *Elector) Lead(ctx context.Context, lead func(*Term)) {
	for {
		term := e.campaign(ctx)
		if term == nil {
			return
		}
		e.term.Store(term)
		e.log.Info("leading", "term", term.number)
		renewing := make(chan struct{})
		go func() {
			defer close(renewing)
			term.keep()
		}()
		lead(term)
		if cause := context.Cause(term.held); cause != nil {
			e.log.Warn("no longer leading", "term", term.number, "reason", cause)
		}
		term.end(context.Canceled)
		<-renewing
		e.release(ctx, term.number)
		// Whatever ended this term, another replica may be free of it, so that one goes first.
		if !await.Time(ctx, 2*pollEvery) {
			return
		}
	}
}

// campaign returns nil if ctx ends first.
func (e *Elector) campaign(ctx context.Context) *Term {
	var (
		beat  string
		since time.Time // when the reply that first showed beat arrived
		taken = e.term.Load() != nil
	)
	for more := ctx.Err() == nil; more; more = await.Time(ctx, pollEvery) {
		asked := e.now()
		lease, err := e.table.readLease(ctx)
		if err != nil {
			if ctx.Err() == nil {
				e.report(Replica{}, err)
			}
			continue
		}
		if since.IsZero() || lease.beat != beat {
			beat, since = lease.beat, e.now()
		}
		// If someone deletes the item, its holder leads on until it notices.
		taken = taken || beat != ""
		free := lease.holder == e.id || lease.holder == "" && (beat != "" || !taken)
		if !free && asked.Sub(since) < leaseTime {
			e.report(lease.leader, nil)
			continue
		}
		sent := e.now()
		// Not cancelled by ctx: a stop must not leave behind a lease that nobody knows of.
		err = e.table.acquire(context.WithoutCancel(ctx), lease, e.id, e.self)
		switch {
		case refused(err): // another replica was quicker
		case ctx.Err() != nil:
			e.release(ctx, lease.term+1)
		case err != nil:
			e.report(Replica{}, err)
		default:
			e.report(Replica{}, nil)
			return newTerm(ctx, e, lease.term+1, sent)
		}
	}
	return nil
}

func (e *Elector) release(ctx context.Context, term int64) {
	if err := e.table.release(context.WithoutCancel(ctx), e.id, term); err != nil && !refused(err) {
		e.log.Warn("the lease could not be released, so a standby must wait for it to run out", "error", err)
	}
}

// report publishes the status, and logs only what has changed.
func (e *Elector) report(leader Replica, err error) {
	before := e.status.Swap(&Status{Leader: leader, Err: err})
	switch {
	case err != nil && before.Err == nil:
		e.log.Error("the lease table cannot be used", "error", err)
	case err == nil && before.Err != nil:
		e.log.Info("the lease table can be used again")
	}
	if leader != before.Leader && leader != (Replica{}) {
		e.log.Info("standing by", "leader", leader.Name)
	}
}

// A Term is one spell of leadership.
type Term struct {
	elector *Elector
	number  int64
	ctx     context.Context // ends with held, or on a stop
	held    context.Context
	end     context.CancelCauseFunc
	renewed atomic.Pointer[time.Time] // when the last renewal that succeeded was sent
	writes  atomic.Int64
}

func newTerm(parent context.Context, e *Elector, number int64, sent time.Time) *Term {
	ctx, cancel := context.WithCancelCause(parent)
	held, drop := context.WithCancelCause(context.WithoutCancel(parent))
	t := &Term{elector: e, number: number, ctx: ctx, held: held}
	t.end = func(cause error) {
		drop(cause)
		cancel(cause)
	}
	t.renewed.Store(&sent)
	return t
}

// Context ends when the context given to Lead does, or with a cause that wraps ErrLost.
func (t *Term) Context() context.Context { return t.ctx }

// Held reports whether the lease still holds. Call it immediately before each write, retries
// included: a process that was frozen runs for a moment before its timers end the context.
// Once false, it stays false.
func (t *Term) Held() bool {
	if t.left() <= 0 {
		t.end(fmt.Errorf("%w: it was not renewed for %v", ErrLost, holdTime))
	}
	return t.held.Err() == nil
}

func (t *Term) left() time.Duration {
	renewed, now := *t.renewed.Load(), t.elector.now()
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be
	// set back. Whichever has run further counts, which can only end a term early.
	return holdTime - max(now.Sub(renewed), now.Round(0).Sub(renewed.Round(0)))
}

func (t *Term) keep() {
	for wait := renewEvery; await.Time(t.held, min(wait, t.left())) && t.Held(); {
		sent := t.elector.now()
		ctx, cancel := context.WithTimeout(t.held, t.left())
		err := t.elector.table.renew(ctx, t.elector.id, t.number)
		cancel()
		switch {
		case refused(err):
			t.superseded()
		case !t.Held():
		case err != nil:
			wait = pollEvery
			t.elector.report(Replica{}, err)
		default:
			wait = renewEvery
			t.renewed.Store(&sent)
			t.elector.report(Replica{}, nil)
		}
	}
}

func (t *Term) superseded() { t.end(fmt.Errorf("%w: the table names another holder", ErrLost)) }

// fence returns a string that sorts after that of every earlier write, of this term or another.
func (t *Term) fence() string { return fmt.Sprintf("%012d.%012d", t.number, t.writes.Add(1)) }
