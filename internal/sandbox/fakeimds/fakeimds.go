// Package fakeimds simulates one instance's metadata service, with tokens required.
package fakeimds

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
)

// Paths of the notices, below /latest/meta-data/.
const (
	InstanceAction = "spot/instance-action"
	Rebalance      = "events/recommendations/rebalance"
	Scheduled      = "events/maintenance/scheduled"
	Lifecycle      = "autoscaling/target-lifecycle-state"
)

// VPC holds every instance.
const VPC = "vpc-0123456789abcdef0"

// Service is an http.Handler.
type Service struct {
	mu     sync.Mutex
	items  map[string]string
	tokens map[string]time.Time
	fault  func(*http.Request) int
}

// New returns the metadata of an instance with these private addresses.
func New(instanceID string, addresses ...string) *Service {
	const macs, mac = "network/interfaces/macs/", "0e:00:00:00:00:01/"
	return &Service{tokens: map[string]time.Time{}, items: map[string]string{
		"instance-id":              instanceID,
		"placement/region":         sandbox.Region,
		macs:                       mac,
		macs + mac + "local-ipv4s": strings.Join(addresses, "\n"),
		macs + mac + "vpc-id":      VPC,
		Scheduled:                  "[]",
	}}
}

// Set serves body at path. An empty body removes the item.
func (s *Service) Set(path, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items[path] = body
}

// Interrupt gives a Spot notice: terminate, stop or hibernate.
func (s *Service) Interrupt(action string, at time.Time) {
	s.Set(InstanceAction, fmt.Sprintf(`{"action": %q, "time": %q}`, action, at.UTC().Format(time.RFC3339)))
}

// Schedule announces a maintenance event, such as an active instance-retirement.
func (s *Service) Schedule(code, state string, notBefore time.Time) {
	s.Set(Scheduled, fmt.Sprintf(`[{"Code": %q, "State": %q, "NotBefore": %q}]`, code, state, notBefore.UTC().Format("2 Jan 2006 15:04:05 GMT")))
}

// RevokeTokens makes every token so far worthless, as a stop does.
func (s *Service) RevokeTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

// Fault runs f before every request. It may block, or return a status to send in place of the reply.
func (s *Service) Fault(f func(*http.Request) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		if status := fault(r); status != 0 {
			w.WriteHeader(status)
			return
		}
	}
	status, body := s.answer(r)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // fails only if the caller has gone
}

func (s *Service) answer(r *http.Request) (int, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" {
		seconds, _ := strconv.Atoi(r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds"))
		if seconds < 1 || seconds > 21600 {
			return http.StatusBadRequest, ""
		}
		token := rand.Text()
		s.tokens[token] = time.Now().Add(time.Duration(seconds) * time.Second)
		return http.StatusOK, token
	}
	if time.Now().After(s.tokens[r.Header.Get("X-aws-ec2-metadata-token")]) {
		return http.StatusUnauthorized, ""
	}
	if body := s.items[strings.TrimPrefix(r.URL.Path, "/latest/meta-data/")]; body != "" {
		return http.StatusOK, body
	}
	return http.StatusNotFound, ""
}
