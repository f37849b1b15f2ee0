// Package status shows what a controller is doing and why: a page, a JSON API, metrics and health checks.
package status

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/secret"
)

// The environment variables that Options are read from.
const (
	TokenVariable = "SPILLWAY_TOKEN"
	HostsVariable = "SPILLWAY_ALLOWED_HOSTS"
)

// Options are a handler's settings.
type Options struct {
	// Token allows the calls that change something. Without one they are all refused.
	Token   secret.Text
	Version string
	// Hosts are the DNS names under which the page is served. See checkHost.
	Hosts []string
}

//go:embed page
var page embed.FS

type server struct {
	Options
	controller *controller.Controller
	history    *History
	started    time.Time
}

// Handler serves the page, the API, /metrics and the health checks.
func Handler(c *controller.Controller, h *History, o Options) http.Handler {
	// A token read from a file often ends in a line break, which no header can carry.
	o.Token = secret.New(strings.TrimSpace(o.Token.Reveal()))
	s := &server{o, c, h, time.Now()}
	files, _ := fs.Sub(page, "page") // fails only on a malformed name

	named := http.NewServeMux()
	named.Handle("GET /{$}", http.FileServerFS(files))
	named.Handle("GET /page/{file}", http.FileServerFS(page))
	named.HandleFunc("GET /metrics", s.metrics)
	named.HandleFunc("GET /api/v1/status", s.status)
	named.HandleFunc("GET /api/v1/service", s.service)
	named.HandleFunc("GET /api/v1/tier", s.tier)
	named.Handle("POST /api/v1/pause", s.steering(s.pause))
	named.Handle("POST /api/v1/resume", s.steering(s.resume))

	// Load balancers send any Host, and these answers give nothing away.
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(c.Alive, "a control loop is stuck"))
	mux.Handle("GET /readyz", check(c.Ready, "not ready: a source has not been tried yet, or no leader is known"))
	mux.Handle("/", s.checkHost(named))
	return withHeaders(mux)
}

func check(ok func() bool, otherwise string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if ok() {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, otherwise, http.StatusServiceUnavailable)
		}
	}
}

func (s *server) status(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.Query())
	if err != nil {
		refuse(w, http.StatusBadRequest, "%v", err)
		return
	}
	out := report(current(s.controller.Snapshot()), q)
	out.Version, out.CanSteer = s.Version, s.Token.Reveal() != ""
	if q.trend {
		for i := range out.Services {
			out.Services[i].Trend = s.history.trend(out.Services[i].ID, out.Time)
		}
	}
	answer(w, http.StatusOK, out)
}

func (s *server) service(w http.ResponseWriter, r *http.Request) {
	id := r.URL.Query().Get("id")
	found, ok := s.controller.Service(id)
	switch {
	case !s.controller.Leading():
		s.refuseAsStandby(w)
	case !ok:
		refuse(w, http.StatusNotFound, "no such service: %q", id)
	default:
		chart, decisions := s.history.service(id, time.Now())
		answer(w, http.StatusOK, ServiceDetail{serviceView(&found), decisions, chart})
	}
}

func (s *server) tier(w http.ResponseWriter, r *http.Request) {
	name, snapshot := r.URL.Query().Get("name"), s.controller.Snapshot()
	i := slices.IndexFunc(snapshot.Tiers, func(t controller.TierStatus) bool { return t.Name == name })
	switch {
	case !snapshot.Leading:
		s.refuseAsStandby(w)
	case i < 0:
		refuse(w, http.StatusNotFound, "no such tier: %q", name)
	default:
		chart, decisions := s.history.tier(name, snapshot.Time)
		if snapshot.DryRun {
			for i := range decisions {
				decisions[i].Outcome = NotMade
			}
		}
		answer(w, http.StatusOK, TierDetail{tierView(snapshot.Tiers[i]), decisions, chart})
	}
}

// refuseAsStandby does not redirect: a token goes to no host but the one that the caller chose.
func (s *server) refuseAsStandby(w http.ResponseWriter) {
	refuse(w, http.StatusServiceUnavailable, "this replica stands by; %s", Leader(s.controller.Snapshot().Leader))
}

// String says who leads.
func (l Leader) String() string {
	switch {
	case l.Name == "":
		return "no leader is known"
	case l.Address == "":
		return l.Name + " leads"
	}
	return l.Name + " leads, at " + l.Address
}

func answer[Body any](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func refuse(w http.ResponseWriter, code int, format string, args ...any) {
	answer(w, code, Refusal{fmt.Sprintf(format, args...)})
}
