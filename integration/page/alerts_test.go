package page_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/status/statustest"
)

const alerts = "../../examples/alerts.yaml"

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(programs.Find(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func fetch(handler http.Handler, target string) string {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
	return reply.Body.String()
}

// metricsAfter scrapes a controller a minute after something has happened to it.
func metricsAfter(t *testing.T, setup statustest.Setup, happen func(*statustest.Rig)) (metrics string) {
	synctest.Test(t, func(t *testing.T) {
		rig := statustest.Start(t, setup)
		happen(rig)
		time.Sleep(time.Minute)
		synctest.Wait()
		metrics = fetch(rig.Handler, "/metrics")
	})
	return metrics
}

func TestPromtoolAcceptsTheMetricsAndRules(t *testing.T) {
	name := statustest.Hostile
	promtool(t, metricsAfter(t, statustest.Setup{Services: []string{name}, Tiers: []string{name}, Source: name}, func(rig *statustest.Rig) {
		rig.Break(errors.New(name))
	}), "check", "metrics")
	promtool(t, anHour(t).metrics, "check", "metrics")
	promtool(t, "", "check", "rules", alerts)
}

// The rules are run on what real controllers expose, held for long enough.
func TestAlertsFire(t *testing.T) {
	standby := shop()
	standby.Leader.Name = "another"
	calm := func(*statustest.Rig) {}
	leader, follower := metricsAfter(t, shop(), calm), metricsAfter(t, standby, calm)
	after := func(happen func(*statustest.Rig)) []string { return []string{metricsAfter(t, shop(), happen)} }
	edited := func(from, to string) []string { return []string{strings.Replace(leader, from, to, 1)} }

	rules, _ := filepath.Abs(alerts)
	var file strings.Builder
	fmt.Fprintf(&file, "rule_files: [%q]\nevaluation_interval: 1m\ntests:\n", rules)
	for want, replicas := range map[string][]string{
		"":                   {leader, follower},
		"Absent":             {},
		"NoLeader":           {follower, follower},
		"SeveralLeaders":     {leader, leader},
		"Stuck":              edited("\nspillway_alive 1", "\nspillway_alive 0"),
		"Restarting":         edited("\nprocess_start_time_seconds 9.466848e+08", "\nprocess_start_time_seconds 0+60"),
		"TasksNotStarting":   edited(`desired_tasks{service="prod/mail"} 1`, `desired_tasks{service="prod/mail"} 4`),
		"WaitTooLong":        {leader + strings.Join(regexp.MustCompile(`spillway_service_\w+_wait_seconds\{.*\n`).FindAllString(anHour(t).metrics, -1), "")},
		"Problem SourceDown": after(func(r *statustest.Rig) { r.Break(errors.New("refused")) }),
		"LongPause":          after(func(r *statustest.Rig) { _ = r.Controller.Hold(t.Context(), "prod/mail", &controller.Pause{}) }),
		"CannotScale": after(func(r *statustest.Rig) {
			r.SetTier(controller.TierStatus{Problems: []controller.Problem{{Kind: "backfill-blocked"}}})
		}),
	} {
		file.WriteString("- interval: 1m\n  input_series:\n" + series(replicas))
		file.WriteString("  promql_expr_test:\n  - expr: group by (alertname) (ALERTS{alertstate=\"firing\"})\n")
		file.WriteString("    eval_time: " + cmp.Or(map[string]string{"": "13h", "LongPause": "13h"}[want], "20m") + "\n    exp_samples:\n")
		for name := range strings.FieldsSeq(want) {
			fmt.Fprintf(&file, "    - {labels: '{alertname=\"Spillway%s\"}', value: 1}\n", name)
		}
	}
	path := filepath.Join(t.TempDir(), "test.yaml")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "test", "rules", path)
}

// series repeats each sample, with the labels that Prometheus adds, in promtool's notation.
func series(replicas []string) (list string) {
	for i, metrics := range replicas {
		for line := range strings.Lines(metrics) {
			if sample, value, _ := strings.Cut(strings.TrimSpace(line), " "); sample != "#" {
				name, labels, _ := strings.Cut(strings.TrimSuffix(sample, "}"), "{")
				list += fmt.Sprintf("  - {series: '%s{job=\"spillway\",instance=\"%d\",%s}', values: %sx780}\n", name, i, labels, value)
			}
		}
	}
	return list
}
