package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/sim"
	"github.com/spillway/spillway/internal/traffic"
)

type simulateFlags struct {
	configs      []string
	service      string
	json         bool
	html, record string
	price        float64
	lateAfter    time.Duration
	seed         uint64

	traffic         string
	csv             traffic.Options
	peakRate, scale float64
	duration        time.Duration
	paced           bool
	backlog, tasks  int

	taskRate, jobSpread, startJitter, downstream float64
	jobTime, startUp, stopTimeout                time.Duration
	prefetch                                     int
	slowDowns                                    []slowDown

	source  sourceModel
	outages []sim.Span
}

// A slowDown multiplies the task rate from a time on.
type slowDown struct {
	at    time.Duration
	speed float64
}

// A sourceModel is how much a queue tells of itself.
type sourceModel string

const (
	exactSource       sourceModel = "exact"
	sampledSource     sourceModel = "sampled"
	counterlessSource sourceModel = "no-counter"
	approximateSource sourceModel = "approximate"
)

// fargatePrice is an hour of 1 vCPU and 2 GB, On-Demand in us-east-1.
const fargatePrice = 0.0494

func addSimulateFlags(cmd *cobra.Command) *simulateFlags {
	f := &simulateFlags{
		price: fargatePrice, scale: 1, jobSpread: 0.5, startJitter: 0.2,
		startUp: time.Minute, stopTimeout: 30 * time.Second, prefetch: 1,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.configs, "config-file", nil, "a configuration `file`; repeat it to compare several with the first")
	_ = cmd.MarkFlagRequired("config-file") // fails only for a flag that does not exist
	flags.StringVar(&f.service, "service", "", "the service, as `cluster/name` (default: the first)")

	flags.StringVar(&f.traffic, "traffic", "day", "day, burst, ramp, or a `file`: a recording or a CSV of times and counts")
	flags.Var(numberFlag(&f.peakRate, 1e-6, traffic.MaxRate), "peak-rate", "a pattern's most messages a second (default: work for half the maximum of tasks)")
	flags.Var(numberFlag(&f.scale, 1e-6, 1e6), "scale", "multiply the arrivals")
	flags.Var(spanFlag(&f.duration, time.Second), "duration", "how long to play, such as 90m or 30d (default: all of the file, or the pattern once)")
	flags.BoolVar(&f.paced, "paced", false, "space arrivals evenly, not at random")
	flags.Var(countFlag(&f.backlog, 0, traffic.MaxRate), "backlog", "messages waiting at the start")
	flags.StringVar(&f.csv.Column, "column", "", "the CSV `column` of arrivals, by name or number")
	flags.Var(choiceFlag(&f.csv.Values, traffic.Counts, traffic.PerSecond, traffic.PerMinute, traffic.PerHour, traffic.Totals), "values", "what the CSV's numbers are")
	flags.Var(choiceFlag(&f.csv.Dates, traffic.DayFirst, traffic.MonthFirst), "dates", "how to read 03/04/2026")
	flags.Var(choiceFlag(&f.csv.Decimal, traffic.DecimalPoint, traffic.DecimalComma), "decimal", "how to read 1,234")

	flags.Var(numberFlag(&f.taskRate, 1e-6, 1e6), "task-rate", "messages a second that one busy task finishes")
	flags.Var(spanFlag(&f.jobTime, time.Microsecond), "job-time", "the mean length of a job, in place of --task-rate")
	cmd.MarkFlagsMutuallyExclusive("task-rate", "job-time")
	flags.Var(numberFlag(&f.jobSpread, 0, 5), "job-spread", "standard deviation of a job's length over its mean")
	flags.Var(pairFlag("TIME:SPEED", f.addSlowDown), "slow-down", "from a time on, tasks work at this share of the task rate, such as 30m:0.5; may be repeated")
	flags.Var(numberFlag(&f.downstream, 1e-6, traffic.MaxRate), "downstream-limit", "the most messages a second that all tasks together can finish")
	flags.Var(countFlag(&f.prefetch, 1, 1e6), "prefetch", "messages that a task may hold")
	flags.Var(countFlag(&f.tasks, 0, sim.MostTasks), "tasks", "tasks running at the start (default: enough for the first arrivals)")
	flags.Var(spanFlag(&f.startUp, 0), "start-up", "mean time from a task's launch to its first job")
	flags.Var(numberFlag(&f.startJitter, 0, 1), "start-up-spread", "the share by which start-up varies either way")
	flags.Var(spanFlag(&f.stopTimeout, 0), "stop-timeout", "how long a stopped task may go on with its job")

	flags.Var(choiceFlag(&f.source, exactSource, sampledSource, counterlessSource, approximateSource), "source", "what the queue reports (default: what the first configuration's queues do)")
	flags.Var(pairFlag("TIME:LENGTH", f.addOutage), "outage", "the queue cannot be read for a while, such as 1h:5m; may be repeated")

	flags.Var(spanFlag(&f.lateAfter, time.Millisecond), "late-after", "the wait above which a message is late (default: the first maxMessageWait)")
	flags.Var(numberFlag(&f.price, 0, 1e6), "price", "dollars a task-hour")
	flags.Uint64Var(&f.seed, "seed", 1, "the same seed gives the same run")
	flags.BoolVar(&f.json, "json", false, "print JSON in place of the table")
	flags.StringVar(&f.html, "html", "", "also write a page with charts to this `file`")
	flags.StringVar(&f.record, "record", "", "save the first configuration's readings to this `file`, for replay")
	return f
}

