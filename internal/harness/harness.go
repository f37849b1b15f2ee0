// Package harness builds and runs real programs for benchmarks and integration tests.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Build compiles spillway into dir as a release does, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "spillway")
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", path, "github.com/spillway/spillway/cmd/spillway")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build spillway: %w\n%s", err, out)
	}
	return path, nil
}

// Bench builds spillway in a scratch folder for run, and exits if anything fails.
func Bench(run func(binary, dir string) error) {
	dir, err := os.MkdirTemp("", "spillway-bench")
	if err != nil {
		log.Fatal(err)
	}
	binary, err := Build(context.Background(), dir)
	if err == nil {
		err = run(binary, dir)
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// A Process is a running program whose output is kept.
type Process struct {
	cmd    *exec.Cmd
	done   chan struct{}
	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs cmd. Give it the environment of sandbox.Environ.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Stop reports the status
		close(p.done)
	}()
	return p, nil
}

func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// Output is what the program has printed so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends SIGTERM, kills the program if it lingers, and returns its exit status.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(20 * time.Second):
		p.Signal(os.Kill)
		<-p.done
	}
	return p.cmd.ProcessState.ExitCode()
}

// Usage is what a process has consumed so far.
type Usage struct {
	PeakMiB, ResidentMiB float64
	PrivateMiB           float64 // resident, apart from pages of files
	CPU                  time.Duration
}

// Usage reads the running program's figures from Linux's /proc.
func (p *Process) Usage() (Usage, error) {
	var u Usage
	dir := fmt.Sprint("/proc/", p.cmd.Process.Pid)
	status, err := os.ReadFile(dir + "/status")
	if err != nil {
		return u, err
	}
	for line := range strings.Lines(string(status)) {
		var kib float64
		if _, err := fmt.Sscanf(line, "VmHWM: %f", &kib); err == nil {
			u.PeakMiB = kib / 1024
		} else if _, err := fmt.Sscanf(line, "VmRSS: %f", &kib); err == nil {
			u.ResidentMiB = kib / 1024
		} else if _, err := fmt.Sscanf(line, "RssAnon: %f", &kib); err == nil {
			u.PrivateMiB = kib / 1024
		}
	}
	threads, err := filepath.Glob(dir + "/task/*/schedstat")
	for _, thread := range threads {
		var onCPU time.Duration
		if data, err := os.ReadFile(thread); err == nil {
			_, _ = fmt.Sscan(string(data), &onCPU) // a thread that has just ended counts as zero
		}
		u.CPU += onCPU
	}
	return u, err
}

// Await polls until ok, and reports whether that came before the limit.
func Await(limit time.Duration, ok func() bool) bool {
	for end := time.Now().Add(limit); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}
