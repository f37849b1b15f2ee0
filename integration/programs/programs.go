// Package programs starts the real programs that the integration tests run against.
// A missing one fails the test: .ci/run installs them all.
package programs

import (
	"net"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
)

// Find returns the path of a program.
func Find(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; .ci/run installs it", err)
	}
	return path
}

// Spillway builds the binary and returns its path.
func Spillway(t testing.TB) string {
	t.Helper()
	path, err := harness.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Start runs cmd until the test ends, and shows its output if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *harness.Process {
	t.Helper()
	process, err := harness.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Stop()
		if t.Failed() {
			output := process.Output()
			t.Logf("%s printed:\n%s", cmd.Path, output[max(0, len(output)-8000):])
		}
	})
	return process
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Await fails the test unless ok comes true within two minutes.
func Await(t testing.TB, what string, ok func() bool) {
	t.Helper()
	if !harness.Await(2*time.Minute, ok) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// AwaitPort waits until something listens on a loopback port.
func AwaitPort(t testing.TB, port string) {
	t.Helper()
	Await(t, "port "+port, func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
}

// Moto starts an empty moto server and returns its URL.
func Moto(t testing.TB) string {
	t.Helper()
	port := FreePort(t)
	url := "http://127.0.0.1:" + port
	cmd := exec.Command(Find(t, "moto_server"), "-H", "127.0.0.1", "-p", port)
	cmd.Env = sandbox.Environ(url)
	Start(t, cmd)
	AwaitPort(t, port)
	return url
}
