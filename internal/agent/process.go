package agent

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// killChildrenToo makes a time limit end all that the shell started.
func killChildrenToo(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// ObeySignals makes SIGUSR1 call Drain and SIGUSR2 call Resume, until ctx ends.
func (a *Agent) ObeySignals(ctx context.Context) {
	received := make(chan os.Signal, 4)
	signal.Notify(received, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		defer signal.Stop(received)
		for {
			select {
			case <-ctx.Done():
				return
			case s := <-received:
				if s == syscall.SIGUSR1 {
					a.Drain()
				} else {
					a.Resume()
				}
			}
		}
	}()
}
