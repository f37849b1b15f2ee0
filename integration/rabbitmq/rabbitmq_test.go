package rabbitmq_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

func TestBurstRampSlowdownAndRestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.add("orders", "classic", byWait)
	w.add("mail", "quorum", byCount)
	w.play()

	w.until(72 * time.Second)
	w.broker.process.Stop()
	down := time.Now()
	// Long enough that an outage read as an empty queue would outlast the window and the quiet period.
	time.Sleep(15 * time.Second)
	w.broker.start()
	up := time.Now()

	w.finish()
	for _, s := range w.services {
		programs.Await(t, s.name+" to reach zero", s.stopped)
		var counts []string
		last, atOutage := 0, 0
		for _, u := range s.Updates() {
			counts = append(counts, fmt.Sprintf("%.0fs: %d", u.Time.Sub(s.start).Seconds(), u.Desired))
			if u.Time.Before(down) {
				atOutage = u.Desired
			} else if u.Time.Before(up) && u.Desired < last {
				t.Errorf("%s went from %d to %d tasks during the outage", s.name, last, u.Desired)
			}
			last = u.Desired
		}
		if atOutage == 0 {
			t.Errorf("%s had no task to lose when the outage began", s.name)
		}
		t.Logf("%s finished %d messages, with the counts %s", s.name, len(s.waits()), strings.Join(counts, ", "))
		t.Logf("the broker was down from %.0fs to %.0fs", down.Sub(s.start).Seconds(), up.Sub(s.start).Seconds())
		if report := w.awaitCounts(s.file); !strings.Contains(report, " 0 messages") {
			t.Errorf("the queue is not empty:\n%s", report)
		}
		if status, log := s.scaler.Stop(), s.scaler.Output(); status != 0 || !strings.Contains(log, "source-unreadable") || strings.Contains(log, password) {
			t.Errorf("exit status %d; want 0, and a log with the outage and without the password", status)
		}
	}
}

func TestCheckLive(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const vhost = "eu/west 1%"
	w.broker.put("vhosts/eu%2Fwest%201%25", "{}")
	w.broker.put("vhosts/closed", "{}")
	w.broker.allow(vhost)
	text, want := w.broker.head(), map[string]string{}
	watch := func(vhost, name, row string) {
		service := fmt.Sprint("s", len(want))
		w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: service, Desired: 1})
		text += fmt.Sprintf("- {ecsCluster: prod, ecsService: %s, queues: [{rabbitmq: {vhost: %q, queueName: %q}}], scalerBehaviorConfig: {maxReplicaCount: 5, %s}}\n", service, vhost, name, byWait)
		want[vhost+": "+name] = row
	}
	for i, name := range []string{"a/b c", "(x|y)*[1]$^+?.\\E", "größe ✓", "100%&page=2#", "Case", "case", strings.Repeat(".", 255)} {
		w.broker.declare("/", name, "classic")
		publish(t.Context(), w.broker.amqp, name, time.Now(), make([]message, i+1))
		watch("/", name, fmt.Sprint(i+1, " messages"))
	}
	for i := range 150 { // more names than one request holds
		name := fmt.Sprint("tenant-", i)
		w.broker.declare(vhost, name, "classic")
		watch(vhost, name, "0 messages")
	}
	w.broker.declare("/", "log", "stream")
	watch("/", "log", "it is a stream")
	w.broker.put("queues/%2F/ordered", `{"durable": true, "arguments": {"x-queue-type": "quorum", "x-single-active-consumer": true}}`)
	watch("/", "ordered", "0 messages; it can feed 1")
	watch("/", "CASE", "the virtual host has no such queue")
	watch("closed", "q", "HTTP 401: User not authorised to access virtual host")
	watch("nowhere", "q", "HTTP 40")
	file := write(t, t.TempDir(), "spillway.yaml", text)

	var report, missing string
	defer func() {
		if t.Failed() {
			t.Logf("no row for %s in:\n%s", missing, report)
		}
	}()
	programs.Await(t, "every row", func() bool {
		report = w.awaitCounts(file)
		for queue, found := range want {
			queue = strings.TrimSuffix(queue, ": q") // the fault is the whole virtual host's
			if missing = queue; !regexp.MustCompile("vhost " + regexp.QuoteMeta(queue) + " +" + found).MatchString(report) {
				return false
			}
		}
		return true
	})
}
