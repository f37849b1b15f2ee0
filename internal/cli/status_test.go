package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/status/statustest"
)

// wantAnswer runs a command line, and matches all that it prints against a pattern.
func wantAnswer(t *testing.T, line string, code int, pattern string) string {
	t.Helper()
	var out strings.Builder
	got := Main(t.Context(), strings.Fields(line), nil, &out, &out)
	if got != code || !regexp.MustCompile(pattern).MatchString(out.String()) {
		t.Errorf("%s: exit %d, want %d and %q:\n%s", line, got, code, pattern, &out)
	}
	return out.String()
}

func serveStatus(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv(addressVariable, server.Listener.Addr().String())
	return server
}

func TestStatusPauseAndResume(t *testing.T) {
	rig := statustest.Start(t, statustest.Setup{
		Services: []string{"prod/orders", "prod/mail"}, Tiers: []string{"shop"}, Interval: 10 * time.Millisecond,
		Options: status.Options{Token: secret.New("the-token"), Version: "v1.2.3"},
	})
	serveStatus(t, rig.Handler)
	settle := func(id string, tasks int) {
		t.Helper()
		if !harness.Await(time.Minute, func() bool { s, _ := rig.Controller.Service(id); return s.Reading.Running == tasks }) {
			t.Fatalf("%s never ran %d tasks", id, tasks)
		}
	}
	rig.SetBacklog("prod/mail", 900)
	settle("prod/mail", 20)
	wantAnswer(t, "status", 0, `(?s)^Spillway v1.2.3 leads.*at-maximum +service prod/mail.*prod/mail +900 +- +20 +20 +maximum.*prod/orders +5 .*shop +8/8.*broker .*healthy`)
	wantAnswer(t, "status ORD", 0, `match: 1(?s:.*)WHY\nprod/orders .*\n\n`)
	var report status.Report
	if err := json.Unmarshal([]byte(wantAnswer(t, "status --json --problems", 0, "")), &report); err != nil || report.Matched != 1 || *report.Services[0].Backlog != 900 {
		t.Errorf("got %+v, %v", report, err)
	}

	t.Setenv(status.TokenVariable, "another")
	wantAnswer(t, "pause prod/orders", 1, "the token is missing or wrong")
	t.Setenv(status.TokenVariable, "the-token\n")
	wantAnswer(t, "pause orders", 1, "no such service")
	wantAnswer(t, "pause prod/orders --count=21", 2, "the maximum, 20")
	wantAnswer(t, "pause prod/orders --for=0", 2, "--for must be longer")
	wantAnswer(t, "pause prod/orders 7", 2, "accepts 1 arg")
	wantAnswer(t, "pause prod/orders --count=7 --for=1h", 0, `^prod/orders is paused at 7 until \d{4}-`)
	settle("prod/orders", 7)
	wantAnswer(t, "status paused", 0, `prod/orders +5 +- +7 +7 +paused until`)
	wantAnswer(t, "resume prod/orders", 0, "^prod/orders is free to scale\n$")
	settle("prod/orders", 1)
}

func TestStatusOfSomethingElse(t *testing.T) {
	server := serveStatus(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"error": "\u001b[2J"}`)
	}))
	wantAnswer(t, "status", 1, "not Spillway's")
	wantAnswer(t, "resume a/b", 1, `^spillway: \\x1b\[2J\n$`)
	wantAnswer(t, "status --address=ftp://127.0.0.1:1", 2, "HOST:PORT")
	server.Close()
	wantAnswer(t, "status", 1, "only with --listen")
}

func TestHealthCommand(t *testing.T) {
	server := serveStatus(t, statustest.Start(t, statustest.Setup{Services: []string{"a/b"}}).Handler)
	wantAnswer(t, "health --address="+server.URL, 0, "^$")
	server.Close()
	wantAnswer(t, "health --address="+server.URL, 1, "reach the controller")

	t.Chdir(t.TempDir())
	wantAnswer(t, "health", 1, "no file healthz")
	if err := os.Mkdir("healthz", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("healthz/healthy", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, "health", 0, "^$")
	if err := os.Chtimes("healthz/healthy", time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, "health", 1, "no file healthz")
}

func TestVersionCommand(t *testing.T) { wantAnswer(t, "version", 0, `^spillway \S+ \(.*go1\.`) }
