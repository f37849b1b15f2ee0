package fakeelb

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"
)

// StickyCookie holds the target that a client is kept on.
const StickyCookie = "AWSALB"

// A Backend is where a target's requests and health checks really go.
type Backend struct{ URL, HealthURL string }

// Route says where the targets with this id listen.
func (b *Balancer) Route(id string, to Backend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends[id] = to
}

// Proxy is the listener. It answers 503 when there is no target, and 502 when one fails;
// like an ALB it never tries another. A client that returns StickyCookie keeps its target.
func (b *Balancer) Proxy(transport http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m, backend := b.pick(r)
		if m == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		defer func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			m.inFlight--
		}()
		to, err := url.Parse(backend.URL)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(m.open, cancel)()
		http.SetCookie(w, &http.Cookie{Name: StickyCookie, Value: m.ID, Path: "/"})
		(&httputil.ReverseProxy{
			Transport:    transport,
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(to); r.SetXForwarded() },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		}).ServeHTTP(w, r.WithContext(ctx))
	})
}

// pick goes round the healthy targets, or round all of them if none is healthy.
func (b *Balancer) pick(r *http.Request) (*member, Backend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var known, healthy []*member
	for _, m := range b.members {
		if m.left.IsZero() || time.Since(m.left) < min(b.Lag, b.Delay) {
			known = append(known, m)
			if !m.unhealthy {
				healthy = append(healthy, m)
			}
		}
	}
	if len(healthy) == 0 {
		healthy = known
	}
	if len(healthy) == 0 {
		return nil, Backend{}
	}
	i := -1
	if cookie, err := r.Cookie(StickyCookie); err == nil {
		i = slices.IndexFunc(healthy, func(m *member) bool { return m.ID == cookie.Value })
	}
	if i < 0 {
		b.turn++
		i = b.turn % len(healthy)
	}
	healthy[i].inFlight++
	return healthy[i], b.backends[healthy[i].ID]
}

// checkTimeout is an ALB's default. It does not shrink with the interval: a busy machine
// answers no sooner in a simulation that runs fast, and a false alarm moves sticky clients.
const checkTimeout = 5 * time.Second

// CheckHealth checks every registered target until ctx ends. Two results in a row change its state.
func (b *Balancer) CheckHealth(ctx context.Context, transport http.RoundTripper, interval time.Duration) {
	client := &http.Client{Transport: transport, Timeout: checkTimeout}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var checks sync.WaitGroup
		b.mu.Lock()
		for _, m := range b.members {
			if backend := b.backends[m.ID]; m.left.IsZero() {
				checks.Go(func() { b.record(m, passes(client, backend.HealthURL)) })
			}
		}
		b.mu.Unlock()
		checks.Wait()
	}
}

func passes(client *http.Client, url string) bool {
	reply, err := client.Get(url)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

func (b *Balancer) record(m *member, passed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m.streak++; passed != m.unhealthy {
		m.streak = 0
	} else if m.streak == 2 {
		m.unhealthy, m.streak = !passed, 0
	}
}
