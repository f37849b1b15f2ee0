package solace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/source"
	"github.com/spillway/spillway/internal/webapi"
)

// A site is the VPN on one broker.
type site struct {
	client *webapi.Client
	name   string
	path   string // of the VPN

	probing  bool          // a probe has not been answered yet
	inactive error         // the last probe's answer
	took     time.Duration // by the last probe

	route    route
	learned  time.Time   // when route and oldAPI were last reset
	oldAPI   atomic.Bool // it has no partitions
	activity float64     // a sum that changes when any watched queue does
}

func newSite(client *webapi.Client, vpn string) *site {
	_, name, _ := strings.Cut(string(client.URL), "://")
	return &site{client: client, name: name, path: "/SEMP/v2/monitor/msgVpns/" + url.PathEscape(vpn), inactive: errUnanswered}
}

var (
	errUnanswered = errors.New("no answer yet")
	errNoQueue    = errors.New("the VPN has no such queue")
)

func (s *site) probe(ctx context.Context) error {
	r, err := get[vpnData, struct{}](ctx, s.client, s.path+"?"+vpnFields)
	if notFound(err) {
		return errors.New("the broker has no such VPN; check msgVpnName")
	} else if err != nil {
		return err
	}
	return r.Data.inactive()
}

const (
	// grace is how long a broker that says it is active waits for the other's answer.
	grace = 150 * time.Millisecond
	// firstGrace allows for a new connection to a distant broker.
	firstGrace = 500 * time.Millisecond
)

// patience is how long the answer to a probe is awaited once the other broker has claimed the VPN.
// A busy broker is slower than its idle standby, and must not lose the VPN for that.
func (s *site) patience() time.Duration {
	switch {
	case s.inactive == nil:
		return grace + 2*s.took
	case errors.Is(s.inactive, errUnanswered):
		return firstGrace
	}
	return grace
}

// mayBeActive reports whether it has yet to answer, and has not said before that it is out of the running.
func (s *site) mayBeActive() bool {
	return s.probing && (s.inactive == nil || errors.Is(s.inactive, errUnanswered))
}

// watch is read, and also reports whether any queue has changed since the last watch.
func (s *site) watch(ctx context.Context, names []string, emit func(controller.Sample)) (moved bool, err error) {
	var mu sync.Mutex
	activity := 1.0 // never zero, which stands for no earlier read
	whole := true
	err = s.read(ctx, names, func(sample controller.Sample) {
		mu.Lock()
		activity += 2*sample.Queue.MessagesReceived.N + sample.Queue.MessageCount.N
		whole = whole && (sample.Err == nil || errors.Is(sample.Err, errNoQueue))
		mu.Unlock()
		emit(sample)
	})
	if err == nil && whole {
		moved, s.activity = s.activity != 0 && s.activity != activity, activity
	}
	return moved, err
}

// relearnAfter is how soon an upgraded broker, or a VPN whose queues have changed, is noticed.
const relearnAfter = 30 * time.Minute

// read lists queues by the page while that is cheaper, then asks for the rest one by one.
func (s *site) read(ctx context.Context, names []string, emit func(controller.Sample)) error {
	if time.Since(s.learned) > relearnAfter {
		s.route, s.learned = route{}, time.Now()
		s.oldAPI.Store(false)
	}
	left := make(map[string]bool, len(names))
	for _, name := range names {
		left[name] = true
	}
	if err := s.list(ctx, left, emit); err != nil {
		return err
	}
	return source.Each{InFlight: inFlight, Answering: len(left) < len(names), One: s.one}.Read(ctx, slices.Sorted(maps.Keys(left)), emit)
}

// selecting makes a request with the fields that this broker knows.
func selecting[Data, Collections any](ctx context.Context, s *site, prefix string) (reply[Data, Collections], error) {
	// A passing fault must not be taken for an old broker, which would lift every partition limit.
	for refusals := 0; refusals < 2 && !s.oldAPI.Load(); refusals++ {
		if r, err := get[Data, Collections](ctx, s.client, prefix+queueFields+partitionField); !badRequest(err) {
			return r, err
		} else if hasCode(err, codeUnknownField) {
			break
		}
	}
	r, err := get[Data, Collections](ctx, s.client, prefix+queueFields)
	if err == nil {
		s.oldAPI.Store(true)
	}
	return r, err
}

const (
	pageSize = 100
	maxPages = 2000
)

// list emits the queues that it comes across, and removes them from left.
func (s *site) list(ctx context.Context, left map[string]bool, emit func(controller.Sample)) error {
	walk, next, cursors := newWalk(s.route, len(left)), "", map[string]bool{}
	for walk.goOn() {
		var page reply[[]queueData, []queueCollections]
		var err error
		if next == "" {
			page, err = selecting[[]queueData, []queueCollections](ctx, s, fmt.Sprint(s.path, "/queues?count=", pageSize, "&"))
		} else {
			page, err = get[[]queueData, []queueCollections](ctx, s.client, s.path+"/queues?"+next)
		}
		if err != nil {
			return err
		}
		var rows []queueData
		if page.Data != nil {
			rows = *page.Data
		}
		if len(rows) != len(page.Collections) {
			return fmt.Errorf("a page has %d queues but %d message counts, so they cannot be matched", len(rows), len(page.Collections))
		}
		for i := range rows {
			if name := rows[i].Name; left[name] {
				delete(left, name)
				emit(controller.Sample{Key: name, Queue: rows[i].queue(page.Collections[i], s.name)})
			}
		}
		// A short or empty page is not the end.
		if page.Meta.Paging == nil {
			for name := range left {
				emit(controller.Sample{Key: name, Err: errNoQueue})
			}
			clear(left)
		} else if _, next, _ = strings.Cut(page.Meta.Paging.NextPageURI, "?"); len(left) > 0 && (next == "" || cursors[next] || len(cursors) >= maxPages) {
			// Only the query is used: the host in that URI need not be ours, and must not get the password.
			return fmt.Errorf("the list of queues repeats itself, or has more than the limit of %d pages", maxPages)
		}
		cursors[next] = true
		walk.turned(len(rows), len(left), int(min(page.Meta.Count.N, 1e9)))
	}
	s.route = walk.best
	return nil
}

// inFlight is the most requests at once.
const inFlight = 5

func (s *site) one(ctx context.Context, name string) (controller.Sample, error) {
	r, err := selecting[queueData, queueCollections](ctx, s, s.path+"/queues/"+url.PathEscape(name)+"?")
	switch {
	case notFound(err):
		return controller.Sample{Err: errNoQueue}, nil
	case err != nil:
		return controller.Sample{}, err
	case r.Data == nil:
		r.Data = &queueData{}
	}
	return controller.Sample{Queue: r.Data.queue(r.Collections, s.name)}, nil
}
