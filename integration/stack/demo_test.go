package stack_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox"
)

func TestTheDemoLosesNothingToAnOutage(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), programs.Spillway(t), "demo", "web")
	cmd.Env = sandbox.Environ("http://127.0.0.1:1")
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"→6: Spot is 6 short of 6", "→0: handing back", ", 0 failed, 0 session writes lost"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%v; want %q in:\n%s", err, want, out)
		}
	}
}
