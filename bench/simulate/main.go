// Command simulate times spillway simulate and spillway replay as a user runs them.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
)

const (
	waitTime, classic = "--config-file=examples/wait-time.yaml", "--config-file=examples/classic.yaml"
	readingsADay      = 24 * 3600 / 5
)

func main() { harness.Bench(run) }

func run(binary, dir string) error {
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(writeCSV(in("month.csv"), 30), writeCSV(in("300.csv"), 300)); err != nil {
		return err
	}
	fmt.Printf("%-46s %8s %8s %9s\n", "", "time", "CPU", "memory")
	for _, c := range []struct {
		name, stdin string
		days        float64 // of readings on standard input
		args        []string
	}{
		{name: "a day", args: []string{"simulate", waitTime}},
		{name: "a day, two configurations and the page", args: []string{"simulate", classic, waitTime, "--html", in("page.html")}},
		{name: "a day at 50,000 messages a second", args: []string{"simulate", waitTime, "--task-rate=1000"}},
		{name: "a day of ten-minute jobs", args: []string{"simulate", waitTime, "--job-time=10m"}},
		{name: "a day of three times too much work", args: []string{"simulate", waitTime, "--peak-rate=7000"}},
		{name: "a month", args: []string{"simulate", waitTime, "--duration=30d"}},
		{name: "a month from a CSV file, a row a minute", args: []string{"simulate", waitTime, "--task-rate=10", "--traffic", in("month.csv")}},
		{name: "the first day of a CSV file of 300 days", args: []string{"simulate", waitTime, "--task-rate=10", "--duration=1d", "--traffic", in("300.csv")}},
		{name: "3 days, recorded", args: []string{"simulate", waitTime, "--duration=3d", "--record", in("3.jsonl")}},
		{name: "a month, recorded", args: []string{"simulate", waitTime, "--duration=30d", "--record", in("30.jsonl")}},
		{name: "a month from that recording", args: []string{"simulate", waitTime, "--task-rate=10", "--traffic", in("30.jsonl")}},
		{"replay 3 days, wait time", in("3.jsonl"), 3, []string{"replay", waitTime}},
		{"replay a month, wait time", in("30.jsonl"), 30, []string{"replay", waitTime}},
		{"replay a month, classic", in("30.jsonl"), 30, []string{"replay", classic}},
	} {
		cmd := exec.Command(binary, c.args...)
		took, peakMiB, err := measure(cmd, c.stdin)
		if err != nil {
			return fmt.Errorf("%s: %w (run this from the repository's root)", c.name, err)
		}
		cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		fmt.Printf("%-46s %6.2f s %6.2f s %5.0f MiB", c.name, took.Seconds(), cpu.Seconds(), peakMiB)
		if c.days > 0 {
			fmt.Printf(" %8.0f readings/s", c.days*readingsADay/took.Seconds())
		}
		fmt.Println()
	}
	return nil
}

func measure(cmd *exec.Cmd, stdin string) (took time.Duration, peakMiB float64, err error) {
	if stdin != "" {
		file, err := os.Open(stdin)
		if err != nil {
			return 0, 0, err
		}
		defer file.Close()
		cmd.Stdin = file
	}
	cmd.Env = sandbox.Environ("http://127.0.0.1:1")
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, 0, err
	}
	return time.Since(start), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024, nil // Linux counts in KiB
}

// writeCSV makes a daily wave with noise, a row a minute.
func writeCSV(path string, days int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	fmt.Fprintln(out, "time,messages")
	for minute := range days * 24 * 60 {
		count := (15000 + 12000*math.Sin(2*math.Pi*float64(minute)/(24*60))) * (0.8 + 0.4*random.Float64())
		fmt.Fprintf(out, "%s,%.0f\n", time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC).Format(time.DateTime), count)
	}
	return errors.Join(out.Flush(), file.Close())
}
