package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/worker"
)

// The statuses of sysexits.h and the shell.
const (
	exitTryLater      = 75
	exitNotExecutable = 126
	exitNotFound      = 127
	exitSignalled     = 128
)

func protectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "protect [flags] -- COMMAND [ARG...]",
		Short: "Run one job while its ECS task is protected from scale-in",
		Long: `Run one job while its ECS task is protected from scale-in.

Signals are passed on, and the exit status is the command's. The command does not run without
protection: the status is then 75 if it may be granted later, and 1 if ECS will never grant it.`,
		Example: "  spillway protect -- python take_one_job.py",
		Args:    cobra.MinimumNArgs(1),
	}
	var options worker.Options
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	wait := flags.Duration("wait", time.Minute, "how long to wait for protection")
	flags.DurationVar(&options.Expiry, "expiry", 48*time.Hour, "how long each grant lasts; keep it above twice the longest job")
	flags.DurationVar(&options.Turn, "turn", time.Hour, "after this long without a break, rest so that a deployment can replace the task")
	flags.DurationVar(&options.Rest, "rest", 30*time.Second, "how long a task that may have to leave takes no job")
	flags.StringVar(&options.Dir, "dir", os.TempDir(), "a writable `directory` through which jobs that run at once are counted")
	flags.BoolVar(&options.Optional, "optional", false, "outside ECS, run the command unprotected")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *wait <= 0 {
			return usageError(errors.New("--wait must be positive, since even a grant takes a moment"))
		}
		if _, err := exec.LookPath(args[0]); err != nil {
			return startError(err)
		}
		options.Log = logger(cmd)
		protector, err := worker.New(options)
		if _, ok := errors.AsType[*fs.PathError](err); ok {
			return usageError(fmt.Errorf("%w; name a writable directory with --dir", err))
		} else if err != nil {
			return usageError(err)
		}
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
		defer signal.Stop(signals)
		defer func() {
			// The job's status matters more than this.
			if err := protector.Close(context.Background()); err != nil {
				options.Log.Warn("the task stays protected until its next job ends or the grant expires", "error", err)
			}
		}()
		if err := cmd.Context().Err(); err != nil {
			return err // a signal that came before Notify
		}
		end, err := awaitProtection(protector, *wait, signals)
		if err != nil {
			return err
		}
		defer end()
		job := exec.Command(args[0], args[1:]...)
		job.Stdin, job.Stdout, job.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		return runJob(job, signals)
	}
	return cmd
}

// awaitProtection ends on any signal, since there is no command yet to pass it to.
func awaitProtection(protector *worker.Protector, wait time.Duration, signals <-chan os.Signal) (end func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	caught := make(chan os.Signal, 1)
	go func() {
		defer close(caught)
		select {
		case s := <-signals:
			caught <- s
			cancel()
		case <-ctx.Done():
		}
	}()
	end, err = protector.Begin(ctx)
	cancel()
	s, signalled := (<-caught).(syscall.Signal)
	switch {
	case signalled:
		if end != nil {
			end()
		}
		return nil, exitError{status: exitSignalled + int(s)}
	case errors.Is(err, context.DeadlineExceeded):
		return nil, exitError{exitTryLater, fmt.Errorf("no protection within %s, so the command was not run: %w", wait, err)}
	case err != nil:
		return nil, fmt.Errorf("the command was not run: %w", err)
	}
	return end, nil
}

func runJob(job *exec.Cmd, signals <-chan os.Signal) error {
	if err := job.Start(); err != nil {
		return startError(err)
	}
	done := make(chan error, 1)
	go func() { done <- job.Wait() }()
	for {
		select {
		case s := <-signals:
			_ = job.Process.Signal(s) // fails only if the job has just ended
		case err := <-done:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitError{status: exitSignalled + int(status.Signal())}
			}
			return exitError{status: exit.ExitCode()}
		}
	}
}

func startError(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{exitNotFound, err}
	}
	return exitError{exitNotExecutable, err}
}
