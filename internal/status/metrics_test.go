package status_test

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/status/statustest"
)

func (s site) scrape() string { return s.call(http.MethodGet, "/metrics", "").Body.String() }

func (s site) exposes(lines ...string) {
	s.Helper()
	text := s.scrape()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			s.Errorf("no %s in:\n%s", line, text)
		}
	}
}

func TestMetrics(t *testing.T) {
	with(t, shop(), func(s site) {
		s.SetBacklog("prod/orders", 900)
		s.DeleteQueue("prod/mail")
		s.Controller.Report(controller.ProblemReload, errors.New("line 3"))
		s.pass(2 * time.Second)
		s.exposes(
			`spillway_build_info{version="v1.2.3"} 1`,
			`spillway_leading 1`,
			`spillway_service_backlog_messages{service="prod/orders"} 900`,
			`spillway_service_desired_tasks{service="prod/orders"} 20`,
			`spillway_service_changes_total{service="prod/orders",direction="out"} 1`,
			`spillway_service_changes_total{service="prod/orders",direction="in"} 0`,
			`spillway_service_limit{service="prod/orders",limit="maximum"} 1`,
			`spillway_problem{kind="at-maximum",scope="service",service="prod/orders"} 1`,
			`spillway_problem{kind="reload-failed",scope="controller"} 1`,
			`spillway_problems{kind="parked"} 0`,
			`spillway_source_reads_total{source="broker"} 3`,
			`spillway_tier_spot_ready{tier="shop"} 8`,
		)
		if strings.Contains(s.scrape(), `backlog_messages{service="prod/mail"}`) {
			s.Error("an unknown backlog has a value")
		}
	})
}

func TestALargeScrapeIsCompressed(t *testing.T) {
	with(t, statustest.Setup{Services: statustest.Names(500)}, func(s site) {
		reply := s.call(http.MethodGet, "/metrics", "", "Accept-Encoding", "gzip")
		same(s, reply.Header().Get("Content-Encoding"), "gzip")
		zipped, err := gzip.NewReader(reply.Body)
		if err != nil {
			s.Fatal(err)
		}
		text, err := io.ReadAll(zipped)
		same(s, err, nil)
		same(s, strings.Count(string(text), "\n"), strings.Count(s.scrape(), "\n"))
	})
}

func TestLabelsAreEscaped(t *testing.T) {
	with(t, statustest.Setup{Services: []string{"a\"} 1\nb\\\xff"}}, func(s site) {
		s.exposes(`spillway_service_backlog_messages{service="a\"} 1\nb\\` + "\ufffd" + `"} 5`)
	})
}

// Kinds are declared beside the rules that find them, so only the source lists them all.
func TestEveryKindOfProblemIsKnown(t *testing.T) {
	files, _ := filepath.Glob("../*/*.go")
	declared := regexp.MustCompile(`\w +(?:Trouble|ProblemKind) += "([a-z-]+)"`)
	with(t, shop(), func(s site) {
		metrics, found := s.scrape(), 0
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				s.Fatal(err)
			}
			for _, kind := range declared.FindAllStringSubmatch(string(source), -1) {
				if found++; !strings.Contains(metrics, `spillway_problems{kind="`+kind[1]+`"}`) {
					s.Errorf("add %s, from %s, to advice.go", kind[1], file)
				}
			}
		}
		same(s, found, strings.Count(metrics, "spillway_problems{"))
	})
}

func TestEveryMetricAndProblemIsDocumented(t *testing.T) {
	with(t, shop(), func(s site) {
		for page, pattern := range map[string]string{"status.md": `# TYPE (\w+)`, "operations.md": `spillway_problems\{kind="(.+)"`} {
			text, err := os.ReadFile("../../docs/" + page)
			names := regexp.MustCompile(pattern).FindAllStringSubmatch(s.scrape(), -1)
			if err != nil || len(names) == 0 {
				s.Fatalf("%d names, %v", len(names), err)
			}
			for _, name := range names {
				if !strings.Contains(string(text), "`"+name[1]+"`") {
					s.Errorf("docs/%s lacks %s", page, name[1])
				}
			}
		}
	})
}
