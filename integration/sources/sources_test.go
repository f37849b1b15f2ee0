// Package sources_test runs the built binary against moto's SQS and a real Prometheus. ECS is the sandbox's.
package sources_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

type world struct {
	*testing.T
	binary string
	ecs    *fakeecs.ECS
	env    []string
	head   string // the file down to ecsServiceConfig
	added  int
}

func newWorld(t *testing.T, head string) *world {
	t.Helper()
	aws := sandbox.NewAWS()
	server, err := sandbox.Serve(aws)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return &world{T: t, binary: programs.Spillway(t), ecs: fakeecs.New(aws), env: sandbox.Environ(server.URL), head: head}
}

func (w *world) write(name, text string) string {
	w.Helper()
	path := filepath.Join(w.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		w.Fatal(err)
	}
	return path
}

// service creates a service with no tasks, and returns it with its entry in the file.
func (w *world) service(keys, targets string) (*fakeecs.Service, string) {
	w.added++
	name := fmt.Sprint("s", w.added)
	return w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name}), fmt.Sprintf(
		"- {ecsCluster: prod, ecsService: %s, %s, scalerBehaviorConfig: {minReplicaCount: 0, maxReplicaCount: 20, quietPeriod: 1s, %s}}\n", name, keys, targets)
}

func (w *world) command(entries string, args ...string) *exec.Cmd {
	cmd := exec.Command(w.binary, append(args, "--config-file="+w.write("spillway.yaml", w.head+"\necsServiceConfig:\n"+entries))...)
	cmd.Env = w.env
	return cmd
}

// wantRows runs check --live, which must fail, and looks for each pattern in its table.
func (w *world) wantRows(entries string, rows ...string) {
	w.Helper()
	cmd := w.command(entries, "check", "--live")
	out, _ := cmd.CombinedOutput()
	for _, row := range rows {
		if !regexp.MustCompile("(?m)^"+row).Match(out) || cmd.ProcessState.ExitCode() != 1 {
			w.Errorf("want exit status 1 and a row like %s, got %d:\n%s", row, cmd.ProcessState.ExitCode(), out)
		}
	}
}

func (w *world) await(s *fakeecs.Service, count int) {
	w.Helper()
	programs.Await(w.T, fmt.Sprint(count, " tasks"), func() bool { return s.Desired() == count })
}
