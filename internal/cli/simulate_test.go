package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/recording"
	"github.com/spillway/spillway/internal/sim/report"
)

const (
	classicExample  = "--config-file=../../examples/classic.yaml"
	waitTimeExample = "--config-file=../../examples/wait-time.yaml"
)

func simulateText(t *testing.T, args ...string) (status int, output string) {
	t.Helper()
	var out bytes.Buffer
	var errs strings.Builder
	if status = Main(t.Context(), append([]string{"simulate"}, args...), nil, &out, &errs); status != 0 {
		return status, errs.String()
	}
	return 0, out.String()
}

func simulateJSON(t *testing.T, args ...string) (r report.Report) {
	t.Helper()
	_, output := simulateText(t, append(args, "--json")...)
	if err := json.Unmarshal([]byte(output), &r); err != nil {
		t.Fatal(output)
	}
	return r
}

func simulateInput(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// simulateConfig has a service a/0, a/1 and so on for each behaviour.
func simulateConfig(behaviors ...string) string {
	file := []byte("brokerConfig: {msgVpnName: v, activeMsgVpnSempConfig: {brokerSempUrl: 'http://127.0.0.1:1', username: u, password: p}}\necsServiceConfig:\n")
	for i, b := range behaviors {
		file = fmt.Appendf(file, "- {ecsCluster: a, ecsService: '%d', queueName: q, scalerBehaviorConfig: {%s}}\n", i, b)
	}
	return string(file)
}

func TestSimulateNeedsOnlyAConfigurationAndStatesWhatItAssumed(t *testing.T) {
	status, output := simulateText(t, waitTimeExample)
	for _, want := range []string{"prod/orders over 24 h", "assumed; set --traffic", "assumed; set --task-rate", "assumed; set --start-up", "Later than 30 s", "Cost"} {
		if status != 0 || !strings.Contains(output, want) {
			t.Fatalf("status %d, and no %q in\n%s", status, want, output)
		}
	}
}

// One task does 1 a second and gets 2, so the message that comes at t is finished at 2t.
func TestSimulateAgreesWithArithmetic(t *testing.T) {
	one := "--config-file=" + simulateInput(t, "c.yaml", simulateConfig("maxReplicaCount: 1, messageCountTarget: 1"))
	args := []string{one, "--traffic=" + simulateInput(t, "t.csv", "10:00,600\n10:05,600\n"), "--duration=1h", "--paced", "--job-spread=0", "--price=2", "--late-after=150"}
	for _, c := range []struct {
		flags            []string
		median, lateness float64
	}{
		{[]string{"--task-rate=1"}, 300, 0.75},
		{[]string{"--job-time=1s"}, 300, 0.75},
		{[]string{"--task-rate=4", "--downstream-limit=1"}, 300, 0.75},
		{[]string{"--task-rate=2", "--slow-down=5m:0.5"}, 1, 0.25},
	} {
		run := simulateJSON(t, append(c.flags, args...)...).Runs[0]
		if run.Messages != 1200 || math.Abs(run.Wait.P50-c.median) > 4 || math.Abs(*run.LateShare-c.lateness) > 0.01 || math.Abs(run.Cost-2) > 1e-6 {
			t.Errorf("%s: %+v, %.2f late", c.flags, run, *run.LateShare)
		}
	}
}

func TestSimulateGivesEveryConfigurationTheSameTraffic(t *testing.T) {
	both, alone := simulateJSON(t, classicExample, waitTimeExample, "--traffic=ramp"), simulateJSON(t, waitTimeExample, "--traffic=ramp")
	if a, b := both.Runs[0], both.Runs[1]; a.Messages != b.Messages || a.LateShare == nil || a.TaskHours == b.TaskHours || b.TaskHours != alone.Runs[0].TaskHours {
		t.Errorf("%+v\n%+v\nalone %+v", a, b, alone.Runs[0])
	}
}

func TestReplayRepeatsASimulationsDecisions(t *testing.T) {
	for _, source := range []string{"exact", "no-counter", "approximate"} {
		path := filepath.Join(t.TempDir(), "readings.jsonl")
		run := simulateJSON(t, waitTimeExample, "--traffic=burst", "--outage=1h:2m", "--source="+source, "--record="+path).Runs[0]
		data, _ := os.ReadFile(path)
		if bytes.Contains(data, []byte("messagesReceived")) != (source == "exact") || bytes.Contains(data, []byte("approximate")) != (source == "approximate") {
			t.Errorf("%s: the readings begin %.300s", source, data)
		}
		var out bytes.Buffer
		if status := Main(t.Context(), []string{"replay", waitTimeExample}, bytes.NewReader(data), &out, t.Output()); status != 0 || run.Changes == 0 {
			t.Fatalf("status %d after %d changes", status, run.Changes)
		}
		readings, decisions := recording.NewReader(bytes.NewReader(data)), json.NewDecoder(&out)
		_, _, _ = readings.Next()
		for _, next, err := readings.Next(); err == nil; _, next, err = readings.Next() {
			var d decisionLine
			if err := decisions.Decode(&d); err != nil || d.Desired != next.Desired {
				t.Fatalf("%s: replay says %+v (%v), and the simulation went to %d", source, d, err, next.Desired)
			}
		}
	}
}

func TestSimulateTakesTheServiceThatWasRecorded(t *testing.T) {
	two := "--config-file=" + simulateInput(t, "c.yaml", simulateConfig("maxReplicaCount: 9, messageCountTarget: 1", "maxReplicaCount: 3, messageCountTarget: 1, memoryUtilizationTarget: 50"))
	line := `{"time":"2027-01-04T00:%s:00Z","service":"a/1","messageCount":7,"messagesReceived":%d,"desired":2}` + "\n"
	r := simulateJSON(t, two, "--paced", "--traffic="+simulateInput(t, "r.jsonl", fmt.Sprintf(line+line, "00", 100, "10", 6100)))
	if notes := strings.Join(r.Notes, " "); r.Service != "a/1" || r.Runs[0].Messages != 6007 || r.Runs[0].PeakTasks > 3 || !strings.Contains(notes, "no memoryUtilization") {
		t.Errorf("%+v", r)
	}
}

func TestSimulateModelsWhatTheQueueCanTell(t *testing.T) {
	file := simulateInput(t, "sqs.yaml", `ecsServiceConfig:
- ecsCluster: a
  ecsService: b
  queues: [{sqs: {queueUrl: "http://127.0.0.1:1/123456789012/q"}}]
  scalerBehaviorConfig: {minReplicaCount: 1, maxReplicaCount: 20, messageReceiveRateTarget: 8}
`)
	if _, output := simulateText(t, "--config-file="+file, "--traffic=ramp"); !strings.Contains(output, "no arrival counter") || strings.Contains(output, "signal-unknown") {
		t.Error(output)
	}
}

func TestSimulatePageKeepsUsersTextAsText(t *testing.T) {
	const markup = `<img src=x onerror="a()">%s&`
	page := filepath.Join(t.TempDir(), "page.html")
	file := "--config-file=" + simulateInput(t, markup+"\x1b.yaml", simulateConfig("maxReplicaCount: 9, maxMessageWait: 1m"))
	status, output := simulateText(t, file, file, "--html="+page, "--traffic="+simulateInput(t, markup+".csv", "t,<img>\n10:00,600\n10:05,600\n"))
	html, _ := os.ReadFile(page)
	if status != 0 || strings.Contains(output, "\x1b") || !bytes.Contains(html, []byte("&lt;img src=x onerror=&#34;a()&#34;&gt;%s&amp;")) || bytes.Count(html, []byte("<polyline")) != 7 {
		t.Fatalf("%s\n%.3000s", output, html)
	}
	for _, banned := range []string{"<img", "<script", "http:", "https:", "NaN", "%!"} {
		if bytes.Contains(html, []byte(banned)) {
			t.Errorf("the page has %q", banned)
		}
	}
}

func TestSimulateRefusesMistakes(t *testing.T) {
	csv := simulateInput(t, "t.csv", "10:00,600\n10:05,600\n")
	for want, args := range map[string][]string{
		"the patterns are":       {"--traffic=dya"},
		"use a number from":      {"--task-rate=NaN"},
		"use a time such as":     {"--duration=367d"},
		"write it as TIME:SPEED": {"--slow-down=30m"},
		"use one of exact":       {"--source=sqs"},
		"from prod/orders":       {"--service=prod/mail"},
		"is for patterns":        {"--traffic=" + csv, "--peak-rate=1"},
		"would be overwritten":   {"--traffic=" + csv, "--html=" + csv},
		"lower --scale":          {"--peak-rate=1e9", "--scale=2"},
		"bad.csv: line 2":        {"--traffic=" + simulateInput(t, "bad.csv", "10:00,600\n10:05,lots\n")},
	} {
		if status, output := simulateText(t, append(args, classicExample)...); status != exitUsage || !strings.Contains(output, want) {
			t.Errorf("%s: status %d, %q; want %q", args, status, output, want)
		}
	}
}

func TestOnlyLongSimulationsShowProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for length, want := range map[time.Duration]string{time.Second: "", 3 * time.Second: "simulated 25%, about 6s left\n"} {
			var out strings.Builder
			stop := showProgress(&out, func() float64 { return 0.25 })
			time.Sleep(length)
			if stop(); out.String() != want {
				t.Errorf("after %s: %q", length, out.String())
			}
		}
	})
}

