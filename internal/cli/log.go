package cli

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

type logLevel struct{ slog.Level }

func (l *logLevel) Set(s string) error { return l.UnmarshalText([]byte(s)) }
func (l *logLevel) Type() string       { return "level" }

type logFormat string

func (f *logFormat) String() string { return string(*f) }
func (f *logFormat) Type() string   { return "format" }

func (f *logFormat) Set(s string) error {
	if s != "text" && s != "json" {
		return errors.New("use text or json")
	}
	*f = logFormat(s)
	return nil
}

func addLogFlags(root *cobra.Command) {
	root.PersistentFlags().Var(new(logLevel), "log-level", "debug, info, warn or error")
	root.PersistentFlags().Var(new(logFormat), "log-format", "text or json (default: text on a terminal, json elsewhere)")
}

// logger writes to the command's standard error, as the log flags ask.
func logger(cmd *cobra.Command) *slog.Logger {
	out := cmd.ErrOrStderr()
	options := &slog.HandlerOptions{Level: cmd.Flag("log-level").Value.(*logLevel).Level}
	format := cmd.Flag("log-format").Value.String()
	file, isFile := out.(*os.File)
	if format == "text" || format == "" && isFile && term.IsTerminal(int(file.Fd())) {
		return slog.New(slog.NewTextHandler(out, options))
	}
	return slog.New(slog.NewJSONHandler(out, options))
}
