// Package cli holds the commands and wires the back ends together.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// An exitError chooses the exit status. One without a cause prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

// usageError marks err as a mistake in the command line or in a file it names.
func usageError(err error) error { return exitError{exitUsage, err} }

// Main runs one command line and returns its exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	if len(args) == 0 {
		root.SetOut(stderr)
		_ = root.Help() // never fails
		return exitUsage
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever cobra refuses before a command starts is bad usage.
	status := exitUsage
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		status = exitFailure
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		status, err = exit.status, exit.cause
	} else if status == exitUsage {
		err = fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	}
	if err != nil {
		fmt.Fprintln(stderr, "spillway:", err)
	}
	return status
}