func (f *simulateFlags) addSlowDown(at time.Duration, rest string) error {
	s := slowDown{at: at}
	err := numberFlag(&s.speed, 0, 1000).Set(rest)
	f.slowDowns = append(f.slowDowns, s)
	return err
}

func (f *simulateFlags) addOutage(at time.Duration, rest string) error {
	var length time.Duration
	err := spanFlag(&length, time.Second).Set(rest)
	f.outages = append(f.outages, sim.Span{From: at, To: at + length})
	return err
}

// A checkedFlag refuses a value as it is parsed, so that the message names the flag.
type checkedFlag struct {
	kind, initial string
	set           func(string) error
}

func (c checkedFlag) Set(text string) error { return c.set(text) }
func (c checkedFlag) String() string        { return c.initial }
func (c checkedFlag) Type() string          { return c.kind }

func numberFlag(n *float64, least, most float64) checkedFlag {
	plain := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	return checkedFlag{"number", plain(*n), func(text string) (err error) {
		if *n, err = strconv.ParseFloat(text, 64); err == nil && *n >= least && *n <= most {
			return nil
		}
		return fmt.Errorf("use a number from %s to %s", plain(least), plain(most))
	}}
}

func countFlag(n *int, least, most int) checkedFlag {
	return checkedFlag{"count", strconv.Itoa(*n), func(text string) (err error) {
		if *n, err = strconv.Atoi(text); err != nil || *n < least || *n > most {
			return fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return nil
	}}
}

// spanFlag takes a duration as the configuration file does, and days as well.
func spanFlag(d *time.Duration, least time.Duration) checkedFlag {
	return checkedFlag{"duration", strings.TrimPrefix(d.String(), "0s"), func(text string) error {
		unit := int64(1)
		if days, ok := strings.CutSuffix(text, "d"); ok {
			text, unit = days+"h", 24
		} else if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		parsed, err := time.ParseDuration(text)
		if *d = parsed * time.Duration(unit); err != nil || parsed > traffic.MaxDuration || parsed < 0 || *d > traffic.MaxDuration || *d < least {
			return fmt.Errorf("use a time such as 45s, 2h or 30d, from %s to %dd", least, traffic.MaxDuration/(24*time.Hour))
		}
		return nil
	}}
}

func choiceFlag[T ~string](chosen *T, choices ...T) checkedFlag {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return checkedFlag{strings.Join(names, "|"), "", func(text string) error {
		if *chosen = T(text); !slices.Contains(names, text) {
			return errors.New("use one of " + strings.Join(names, ", "))
		}
		return nil
	}}
}

func pairFlag(form string, add func(at time.Duration, rest string) error) checkedFlag {
	return checkedFlag{form, "", func(text string) error {
		first, rest, ok := strings.Cut(text, ":")
		if !ok {
			return errors.New("write it as " + form)
		}
		var at time.Duration
		if err := spanFlag(&at, 0).Set(first); err != nil {
			return err
		}
		return add(at, rest)
	}}
}
