package status_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/status/statustest"
)

const mail = `{"service": "prod/mail"}`

func TestPauseAndResume(t *testing.T) {
	with(t, shop(), func(s site) {
		s.steer("pause", mail)
		steered := decoded[status.Steered](s, s.steer("pause", `{"service": "prod/orders", "count": 0, "for": "10m"}`), http.StatusOK)
		same(s, steered.Pause, &status.Pause{Count: new(0), Until: time.Now().Add(10 * time.Minute)})
		same(s, s.Desired("prod/orders"), 0)

		s.SetBacklog("prod/orders", 70)
		s.SetBacklog("prod/mail", 70)
		s.pass(10*time.Minute - time.Second)
		same(s, []int{s.Desired("prod/orders"), s.Desired("prod/mail")}, []int{0, 1})
		s.pass(2 * time.Second)
		same(s, []int{s.Desired("prod/orders"), s.Desired("prod/mail")}, []int{7, 1})
		s.steer("resume", mail)
		same(s, s.Desired("prod/mail"), 7)
	})
}

func TestAPauseSetsTheCountDuringAnOutage(t *testing.T) {
	with(t, shop(), func(s site) {
		s.Break(errors.New("connection refused"))
		s.pass(time.Minute)
		s.steer("pause", `{"service": "prod/mail", "count": 9}`)
		same(s, s.Desired("prod/mail"), 9)
		s.steer("pause", `{"service": "prod/mail", "count": 4}`)
		same(s, s.Desired("prod/mail"), 4)
	})
}

func TestMistakenPausesChangeNothing(t *testing.T) {
	with(t, shop(), func(s site) {
		for body, words := range map[string]string{
			``:                                       "JSON",
			`{"service": "prod/mail", "fro": "1h"}`:  "fro",
			`{"service": "prod/mail", "for": "30"}`:  "such as 30m",
			`{"service": "prod/mail", "for": "-1h"}`: "such as 30m",
			`{"service": "prod/mail", "count": 21}`:  "0 to the maximum, 20",
			`{"service": "prod/mail", "count": -1}`:  "0 to the maximum, 20",
			`{"service": "prod/mail", "count": 1.5}`: "count",
			mail + mail:                              "more after",
			strings.Repeat(" ", 1<<20) + mail:        "too large",
		} {
			s.refused(s.steer("pause", body), http.StatusBadRequest, words)
		}
		s.refused(s.steer("pause", `{"service": "mail"}`), http.StatusNotFound, `no such service: "mail"`)
		same(s, s.report("").Totals.Paused, 0)
	})
}

type fullDisk struct{}

func (fullDisk) Load(context.Context) (map[string]controller.Saved, error) {
	return map[string]controller.Saved{}, nil
}

func (fullDisk) Save(context.Context, map[string]controller.Saved) error {
	return errors.New("no space left")
}

func TestAnUnsavedPauseWarns(t *testing.T) {
	setup := shop()
	setup.Store = fullDisk{}
	with(t, setup, func(s site) {
		steered := decoded[status.Steered](s, s.steer("pause", mail), http.StatusOK)
		same(s, steered.Pause, &status.Pause{})
		same(s, steered.Warning, "it is in force, but is not saved yet: no space left")
	})
}

func TestChangesNeedTheTokenAndOurOwnPage(t *testing.T) {
	const auth, bearer = "Authorization", "Bearer " + token
	for _, verb := range []string{"/api/v1/pause", "/api/v1/resume"} {
		setup := shop()
		setup.Token = secret.New(token + "\r\n") // as read from a file
		with(t, setup, func(s site) {
			for _, c := range []struct {
				code    int
				headers []string
			}{
				{http.StatusUnauthorized, nil},
				{http.StatusUnauthorized, []string{auth, "Bearer "}},
				{http.StatusUnauthorized, []string{auth, bearer + "x"}},
				{http.StatusUnauthorized, []string{auth, "Basic " + token}},
				{http.StatusForbidden, []string{auth, bearer, "Sec-Fetch-Site", "cross-site"}},
				{http.StatusForbidden, []string{auth, bearer, "Sec-Fetch-Site", "same-site"}},
				{http.StatusForbidden, []string{auth, bearer, "Origin", "http://other.example"}},
				{http.StatusForbidden, []string{auth, bearer, "Origin", "null"}},
			} {
				reply := s.call(http.MethodPost, verb, mail, c.headers...)
				if reply.Code != c.code || strings.Contains(reply.Body.String(), token) {
					s.Errorf("%s with %q: got %d %s, want %d", verb, c.headers, reply.Code, reply.Body, c.code)
				}
			}
			for _, method := range []string{http.MethodGet, http.MethodOptions} {
				same(s, s.call(method, verb, mail, auth, bearer).Code, http.StatusMethodNotAllowed)
			}
			same(s, s.report("").Totals.Paused, 0)
			same(s, s.call(http.MethodPost, verb, mail, auth, bearer, "Sec-Fetch-Site", "same-origin").Code, http.StatusOK)
		})
		setup.Token = secret.New(" ")
		with(t, setup, func(s site) {
			s.refused(s.call(http.MethodPost, verb, mail, auth, "Bearer "), http.StatusForbidden, status.TokenVariable)
			same(s, s.report("").CanSteer, false)
		})
	}
}

func TestHostNames(t *testing.T) {
	setup := shop()
	setup.Hosts = []string{"Spillway.example:443"}
	for allowed, setup := range map[bool]statustest.Setup{false: shop(), true: setup} {
		server := httptest.NewServer(statustest.Start(t, setup).Handler)
		t.Cleanup(server.Close)
		served := func(host, path string) bool {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
			request.Host = host
			response, err := server.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		}
		for host, want := range map[string]bool{
			"127.0.0.1:9090": true, "[::1]:9090": true, "localhost": true, "scaler.internal": true,
			"spillway.example.:9090": allowed, "other.example": false, "localhost.other.example": false,
		} {
			if served(host, "/") != want || served(host, "/api/v1/status") != want || served(host, "/metrics") != want || !served(host, "/healthz") {
				t.Errorf("%s with %q listed: want served=%v, and /healthz always", host, setup.Hosts, want)
			}
		}
	}
}

func TestTheClientSendsItsTokenOnlyWhereItWasTold(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		same(t, r.Header.Get("Authorization") != "", r.Method == http.MethodPost)
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	client, err := status.NewClient(server.URL, secret.New(token))
	if err != nil {
		t.Fatal(err)
	}
	_, paused := client.Pause(t.Context(), status.PauseRequest{Service: "prod/mail"})
	_, read := client.Status(t.Context(), nil)
	if paused == nil || read == nil {
		t.Errorf("got %v and %v, want two errors", paused, read)
	}
}
