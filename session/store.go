// Package session is a gorilla/sessions store on DynamoDB for instances that may be taken away.
//
// By default Save returns once the table has the session, so an instance that dies loses
// nothing. With sticky sessions, [Config.Buffer] keeps writes in memory until a timer fires or
// the Spillway agent announces an interruption.
//
// The table needs the string partition key "id" and the TTL attribute "expires". The store
// calls GetItem and PutItem. The item format is described in docs/sessions.md.
package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/gorilla/sessions"
)

// Errors to test for with errors.Is.
var (
	// ErrConflict means that another request changed one of the same keys first, and nothing
	// was saved. [Store.Update] tries again by itself.
	ErrConflict = errors.New("session: another request changed the same value")
	// ErrEnded means that the session was logged out, renewed or expired after it was read.
	ErrEnded = errors.New("session: ended while the request was running")
	// ErrTooLarge means that the session does not fit in a DynamoDB item.
	ErrTooLarge = errors.New("session: larger than DynamoDB's limit of 400 KB")
	// ErrUnreadable means that the stored session is damaged, has a newer format, or holds a
	// type that [Config.Types] lacks. It can still be ended with a negative MaxAge.
	ErrUnreadable = errors.New("session: unreadable")
)

// Config describes a store. Only Table is required.
type Config struct {
	// Table is the table's name or ARN.
	Table string
	// MaxAge is how long a session lasts unused: 30 days if zero.
	MaxAge time.Duration
	// Timeout limits each load and save, retries included: 5 seconds if zero.
	Timeout time.Duration
	// Types has an example of each of the application's own types that sessions hold, such as
	// Cart{}. Values are stored by encoding/json and come back with the type they had.
	Types []any
	// Buffer turns on buffered writes. They are safe only with sticky sessions.
	Buffer *Buffer
	// Logger hears of trouble that no caller can be told about: slog.Default() if nil.
	Logger *slog.Logger
}

// A Store keeps sessions in a DynamoDB table. It is safe for concurrent use.
type Store struct {
	// Options are the cookie settings that each session starts with: Secure, HttpOnly,
	// SameSite=Lax and the path "/". Change them before the first request.
	Options *sessions.Options

	table   table
	codec   codec
	maxAge  time.Duration
	timeout time.Duration
	log     *slog.Logger
	locks   locks
	buffer  *buffer
	origins sync.Map // weak.Pointer[sessions.Session] to origin

	closed context.Context
	close  context.CancelFunc
}

var _ sessions.Store = (*Store)(nil)

// An origin is what a request knew of its session when it last read or saved it.
type origin struct {
	id     string // empty for a session that is not stored yet
	record record
	seen   values // record.values as this release encodes them
	epoch  uint64 // see buffer.epochs
	err    error  // why it could not be read
}

