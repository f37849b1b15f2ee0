package sources_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/programs"
)

func TestPrometheus(t *testing.T) {
	t.Parallel()
	var jobs atomic.Int64 // below 0 while the exporter is down
	jobs.Store(30)
	stopped := time.Now().Add(-time.Minute).UnixMilli()
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		if jobs.Load() < 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, "jobs{queue=\"a+b&größe\"} %d\njobs{queue=\"other\"} 0\npushed 9 %d\n", jobs.Load(), stopped)
	}))
	defer exporter.Close()

	port := programs.FreePort(t)
	w := newWorld(t, "prometheusServers: {main: {url: 'http://127.0.0.1:"+port+"', pollingInterval: 500ms}}")
	programs.Start(t, exec.Command(programs.Find(t, "prometheus"), "--web.listen-address=127.0.0.1:"+port, "--storage.tsdb.path="+t.TempDir(), "--config.file="+w.write("prometheus.yml",
		"scrape_configs: [{job_name: shop, scrape_interval: 1s, static_configs: [{targets: ['"+exporter.Listener.Addr().String()+"']}]}]")))

	s, entry := w.service(`metrics: [{name: jobs, target: 4, prometheus: {query: 'jobs{queue="a+b&größe"}'}}]`, "")
	asQueue, queueEntry := w.service(`queues: [{prometheus: {query: 'sum(jobs)', receivedQuery: 'vector(30)'}}]`, "messageCountTarget: 10")
	scaler := programs.Start(t, w.command(entry+queueEntry, "run"))
	w.await(s, 8)
	w.await(asQueue, 3)

	var entries string
	var rows []string
	for keys, row := range map[string]string{
		"query: 'scalar(sum(jobs))'":  `ok .*scalar.* 30$`,
		"query: nothing":              `FAILED .*nothing +the result is empty`,
		"query: jobs":                 `FAILED .*jobs +the result has 2 series`,
		"query: 'sum(jobs) * 0 / 0'":  `FAILED .* the value is NaN`,
		"query: 'sum(jobs) / 0'":      `FAILED .* the value is \+Inf`,
		"query: 'jobs[1m]'":           `FAILED .* the result is a "matrix"`,
		"query: 'sum(jobs'":           `FAILED .* HTTP 400, bad_data: .*parse error`,
		"query: pushed, maxAge: 30s":  `FAILED .*pushed.* (the data is stale|the result is empty)`, // the second from 2.43 on
		"query: pushed, maxAge: 290s": `ok .*pushed.* 9$`,
	} {
		_, entry := w.service("metrics: [{name: m, target: 1, prometheus: {"+keys+"}}]", "")
		entries, rows = entries+entry, append(rows, row)
	}
	w.wantRows(entries, rows...)

	seen := len(scaler.Output())
	jobs.Store(-1)
	programs.Await(t, "the problem", func() bool { return strings.Contains(scaler.Output()[seen:], "the result is empty") })
	time.Sleep(5 * time.Second)
	if len(s.Updates()) != 1 {
		t.Errorf("the counts were %v while the exporter was down, want 8 to stay", s.Updates())
	}
	jobs.Store(0)
	w.await(s, 0)
}
