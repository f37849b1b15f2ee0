package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/recording"
	"github.com/spillway/spillway/internal/sim"
)

func simulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Play traffic against configurations in virtual time, and report waits and cost",
		Example: `  spillway simulate --config-file=spillway.yaml
  spillway simulate --config-file=now.yaml --config-file=new.yaml --traffic=arrivals.csv --task-rate=4 --html=report.html`,
		Args: cobra.NoArgs,
	}
	f := addSimulateFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := newSimulation(cmd, f)
		if err != nil {
			return usageError(err)
		}
		if err := s.play(cmd.Context(), cmd.ErrOrStderr()); errors.Is(err, context.Canceled) {
			return exitError{status: exitFailure}
		} else if err != nil {
			return err
		}
		write := s.report.Table
		if f.json {
			write = s.report.JSON
		}
		if err := write(cmd.OutOrStdout()); err != nil || f.html == "" {
			return err
		}
		var page bytes.Buffer
		return errors.Join(s.report.HTML(&page), os.WriteFile(f.html, page.Bytes(), 0o644))
	}
	return cmd
}

// checkOutputs keeps a slip in --html or --record from overwriting an input.
func (f *simulateFlags) checkOutputs() error {
	for _, output := range []string{f.html, f.record} {
		written, err := os.Stat(output)
		if err == nil && slices.ContainsFunc(append([]string{f.traffic}, f.configs...), func(input string) bool {
			read, err := os.Stat(input)
			return err == nil && os.SameFile(read, written)
		}) {
			return fmt.Errorf("%s is an input, and would be overwritten; write to another file", output)
		}
	}
	return nil
}

// play runs every configuration and adds the results to the report.
func (s *simulation) play(ctx context.Context, stderr io.Writer) (err error) {
	record := func(policy.Reading) error { return nil }
	if s.record != "" {
		file, openErr := os.Create(s.record)
		if openErr != nil {
			return openErr
		}
		out := bufio.NewWriter(file)
		defer func() { err = errors.Join(err, out.Flush(), file.Close()) }()
		record = func(r policy.Reading) error {
			line, err := recording.Marshal(s.report.Service, r)
			_, _ = out.Write(line) // Flush reports a failed write
			return err
		}
	}

	reached := make([]atomic.Int64, len(s.candidates))
	defer showProgress(stderr, func() (share float64) {
		for i := range reached {
			share += float64(reached[i].Load()) / float64(s.scenario.Duration) / float64(len(reached))
		}
		return share
	})()

	results := make([]sim.Result, len(s.candidates))
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range s.candidates {
		runs.Go(func() (err error) {
			var recordErr error
			scenario := s.scenarioFor(c)
			scenario.Watch = func(at time.Duration, r policy.Reading, _ policy.Decision) {
				reached[i].Store(int64(at))
				if i == 0 && recordErr == nil {
					recordErr = record(r)
				}
			}
			results[i], err = sim.Run(ctx, c.policy, scenario)
			return errors.Join(err, recordErr)
		})
	}
	if err := runs.Wait(); err != nil {
		return err
	}
	for i, c := range s.candidates {
		s.report.Add(c.file, &results[i])
	}
	return nil
}

// showProgress prints the share done every two seconds, until it is stopped.
func showProgress(stderr io.Writer, share func() float64) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for start, ticks := time.Now(), time.Tick(2*time.Second); ; {
			select {
			case <-quit:
				return
			case <-ticks:
				part := max(share(), 1e-4)
				left := time.Duration(float64(time.Since(start)) * (1 - part) / part)
				fmt.Fprintf(stderr, "simulated %.0f%%, about %s left\n", 100*part, left.Round(time.Second))
			}
		}
	}()
	return func() { close(quit); <-done }
}