// NewStore returns a store. It makes no call. Close it if it has a Buffer.
func NewStore(client Client, config Config) (*Store, error) {
	switch {
	case client == nil || config.Table == "":
		return nil, errors.New("session: a client and a table name are required")
	case config.MaxAge != 0 && config.MaxAge < time.Second:
		return nil, fmt.Errorf("session: MaxAge is %v; it is a time.Duration of at least a second", config.MaxAge)
	case config.Timeout < 0 || config.Buffer != nil && (config.Buffer.Interval < 0 || config.Buffer.MaxUnsaved < 0):
		return nil, errors.New("session: Timeout, Interval and MaxUnsaved cannot be negative")
	}
	codec, err := newCodec(config.Types)
	if err != nil {
		return nil, err
	}
	s := &Store{
		table:   table{client, config.Table},
		codec:   codec,
		maxAge:  cmp.Or(config.MaxAge, 30*24*time.Hour),
		timeout: cmp.Or(config.Timeout, 5*time.Second),
		log:     cmp.Or(config.Logger, slog.Default()),
		buffer:  &buffer{unsaved: map[string]change{}},
	}
	s.Options = &sessions.Options{Path: "/", MaxAge: int(s.maxAge.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	s.closed, s.close = context.WithCancel(context.Background())
	if config.Buffer != nil {
		s.buffer.limit = cmp.Or(config.Buffer.MaxUnsaved, 500)
		go s.flushEvery(cmp.Or(config.Buffer.Interval, 10*time.Second))
	}
	return s, nil
}

// Get returns the request's session, reading it only once for each request.
func (s *Store) Get(r *http.Request, name string) (*sessions.Session, error) {
	return sessions.GetRegistry(r).Get(s, name)
}

// New reads the request's session, or starts one if the request has none that is still alive.
// With an error it returns an empty session that Save refuses, so that a caller who
// ignores the error cannot replace the real one.
func (s *Store) New(r *http.Request, name string) (*sessions.Session, error) {
	session := sessions.NewSession(s, name)
	return session, s.read(r, session)
}

func (s *Store) read(r *http.Request, session *sessions.Session) error {
	var from origin
	values := map[any]any{}
	if cookie, err := r.Cookie(session.Name()); err == nil && len(cookie.Value) == idLength {
		ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
		defer cancel()
		from.record, from.epoch, from.err = s.load(ctx, itemKey(session.Name(), cookie.Value))
		if from.err == nil {
			from.err = s.codec.decode(from.record.values, values)
		}
		if from.err == nil {
			from.seen, from.err = s.codec.encode(values)
		}
		// An ID that we do not know is never adopted: someone else may have chosen it.
		if from.err != nil || from.record.alive() {
			from.id = cookie.Value
		}
	}
	if from.err != nil {
		clear(values)
	}
	session.ID, session.IsNew, session.Values, session.Options = from.id, from.id == "", values, new(*s.Options)
	if from.record.maxAge != nil {
		session.Options.MaxAge = *from.record.maxAge
	}
	s.remember(session, from)
	return from.err
}

// remember ties an origin to a session for as long as that lives. A Session has no field for
// it, and a hidden key in Values would be lost to code that clears or replaces the map.
func (s *Store) remember(session *sessions.Session, from origin) {
	key := weak.Make(session)
	if _, known := s.origins.Swap(key, from); !known {
		runtime.AddCleanup(session, func(key weak.Pointer[sessions.Session]) { s.origins.Delete(key) }, key)
	}
}

// Renew makes the next Save move the session to a new ID and end the old one. Call it at login.
func Renew(session *sessions.Session) { session.ID = "" }

// Save stores the session. Call it before writing the response. A negative Options.MaxAge
// logs the session out. An unchanged session is written only when its expiry needs moving,
// and a new one only when it holds something.
//
// If another request saved the session meanwhile, changes to different keys are merged,
// and changes to the same key give [ErrConflict].
func (s *Store) Save(r *http.Request, w http.ResponseWriter, session *sessions.Session) error {
	// A browser that hangs up must not interrupt its own logout.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), s.timeout)
	defer cancel()
	known, _ := s.origins.Load(weak.Make(session))
	from, _ := known.(origin)
	if session.Options == nil {
		session.Options = new(*s.Options)
	}
	options := session.Options
	if options.MaxAge < 0 {
		return s.logOut(ctx, w, session, from)
	}
	if from.err != nil {
		return fmt.Errorf("session: not saved, since it could not be read: %w", from.err)
	}
	seen, err := s.codec.encode(session.Values)
	if err != nil {
		return err
	}
	// An untouched value keeps its stored text, which another language or release may have spelled differently.
	values := maps.Clone(seen)
	for key, v := range seen {
		if v == from.seen[key] {
			values[key] = from.record.values[key]
		}
	}
	c := newChange(from.record, values)
	extended := s.extend(&c.next, options.MaxAge)
	id, maxAge := from.id, c.next.maxAge
	switch {
	case id == "" && len(values) == 0:
		return nil
	case id == "" || id != session.ID:
		id = newID()
		err = s.move(ctx, session.Name(), from.id, id, &c)
	case extended || !maps.Equal(values, from.record.values):
		err = s.write(ctx, itemKey(session.Name(), id), &c, from.epoch, extended)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if !sameAge(c.next.maxAge, maxAge) {
		options.MaxAge = *cmp.Or(c.next.maxAge, &s.Options.MaxAge) // another request changed it
	}
	// A needless cookie could reach the browser after the one from a login, and undo it.
	if extended || id != from.id {
		http.SetCookie(w, sessions.NewCookie(session.Name(), id, options))
	}
	session.ID = id
	if !maps.Equal(values, c.next.values) {
		// The request has not seen what was merged in, so its next Save must merge too.
		c.next.version = unknownVersion
	}
	c.next.values = values
	s.remember(session, origin{id: id, record: c.next, seen: seen, epoch: from.epoch})
	return nil
}

// extend moves the expiry if a tenth of the lifetime has passed or the lifetime has changed.
func (s *Store) extend(r *record, maxAge int) bool {
	before := *cmp.Or(r.maxAge, &s.Options.MaxAge)
	lifetime := cmp.Or(time.Duration(maxAge)*time.Second, s.maxAge)
	expires := time.Now().Add(lifetime)
	// The slack on both sides also absorbs a difference between two instances' clocks.
	if maxAge == before && expires.Sub(time.Unix(r.expires, 0)).Abs() < max(lifetime/10, time.Second) {
		return false
	}
	r.expires, r.maxAge = expires.Unix(), nil
	if maxAge != s.Options.MaxAge {
		r.maxAge = &maxAge
	}
	return true
}

// Update reads the session, calls change and saves the result. When another request changed
// the same keys first it starts again from the newer session, so change may run more than once.
func (s *Store) Update(r *http.Request, w http.ResponseWriter, name string, change func(*sessions.Session) error) error {
	deadline := time.Now().Add(s.timeout)
	session, err := s.Get(r, name)
	for attempt := 0; err == nil; attempt++ {
		if err := change(session); err != nil {
			return err
		}
		if err := s.Save(r, w, session); !errors.Is(err, ErrConflict) || time.Now().After(deadline) {
			return err
		}
		if err = pause(r.Context(), time.Millisecond<<min(attempt, 7)); err == nil {
			err = s.read(r, session)
		}
	}
	return err
}

func (s *Store) logOut(ctx context.Context, w http.ResponseWriter, session *sessions.Session, from origin) error {
	if from.id != "" {
		key := itemKey(session.Name(), from.id)
		err := s.locks.with(ctx, key, func() error {
			if err := s.table.end(ctx, key); err != nil {
				return err
			}
			s.buffer.forget(key)
			return nil
		})
		if err != nil {
			return err
		}
	}
	http.SetCookie(w, sessions.NewCookie(session.Name(), "", session.Options))
	session.ID = ""
	clear(session.Values)
	s.remember(session, origin{})
	return nil
}

// move stores the session under a new ID and then ends the old one, if there is one. That order
// loses nothing if the instance dies between the two, and nobody learns the new ID unless
// both succeed.
func (s *Store) move(ctx context.Context, name, oldID, newID string, c *change) error {
	oldKey, newKey := itemKey(name, oldID), itemKey(name, newID)
	moved := newChange(record{}, nil)
	copyOver := func() error {
		moved = newChange(moved.next, c.next.values)
		moved.next.expires, moved.next.maxAge = c.next.expires, c.next.maxAge
		return s.table.commit(ctx, newKey, &moved)
	}
	var err error
	if oldID == "" {
		err = copyOver()
	} else {
		err = s.locks.with(ctx, oldKey, func() error {
			if err := s.settle(ctx, oldKey); err != nil {
				return err
			}
			defer s.buffer.forget(oldKey)
			return s.table.retire(ctx, oldKey, c, copyOver)
		})
	}
	c.next = moved.next
	return err
}

// idLength is that of two rand.Text values, which hold 260 random bits.
const idLength = 52

func newID() string { return (rand.Text() + rand.Text())[:idLength] }
