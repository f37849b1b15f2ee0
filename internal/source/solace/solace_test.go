package solace_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/source/solace"
	"github.com/spillway/spillway/internal/webapi"
)

const vpn = "shop/eu, #1"

func open(t *testing.T, broker http.Handler) *solace.Source {
	t.Helper()
	client, err := webapi.New(webapi.Options{
		URL: "http://127.0.0.1:2", Timeout: time.Minute,
		Access: config.Access{Username: fakesemp.Username, Password: secret.New(fakesemp.Password)},
		Transport: sandbox.InMemory{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Host != "127.0.0.1:2" {
				t.Errorf("a request went to %s", r.URL.Host)
			}
			broker.ServeHTTP(w, r)
		})},
	})
	if err != nil {
		t.Fatal(err)
	}
	return solace.New(vpn, client)
}

func read(source *solace.Source, names ...string) (map[string]controller.Sample, error) {
	var mu sync.Mutex
	samples := map[string]controller.Sample{}
	err := source.Read(context.Background(), names, func(s controller.Sample) {
		mu.Lock()
		defer mu.Unlock()
		samples[s.Key] = s
	})
	return samples, err
}

// filled returns a broker whose queue number i holds i messages.
func filled(queues int) (*fakesemp.Broker, []string) {
	broker, names := fakesemp.New(vpn), make([]string, queues)
	for i := range names {
		names[i] = fmt.Sprintf("q/%05d", i)
		broker.Set(names[i], fakesemp.Queue{Messages: i})
	}
	return broker, names
}

// answering serves the VPN itself, and leaves its queues to reply.
func answering(reply func(*http.Request) string) *fakesemp.Broker {
	broker := fakesemp.New(vpn)
	broker.Change(func(c *fakesemp.Conditions) {
		c.Proxy = func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, "/queues") {
				_, _ = io.WriteString(w, reply(r))
				return true
			}
			return false
		}
	})
	return broker
}

func TestEachFieldHasItsMeaning(t *testing.T) {
	broker := fakesemp.New(vpn)
	const name = "#a/b,c %2F+é"
	broker.Set(name, fakesemp.Queue{Messages: 12, Unacked: 3, Spooled: 900, Rate: 7, SpoolBytes: 3 << 19, Partitions: 4})
	samples, err := read(open(t, broker), name)
	want := policy.Queue{
		MessageCount: policy.Known(12), Unacknowledged: policy.Known(3), MessagesReceived: policy.Known(900), MessageReceiveRate: policy.Known(7),
		SpoolUsage: policy.Known(1.5), Origin: "127.0.0.1:2", Feeds: policy.ConsumerLimit{Kind: policy.LimitPartitions, Tasks: 4},
	}
	if err != nil || samples[name].Queue != want {
		t.Errorf("got %+v, %v; want %+v", samples[name], err, want)
	}
}

func TestTheCheaperOfListingAndAskingIsUsed(t *testing.T) {
	for _, c := range []struct {
		name                  string
		queues, every, wanted int
		conditions            fakesemp.Conditions
	}{
		{"all of one page", 100, 1, 1, fakesemp.Conditions{}},
		{"all of many pages", 2500, 1, 25, fakesemp.Conditions{}},
		{"three among many", 10_000, 3400, 3, fakesemp.Conditions{}},
		{"a few on each page", 1000, 30, 10, fakesemp.Conditions{}},
		{"short pages", 100, 1, 15, fakesemp.Conditions{PageLimit: 7}},
		{"an old API", 300, 1, 3, fakesemp.Conditions{Old: true}},
		{"a known total", 1000, 60, 10, fakesemp.Conditions{Totals: true}},
	} {
		broker, names := filled(c.queues)
		c.conditions.State, c.conditions.Password = "up", fakesemp.Password
		broker.Change(func(now *fakesemp.Conditions) { *now = c.conditions })
		var watched []string
		for i := 0; i < c.queues; i += c.every {
			watched = append(watched, names[i])
		}
		source := open(t, broker)
		_, _ = read(source, watched...) // it learns the way
		before := broker.Load().Requests
		samples, err := read(source, watched...)
		if n := broker.Load().Requests - before - 1; err != nil || n != c.wanted {
			t.Errorf("%s: %d requests for queues, want %d (%v)", c.name, n, c.wanted, err)
		}
		for i, name := range watched {
			if got := samples[name].Queue.MessageCount; got != policy.Known(float64(i*c.every)) {
				t.Fatalf("%s: %s has %v", c.name, name, got)
			}
		}
	}
}

