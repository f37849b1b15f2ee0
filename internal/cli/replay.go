package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/recording"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Answer readings on standard input with decisions, using no network",
		Args:  cobra.NoArgs,
	}
	location := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd.Context(), *location)
		if err != nil {
			return err
		}
		// A read of standard input cannot be interrupted, so a signal abandons it.
		done := make(chan error, 1)
		go func() { done <- replay(c, cmd.InOrStdin(), cmd.OutOrStdout()) }()
		select {
		case err := <-done:
			return err
		case <-cmd.Context().Done():
			return exitError{status: exitFailure}
		}
	}
	return cmd
}

type decisionLine struct {
	Time    time.Time `json:"time"`
	Service string    `json:"service"`
	Desired int       `json:"desired"`
	Reason  string    `json:"reason"`
}

func replay(c *config.Config, in io.Reader, stdout io.Writer) error {
	type service struct {
		policy *policy.Policy
		state  policy.State
	}
	services := map[string]*service{}
	for i := range c.Services {
		services[c.Services[i].ID] = &service{policy: c.Policy(&c.Services[i])}
	}
	out := bufio.NewWriterSize(stdout, 64<<10)
	defer out.Flush()
	readings, decisions := recording.NewReader(flushFirst{in, out}), json.NewEncoder(out)
	decisions.SetEscapeHTML(false)
	for {
		id, reading, err := readings.Next()
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return usageError(err)
		}
		s := services[id]
		if s == nil {
			return usageError(fmt.Errorf("line %d: service %q is not in the configuration", readings.Line(), id))
		}
		var decision policy.Decision
		s.state, decision = s.policy.Decide(s.state, reading)
		if err := decisions.Encode(decisionLine{reading.Time, id, decision.Desired, decision.Reason}); err != nil {
			return err
		}
	}
}

// flushFirst sends every answer before it waits for more input, so that a caller can close the loop.
type flushFirst struct {
	in  io.Reader
	out *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.in.Read(p)
}
