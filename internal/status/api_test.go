package status_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/status/statustest"
)

func TestReport(t *testing.T) {
	with(t, shop(), func(s site) {
		s.SetBacklog("prod/orders", 120)
		s.DeleteQueue("test/mail")
		s.pass(2 * time.Second)
		r := s.report("")
		same(s, r.Totals, status.Totals{Services: 3, WithProblems: 1, Backlog: 125, UnknownBacklog: 1, Desired: 14, Running: 14, Tiers: 1, Sources: 1})
		same(s, ids(r), "test/mail prod/orders prod/mail")
		same(s, r.Services[0].Backlog, nil)
		same(s, r.Services[1], status.Service{
			ID: "prod/orders", Sources: []string{"broker"}, Time: time.Now().Truncate(time.Second), Backlog: new(120.0),
			Running: new(12), Desired: new(12), Decided: new(12), Min: new(1), Max: new(statustest.MaxTasks),
			Reason: "messageCount 120 at 10 a task needs 12 tasks", Problems: []status.Problem{},
		})
		same(s, r.Sources[0].Reads, 3)
		same(s, r.Tiers[0].SpotReady, 8)
	})
}

func TestQuery(t *testing.T) {
	with(t, shop(), func(s site) {
		s.SetBacklog("prod/mail", 900)
		s.SetBacklog("prod/orders", 30)
		s.steer("pause", `{"service": "test/mail"}`)
		s.pass(2 * time.Second)
		for query, want := range map[string]string{
			"":                          "prod/mail test/mail prod/orders",
			"q=MAIL":                    "prod/mail test/mail",
			"q=mail+prod/":              "prod/mail",
			"q=at-maximum":              "prod/mail",
			"q=.*":                      "",
			"only=problems":             "prod/mail",
			"only=paused":               "test/mail",
			"sort=backlog":              "prod/mail prod/orders test/mail",
			"sort=tasks&offset=1":       "prod/orders test/mail",
			"q=broker&offset=1&limit=1": "test/mail",
			"offset=9":                  "",
		} {
			if r := s.report(query); ids(r) != want || r.Totals.Services != 3 {
				s.Errorf("%s: got %q of %d, want %q of 3", query, ids(r), r.Totals.Services, want)
			}
		}
		for _, query := range []string{"only=x", "sort=x", "limit=-1", "offset=1.5", "q=" + strings.Repeat("a+", 11)} {
			name, _, _ := strings.Cut(query, "=")
			s.refused(s.call(http.MethodGet, "/api/v1/status?"+query, ""), http.StatusBadRequest, name+":")
		}
		s.refused(s.call(http.MethodGet, "/api/v1/service?id=x", ""), http.StatusNotFound, "no such service")
		s.refused(s.call(http.MethodGet, "/api/v1/tier?name=x", ""), http.StatusNotFound, "no such tier")
	})
}

func TestTiersAreSearchedAndLimited(t *testing.T) {
	with(t, statustest.Setup{Tiers: statustest.Names(500)}, func(s site) {
		r := s.report("limit=50")
		same(s, []int{len(r.Tiers), r.Totals.Tiers, len(s.report("q=WORKER-049").Tiers)}, []int{50, 500, 10})
	})
}

func TestAnOutageIsOneProblem(t *testing.T) {
	with(t, statustest.Setup{Services: statustest.Names(500)}, func(s site) {
		s.Break(errors.New("connection refused"))
		s.pass(time.Minute)
		r := s.report("limit=0")
		if len(r.Problems) != 1 {
			s.Fatalf("got %+v, want one problem", r.Problems)
		}
		p := r.Problems[0]
		same(s, fmt.Sprint(p.Scope, " ", p.Name, ": ", p.Message), "source broker: connection refused")
		same(s, r.Time.Sub(p.Since).Round(time.Second), 59*time.Second)
		same(s, r.Totals.WithProblems, 500)
		same(s, s.call(http.MethodGet, "/healthz", "").Code, http.StatusOK) // a restart would not help

		s.Break(nil)
		s.DeleteQueue("prod/worker-0007")
		s.pass(time.Second)
		s.DeleteQueue("prod/worker-0003")
		s.pass(time.Second)
		p = s.report("").Problems[0]
		same(s, fmt.Sprint(p.Scope, " ", p.Name, " ", p.Count), "service prod/worker-0007 2")
	})
}

func TestHugeNumbersStayJSON(t *testing.T) {
	with(t, shop(), func(s site) {
		s.SetBacklog("prod/orders", math.MaxFloat64)
		s.SetBacklog("prod/mail", math.MaxFloat64)
		s.pass(time.Second)
		same(s, s.report("trend").Totals.Backlog, math.MaxFloat64)
		same(s, get[status.ServiceDetail](s, "service?id=prod/mail").History.Backlog, status.Series{5, math.MaxFloat32})
	})
}

func TestStandby(t *testing.T) {
	setup := shop()
	setup.Leader = controller.Leader{Name: "replica-a", Address: "http://127.0.0.1:9"}
	with(t, setup, func(s site) {
		r := s.report("")
		same(s, r.Leader, status.Leader(setup.Leader))
		same(s, ids(r), "")
		same(s, s.call(http.MethodGet, "/readyz", "").Code, http.StatusOK)
		s.refused(s.steer("pause", `{"service": "prod/mail"}`), http.StatusServiceUnavailable, "replica-a leads, at http://127.0.0.1:9")
	})
	with(t, shop(), func(s site) {
		s.StepDown()
		same(s, ids(s.report("")), "")
		same(s, s.call(http.MethodGet, "/readyz", "").Code, http.StatusServiceUnavailable)
		s.refused(s.call(http.MethodGet, "/api/v1/service?id=prod/mail", ""), http.StatusServiceUnavailable, "no leader is known")
		same(s, strings.Contains(s.scrape(), "prod/mail"), false)
	})
}

func TestHostileNamesStayText(t *testing.T) {
	name := statustest.Hostile
	with(t, statustest.Setup{Services: []string{name}, Tiers: []string{name}, Source: name}, func(s site) {
		s.Break(errors.New(name))
		s.pass(time.Second)
		same(s, get[status.ServiceDetail](s, "service?id="+url.QueryEscape(name)).ID, name)
		same(s, get[status.TierDetail](s, "tier?name="+url.QueryEscape(name)).Name, name)

		var tables strings.Builder
		if err := status.WriteTables(&tables, s.report("")); err != nil {
			s.Fatal(err)
		}
		// A headline, and four tables of a gap, a heading and a row.
		text := tables.String()
		if strings.Count(text, "\n") != 13 || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			s.Errorf("a name got out of its cell: %q", text)
		}
	})
}