const replayedReading = `{"time":"2027-01-04T00:00:05Z","service":"a/0","messageCount":120,"messageReceiveRate":14,"messagesReceived":90210,"desired":3,"running":3}` + "\n"

func TestReplayAnswersBeforeItReadsOn(t *testing.T) {
	file := "--config-file=" + simulateInput(t, "c.yaml", simulateConfig("maxReplicaCount: 99, messageCountTarget: 10"))
	synctest.Test(t, func(t *testing.T) {
		in, readings := io.Pipe()
		decisions, out := io.Pipe()
		var errs strings.Builder
		status := make(chan int)
		go func() { status <- Main(t.Context(), []string{"replay", file}, in, out, &errs) }()
		fmt.Fprint(readings, replayedReading)
		if line, _ := bufio.NewReader(decisions).ReadString('\n'); !strings.HasPrefix(line, `{"time":"2027-01-04T00:00:05Z","service":"a/0","desired":12,"reason":"`) {
			t.Error(line)
		}
		fmt.Fprint(readings, strings.Replace(replayedReading, "a/0", "a/b", 1))
		if <-status != exitUsage || !strings.Contains(errs.String(), `line 2: service "a/b"`) {
			t.Error(errs.String())
		}
	})
}

func FuzzReplay(f *testing.F) {
	c, err := config.Parse("c.yaml", []byte(simulateConfig("minReplicaCount: 0, maxReplicaCount: 50, maxMessageWait: 30s, messageCountTarget: 10")))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(replayedReading + strings.NewReplacer(":05Z", ":10Z", "90210", "90300").Replace(replayedReading) + strings.NewReplacer(":05Z", ":15Z", "120", "1e300").Replace(replayedReading))
	f.Fuzz(func(t *testing.T, readings string) {
		var out bytes.Buffer
		_ = replay(c, strings.NewReader(readings), &out) // the answers before a bad line still count
		for line := range bytes.Lines(out.Bytes()) {
			var d decisionLine
			if err := json.Unmarshal(line, &d); err != nil || d.Desired < 0 || d.Reason == "" {
				t.Fatalf("%s: %v", line, err)
			}
		}
	})
}
