package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"golang.org/x/sync/errgroup"
)

const (
	parallelWrites = 64
	// flushLimit is the length of a Spot notice.
	flushLimit = 2 * time.Minute
	// An instance that is still serving this long after its deadline has been hibernated and
	// resumed, or spared.
	reprieve = 15 * time.Minute
)

// Unsaved is the number of sessions with changes that are only in memory.
func (s *Store) Unsaved() int { return len(s.buffer.keys()) }

// Flush stores every change that was buffered before the call. It keeps trying through
// throttling and outages until ctx ends; what it could not store stays buffered.
func (s *Store) Flush(ctx context.Context) error {
	keys := s.buffer.keys()
	for {
		errs := make([]error, len(keys))
		var writers errgroup.Group
		writers.SetLimit(parallelWrites)
		for i, key := range keys {
			writers.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, s.timeout)
				defer cancel()
				errs[i] = s.locks.with(ctx, key, func() error { return s.settle(ctx, key) })
				return errs[i]
			})
		}
		err := writers.Wait()
		if err == nil {
			return nil
		}
		var left []string
		for i, key := range keys {
			if errs[i] != nil {
				left = append(left, key)
			}
		}
		if keys = left; hopeless(err) || pause(ctx, time.Second) != nil {
			return fmt.Errorf("session: %d sessions are not saved: %w", len(keys), err)
		}
	}
}

// hopeless reports a refusal that trying again will not change, such as a missing permission.
func hopeless(err error) bool {
	reply, ok := errors.AsType[*awshttp.ResponseError](err)
	return ok && reply.HTTPStatusCode()/100 == 4 && !retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// pause waits for a random time up to limit, so that rivals spread out.
func pause(ctx context.Context, limit time.Duration) error {
	select {
	case <-time.After(rand.N(limit)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) flushEvery(interval time.Duration) {
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
		case <-s.closed.Done():
			return
		}
		// The limit keeps a few stuck sessions from holding up the next round.
		ctx, cancel := context.WithTimeout(s.closed, max(interval, s.timeout))
		if err := s.Flush(ctx); err != nil && s.closed.Err() == nil {
			s.log.Error("flush sessions", "error", err)
		}
		cancel()
	}
}

// Drain is for an instance that will be gone at the deadline: from now on every Save writes
// through, and what is buffered is flushed. If the instance is still running 15 minutes after
// the deadline, as after hibernation, buffering resumes.
func (s *Store) Drain(ctx context.Context, deadline time.Time) error {
	// Round drops the monotonic clock, which stands still during hibernation.
	s.buffer.writeThroughUntil(time.Now().Round(0).Add(reprieve))
	s.buffer.writeThroughUntil(deadline.Round(0).Add(reprieve))
	return s.Flush(ctx)
}

// Close stops the timer and any flush listener, and flushes. The store stays usable, and writes through.
func (s *Store) Close(ctx context.Context) error {
	defer s.close()
	return s.Drain(ctx, time.Now().AddDate(100, 0, 0))
}

// ListenForFlush answers the Spillway agent's flush requests with Drain, until Close. It takes
// a loopback address such as "127.0.0.1:8081" and returns the URL to give to the agent.
//
// The handler has a port of its own because no check could protect it on the application's:
// behind a proxy on the same host, every request comes from loopback.
func (s *Store) ListenForFlush(address string) (string, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !net.ParseIP(host).IsLoopback() {
		return "", fmt.Errorf("session: flush address %q is not a loopback IP address and port, such as 127.0.0.1:8081", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", fmt.Errorf("session: %w", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serveFlush), ReadTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // ends on Shutdown
	context.AfterFunc(s.closed, func() { _ = server.Shutdown(context.Background()) })
	return "http://" + listener.Addr().String() + "/flush", nil
}

func (s *Store) serveFlush(w http.ResponseWriter, r *http.Request) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case relayed(r):
		http.Error(w, "only this instance may flush", http.StatusForbidden)
		return
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "use POST", http.StatusMethodNotAllowed)
		return
	case mediaType != "application/json":
		http.Error(w, "send application/json", http.StatusUnsupportedMediaType)
		return
	}
	var notice struct {
		Deadline time.Time `json:"deadline"`
	}
	// A notice that cannot be read is still a notice.
	_ = json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&notice)

	// The flush goes on even if the agent stops waiting, and even if the deadline has passed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), flushLimit)
	defer cancel()
	if err := s.Drain(ctx, notice.Deadline); err != nil {
		s.log.Error("flush sessions", "error", err)
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// relayed reports a request that a proxy or a browser on this host made for someone else.
func relayed(r *http.Request) bool {
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via", "Origin"} {
		if r.Header[header] != nil {
			return true
		}
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}
