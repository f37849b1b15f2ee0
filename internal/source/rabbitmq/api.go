package rabbitmq

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// A page is one page of a virtual host's queues.
type page struct {
	Items []queue `json:"items"`
	Pages *int    `json:"page_count"`
	Total int     `json:"total_count"` // before any filter
}

func (p *page) genuine() bool { return p.Pages != nil && p.Items != nil }

type overview struct {
	RatesMode string `json:"rates_mode"`
}

func (o *overview) genuine() bool { return o.RatesMode != "" }

// A refusal is an error as the management API sends it.
type refusal struct {
	Kind   string `json:"error"`
	Reason string `json:"reason"`
	status int
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("HTTP %d: %s", r.status, r.Reason)
	switch r.status {
	case http.StatusUnauthorized:
		text += "; check the login, which needs the tag monitoring or management, and permissions on the virtual host"
	case http.StatusNotFound:
		text += "; check vhost, and that url ends before /api"
	}
	return text
}

func (s *Source) get(ctx context.Context, path string, into interface{ genuine() bool }) error {
	raw, err := s.client.Get(ctx, path)
	if err != nil || raw.Status == http.StatusOK && json.Unmarshal(raw.Body, into) == nil && into.genuine() {
		return err
	}
	var r refusal
	if json.Unmarshal(raw.Body, &r) != nil || r.Reason == "" {
		return raw.Unexpected("the RabbitMQ management API")
	}
	return &refusal{r.Kind, s.client.Quote(r.Reason), raw.Status}
}

// rates is whether the broker counts messages as they pass, which it can be told not to.
type rates struct {
	on    bool
	asked time.Time
}

func (s *Source) counting(ctx context.Context) bool {
	if time.Since(s.rates.asked) > time.Minute {
		var o overview
		err := s.get(ctx, "/api/overview?columns=rates_mode", &o)
		s.rates = rates{err == nil && o.RatesMode != "none", time.Now()}
	}
	return s.rates.on
}
