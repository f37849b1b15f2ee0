package page_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/status"
)

// A shopService is a queue and the tasks that work on it, modelled as a fluid. It is its own source and target.
type shopService struct {
	id       string
	wait     time.Duration
	least    int
	most     int
	taskRate float64
	arrivals func(minute float64) float64

	mu                sync.Mutex
	tasks             []time.Time // when each has started
	backlog, received float64
}

func bump(minute, middle, width float64) float64 {
	x := (minute - middle) / width
	return math.Exp(-x * x)
}

func (s *shopService) Counts() controller.Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	running, _ := slices.BinarySearchFunc(s.tasks, time.Now(), time.Time.Compare)
	return controller.Counts{Known: true, Desired: len(s.tasks), Running: running}
}

func (s *shopService) Refresh(context.Context, budget.Priority) (controller.Counts, error) {
	return s.Counts(), nil
}

func (*shopService) Reserve(context.Context, budget.Priority) error { return nil }

func (s *shopService) Set(_ context.Context, desired int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = append(s.tasks, slices.Repeat([]time.Time{time.Now().Add(30 * time.Second)}, desired)...)[:desired]
	return nil
}

const poll = 5 * time.Second

type shopBroker struct {
	services []*shopService
	start    time.Time
	random   *rand.Rand
}

func (b shopBroker) Read(_ context.Context, _ []string, emit func(controller.Sample)) error {
	time.Sleep(40 * time.Millisecond)
	for _, s := range b.services {
		running, mean := float64(s.Counts().Running), s.arrivals(time.Since(b.start).Minutes())*poll.Seconds()
		arrived := max(0, math.Round(mean+math.Sqrt(mean)*b.random.NormFloat64()))
		busy := math.Ceil(min(running, arrived/poll.Seconds()/s.taskRate))
		s.received, s.backlog = s.received+arrived, max(busy, s.backlog+arrived-running*s.taskRate*poll.Seconds())
		emit(controller.Sample{Key: s.id, Queue: policy.Queue{
			MessageCount: policy.Known(s.backlog), Unacknowledged: policy.Known(min(running, s.backlog)),
			MessagesReceived: policy.Known(s.received), MessageReceiveRate: policy.Known(arrived / poll.Seconds()),
		}})
	}
	return nil
}

type answers struct{ status, orders, metrics string }

// anHour runs the real controller on wait-time services in virtual time, and keeps its last answers.
func anHour(t *testing.T) (last answers) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)))
		broker := shopBroker{start: time.Now(), random: rand.New(rand.NewPCG(1, 2)), services: []*shopService{
			{id: "prod/orders", wait: 30 * time.Second, least: 1, most: 100, taskRate: 5, arrivals: func(m float64) float64 { return 40 + 130*bump(m, 34, 8) + 70*bump(m, 72, 9) }},
			{id: "prod/thumbnails", wait: time.Minute, least: 1, most: 20, taskRate: 2, arrivals: func(m float64) float64 { return 12 + 45*bump(m, 72, 12) }},
			{id: "prod/mail", wait: 2 * time.Minute, least: 1, most: 50, taskRate: 10, arrivals: func(m float64) float64 { return 45 + 20*math.Sin(m/5) }},
			{id: "prod/invoices", wait: 5 * time.Minute, most: 10, taskRate: 1, arrivals: func(m float64) float64 { return math.Floor(5 * bump(m, 28, 6)) }},
		}}
		feed := &controller.Feed{Name: "solace/prod", Source: broker, Interval: poll}
		plan := &controller.Plan{Feeds: []*controller.Feed{feed}}
		for _, s := range broker.services {
			s.tasks = make([]time.Time, max(1, int(s.arrivals(0)/s.taskRate)))
			rule := &policy.Policy{Bounds: policy.Bounds{Min: s.least, Max: s.most}, MaxWait: s.wait, Interval: poll, QuietPeriod: 5 * time.Minute}
			plan.Services = append(plan.Services, controller.Service{ID: s.id, Policy: rule, Inputs: []controller.Input{{Feed: feed, Key: s.id}}, Target: s})
		}
		history := status.NewHistory()
		c := controller.New(plan, controller.Options{Log: slog.New(slog.DiscardHandler), Observers: []func(controller.Event){history.Observe}})
		go c.Lead(t.Context(), func() bool { return true }, nil)
		time.Sleep(70*time.Minute + 2*time.Second)
		handler := status.Handler(c, history, status.Options{Version: "devel"})
		last = answers{fetch(handler, "/api/v1/status?trend"), fetch(handler, "/api/v1/service?id=prod/orders"), fetch(handler, "/metrics")}
	})
	return last
}

// Its picture is docs/status.png.
func TestAnHourOfWaitTimeServices(t *testing.T) {
	last, b := anHour(t), launch(t)
	files := status.Handler(nil, nil, status.Options{})
	b.do(chromedp.EmulateViewport(1280, 800, chromedp.EmulateScale(1.5)))
	b.open(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := map[string]string{"/api/v1/status": last.status, "/api/v1/service": last.orders}[r.URL.Path]; ok {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, answer)
		} else {
			files.ServeHTTP(w, r)
		}
	})) + "/#service=prod/orders")
	b.see("#problems", "at-maximum")
	b.see("#services .row:has(.red)", "/ 1m")
	b.see(".charts", "30s goal")
	if points := strings.Count(b.eval(`document.querySelector(".charts .line.blue").getAttribute("d")`), "L") + 1; points != int(time.Hour/poll) {
		t.Errorf("the chart has %d points, want one for each reading of an hour", points)
	}
	b.shoot("light")
	b.scheme("dark")
	b.shoot("dark")
}
