package cli

import (
	"bytes"
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

// protectAgent makes this process a task of a simulated service.
func protectAgent(t *testing.T) *fakeecs.Agent {
	agents := make(chan *fakeecs.Agent)
	fakeecs.New(sandbox.NewAWS()).Add(fakeecs.Spec{Cluster: "c", Name: "s", Desired: 1, Run: func(task *fakeecs.Task, _ <-chan struct{}) {
		agents <- fakeecs.NewAgent(task)
	}})
	agent := <-agents
	server := httptest.NewServer(agent)
	t.Cleanup(server.Close)
	t.Setenv("ECS_AGENT_URI", server.URL+"/api/task")
	t.Setenv("TMPDIR", t.TempDir())
	return agent
}

func TestProtectGivesTheStatusThatAShellWould(t *testing.T) {
	denied := &sandbox.Error{Code: "AccessDeniedException"}
	for _, c := range []struct {
		name           string
		args           []string
		refusal        *sandbox.Error
		outside        bool
		status         int
		stdout, stderr string
	}{
		{name: "streams", args: []string{"--", "sh", "-c", "cat; echo oops >&2"}, stdout: "input", stderr: "oops"},
		{name: "the command's flags", args: []string{"echo", "--wait", "$HOME; x"}, stdout: "--wait $HOME; x\n"},
		{name: "status", args: []string{"sh", "-c", "exit 42"}, status: 42},
		{name: "killed", args: []string{"sh", "-c", "kill -KILL $$"}, status: 137},
		{name: "not found", args: []string{"no-such-command"}, status: 127, stderr: "not found"},
		{name: "not executable", args: []string{"./protect.go"}, status: 126, stderr: "permission denied"},
		{name: "no command", status: 2, stderr: "at least 1"},
		{name: "denied", args: []string{"cat"}, refusal: denied, status: 1, stderr: "allow ecs:UpdateTaskProtection"},
		{name: "throttled", args: []string{"--wait=200ms", "cat"}, refusal: sandbox.ErrThrottled, status: 75, stderr: "was not run"},
		{name: "outside ECS", args: []string{"cat"}, outside: true, status: 2, stderr: "not an ECS task"},
		{name: "optional outside ECS", args: []string{"--optional", "cat"}, outside: true, stdout: "input"},
		{name: "optional in ECS", args: []string{"--optional", "cat"}, refusal: denied, status: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := protectAgent(t)
			if agent.Refuse(c.refusal); c.outside {
				t.Setenv("ECS_AGENT_URI", "")
			}
			var stdout, stderr bytes.Buffer
			status := Main(t.Context(), append([]string{"protect"}, c.args...), strings.NewReader("input"), &stdout, &stderr)
			if status != c.status || stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) || agent.Protected() {
				t.Errorf("status %d, protected %v, stdout %q, stderr %q", status, agent.Protected(), &stdout, &stderr)
			}
		})
	}
}

func TestProtectHoldsTheTaskPastAnotherJobAndPassesOnSignals(t *testing.T) {
	agent := protectAgent(t)
	started, stdout := io.Pipe()
	status := make(chan int)
	go func() {
		job := "trap 'exit 7' USR1; echo; while :; do sleep 0.05; done"
		status <- Main(t.Context(), []string{"protect", "sh", "-c", job}, strings.NewReader(""), stdout, t.Output())
	}()
	if _, err := started.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if got := Main(t.Context(), []string{"protect", "true"}, strings.NewReader(""), io.Discard, t.Output()); got != 0 || !agent.Protected() {
		t.Errorf("after a second job: status %d, protected %v", got, agent.Protected())
	}
	if err := syscall.Kill(os.Getpid(), syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	if got := <-status; got != 7 || agent.Protected() {
		t.Errorf("status %d, protected %v", got, agent.Protected())
	}
}
