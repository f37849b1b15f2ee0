package status_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/status/statustest"
)

const token = "the-token"

func shop() statustest.Setup {
	return statustest.Setup{
		Services: []string{"prod/orders", "prod/mail", "test/mail"}, Tiers: []string{"shop"},
		Options: status.Options{Token: secret.New(token), Version: "v1.2.3"},
	}
}

// A site is a rig in virtual time.
type site struct {
	*testing.T
	*statustest.Rig
}

func with(t *testing.T, setup statustest.Setup, test func(site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := site{t, statustest.Start(t, setup)}
		synctest.Wait()
		test(s)
	})
}

func (site) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// call takes headers as names and values in turn.
func (s site) call(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	s.Handler.ServeHTTP(reply, request)
	return reply
}

func (s site) steer(verb, body string) *httptest.ResponseRecorder {
	defer synctest.Wait()
	return s.call(http.MethodPost, "/api/v1/"+verb, body, "Authorization", "Bearer "+token)
}

func (s site) report(query string) status.Report { return get[status.Report](s, "status?"+query) }

func get[Answer any](s site, path string) Answer {
	s.Helper()
	return decoded[Answer](s, s.call(http.MethodGet, "/api/v1/"+path, ""), http.StatusOK)
}

func decoded[Answer any](s site, reply *httptest.ResponseRecorder, code int) (answer Answer) {
	s.Helper()
	if err := json.Unmarshal(reply.Body.Bytes(), &answer); err != nil || reply.Code != code {
		s.Fatalf("got %d %s (%v), want %d", reply.Code, reply.Body, err, code)
	}
	return answer
}

func (s site) refused(reply *httptest.ResponseRecorder, code int, words string) {
	s.Helper()
	if got := decoded[status.Refusal](s, reply, code).Error; !strings.Contains(got, words) {
		s.Errorf("refused with %q, want %q", got, words)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func ids(r status.Report) string {
	var all []string
	for _, s := range r.Services {
		all = append(all, s.ID)
	}
	return strings.Join(all, " ")
}
