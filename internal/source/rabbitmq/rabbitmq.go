// Package rabbitmq reads the queues of a RabbitMQ virtual host from the management API.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/webapi"
)

const (
	pageSize = 500 // the most that the API allows
	maxPages = 200
	// maxFilter, in bytes, is within what brokers take as a pattern and proxies as a URL.
	maxFilter = 1000
)

// A Source is one virtual host. It is read from one goroutine at a time.
type Source struct {
	client *webapi.Client
	path   string
	total  int // queues in the virtual host, as last seen
	rates  rates
}

// New makes no call.
func New(client *webapi.Client, vhost string) *Source {
	return &Source{client: client, path: "/api/queues/" + url.PathEscape(vhost)}
}

var errNoQueue = errors.New("the virtual host has no such queue")

// Read implements controller.Source. The keys are queue names. It asks for them
// by name, many to a request, unless listing every queue takes fewer requests.
func (s *Source) Read(ctx context.Context, names []string, emit func(controller.Sample)) error {
	left := make(map[string]bool, len(names))
	for _, name := range names {
		left[name] = true
	}
	found := func(q *queue) {
		if left[q.Name] {
			delete(left, q.Name)
			emit(q.sample(func() bool { return s.counting(ctx) }))
		}
	}
	if pages := (s.total + pageSize - 1) / pageSize; pages > 0 && pages < min(len(batches(names)), maxPages) {
		if err := s.list(ctx, "", found); err != nil {
			return err
		}
	}
	// A queue slips between two pages when another is deleted, so only a request by name shows that it is gone.
	for _, batch := range batches(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !left[name] })) {
		if err := s.list(ctx, "&use_regex=true&name="+url.QueryEscape(filter(batch)), found); err != nil {
			return err
		}
		for _, name := range batch {
			if left[name] {
				emit(controller.Sample{Key: name, Err: errNoQueue})
			}
		}
	}
	return nil
}

// filter matches the names, and also those that differ only in case: the broker ignores it.
func filter(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(?:" + strings.Join(quoted, "|") + ")$"
}

// batches splits names so that each batch's filter is within maxFilter.
func batches(names []string) (all [][]string) {
	room := 0
	for _, name := range names {
		size := len(regexp.QuoteMeta(name)) + 1
		if size > room {
			all, room = append(all, nil), maxFilter-len(filter(nil))
		}
		all[len(all)-1], room = append(all[len(all)-1], name), room-size
	}
	return all
}

func (s *Source) list(ctx context.Context, narrowed string, found func(*queue)) error {
	for number := 1; number <= maxPages; number++ {
		var p page
		err := s.get(ctx, fmt.Sprint(s.path, "?page=", number, "&page_size=", pageSize, "&columns=", columns, narrowed), &p)
		if r, ok := errors.AsType[*refusal](err); ok && r.Kind == "page_out_of_range" {
			return nil // queues were deleted since the last page
		} else if err != nil {
			return err
		}
		s.total = p.Total
		for i := range p.Items {
			found(&p.Items[i])
		}
		if number >= *p.Pages {
			return nil
		}
	}
	return fmt.Errorf("the list of queues has more than the limit of %d pages", maxPages)
}