func TestEachPageIsGivenOutAsItArrives(t *testing.T) {
	broker, names := filled(300)
	err := open(t, broker).Read(t.Context(), names, func(s controller.Sample) {
		if n := broker.Load().Requests; s.Key == names[0] && n != 2 {
			t.Errorf("the first queue came after %d requests", n)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnEmptyPageIsNotTheEnd(t *testing.T) {
	samples, err := read(open(t, answering(func(r *http.Request) string {
		if r.URL.Query().Has("cursor") {
			return `{"data":[{"queueName":"a"},{"queueName":"a"},{"queueName":"b"}],"collections":[{"msgs":{"count":5}},{"msgs":{"count":0}},{}],"meta":{}}`
		}
		return `{"meta":{"paging":{"nextPageUri":"https://127.0.0.1:9/elsewhere?cursor=%3Cx%3E"}}}`
	})), "a", "b", "c", "d")
	if err != nil || samples["a"].Queue.MessageCount != policy.Known(5) || samples["b"].Queue.MessageCount.Known || samples["c"].Err == nil {
		t.Errorf("got %+v, %v", samples, err)
	}
}

func TestRepliesThatCannotBeTrusted(t *testing.T) {
	_, names := filled(5000)
	pages := 0
	for want, reply := range map[string]func(*http.Request) string{
		"cannot be matched": func(*http.Request) string { return `{"data":[{"queueName":"q/00000"}],"collections":[],"meta":{}}` },
		"repeats itself":    func(*http.Request) string { return `{"meta":{"paging":{"nextPageUri":"/?cursor=same"}}}` },
		"limit of 16 MiB":   func(*http.Request) string { return strings.Repeat(" ", webapi.MaxReply+1) },
		"login page":        func(*http.Request) string { return "<html>" },
		"limit of 2000 pages": func(*http.Request) string {
			pages++
			return fmt.Sprintf(`{"meta":{"paging":{"nextPageUri":"/?cursor=%d"}}}`, pages)
		},
	} {
		if samples, err := read(open(t, answering(reply)), names...); err == nil || !strings.Contains(err.Error(), want) || len(samples) > 0 {
			t.Errorf("got %d samples and %v, want %q", len(samples), err, want)
		}
	}
}

func TestAQueueThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, names := filled(1000)
		broker.Change(func(c *fakesemp.Conditions) {
			c.Proxy = func(_ http.ResponseWriter, r *http.Request) bool {
				if strings.HasSuffix(r.URL.Path, names[500]) {
					<-r.Context().Done()
				}
				return false
			}
		})
		start := time.Now()
		err := open(t, broker).Read(t.Context(), []string{names[500], names[900]}, func(s controller.Sample) {
			if late := time.Since(start) > 0; late != (s.Key == names[500]) || late != (s.Err != nil) {
				t.Errorf("%s came after %s with %v", s.Key, time.Since(start), s.Err)
			}
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func FuzzReplies(f *testing.F) {
	f.Add(`{"data":[{"queueName":"a","maxBindCount":1e99,"partitionCount":-1}],"collections":[{"msgs":{"count":"7"}}],"meta":{"count":3,"paging":{"nextPageUri":"?%"}}}`)
	f.Add(`{"data":{"spooledMsgCount":-4},"collections":{"msgs":{"count":1e999}},"meta":{"error":{"code":6}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		samples, _ := read(open(t, answering(func(*http.Request) string { return body })), "a", "b", "c")
		for _, s := range samples {
			if q := s.Queue; q.MessageCount.N < 0 || q.MessagesReceived.N < 0 || q.Feeds.Tasks < 0 || s.Err != nil && q.MessageCount.Known {
				t.Errorf("got %+v", s)
			}
		}
	})
}
