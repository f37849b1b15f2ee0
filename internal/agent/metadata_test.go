package agent

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeimds"
)

func TestTheRegionComesFromWhateverNamesIt(t *testing.T) {
	for _, c := range []struct{ arn, region, zone, want string }{
		{"", "eu-west-1", "", "eu-west-1"},
		{"", "", "us-gov-west-1b", "us-gov-west-1"},
		{"", "", "us-west-2-lax-1a", "us-west-2"},
		{"arn:aws:elasticloadbalancing:sa-east-1:123456789012:targetgroup/web/1", "", "", "sa-east-1"},
		{"", "", "", ""},
	} {
		metadata := fakeimds.New("i-001")
		metadata.Set("placement/region", c.region)
		metadata.Set("placement/availability-zone", c.zone)
		a := New(Options{MetadataEndpoint: local, Transport: sandbox.InMemory{Handler: metadata}, Log: slog.New(slog.DiscardHandler)})
		if c.arn != "" {
			a.TargetGroupARNs = []string{c.arn}
		}
		if !a.identify(t.Context()) || a.AWS.Region != c.want {
			t.Errorf("%+v: got %q", c, a.AWS.Region)
		}
	}
}

func TestAnUnreadableRegionHidesNoNotice(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(2)
		h.metadata.Fault(func(r *http.Request) int {
			if strings.Contains(r.URL.Path, "placement") {
				return http.StatusInternalServerError
			}
			return 0
		})
		h.noRegion = true
		h.ready().interrupt("terminate")
		w.until(s)
		w.between("the first flush", h.flushed(firstFlush).at, 0, aMoment)
	})
}

func TestAnUnreadableEventHidesNoOther(t *testing.T) {
	next, err := parseRetirement(`[
		{"Code": "instance-stop", "State": "active", "NotBefore": "soon"},
		{"Code": "instance-retirement", "State": "active", "NotBefore": "21 Jan 2027 09:00:43 GMT"},
		{"Code": "instance-stop", "State": "active", "NotBefore": "3 Jan 2027 09:00:43 GMT"}]`)
	if want := time.Date(2027, 1, 3, 9, 0, 43, 0, time.UTC); err != nil || !next.Equal(want) {
		t.Errorf("got %v, %v; want %v", next, err, want)
	}
}

// A body is either taken or refused whole, and no notice is trusted for more than AWS promises.
func FuzzFeeds(f *testing.F) {
	for _, seed := range []string{
		"", "[]", "Terminated", recommendation, `{"action": "stop", "time": "2099-01-01T00:00:00Z"}`, `{"action": "stop", "time": 5}`,
		`[{"Code": "instance-stop", "State": "active", "NotBefore": "3 Jan 2027 09:00:43 GMT"}]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		now := time.Now()
		for _, feed := range append(spotFeed(), otherFeeds()...) {
			var got signals
			if err := feed.read(&got, body); err != nil && got != (signals{}) {
				t.Errorf("%s: refused, yet read as %+v", feed.path, got)
			}
			for _, e := range got.events(now, time.Hour, notice{}) {
				if e.Cause.spot() && e.Deadline.After(now.Add(spotWarning)) {
					t.Errorf("%s: deadline %v", feed.path, e.Deadline)
				}
			}
		}
	})
}
