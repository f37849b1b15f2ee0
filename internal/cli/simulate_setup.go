package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sim"
	"github.com/spillway/spillway/internal/sim/report"
	"github.com/spillway/spillway/internal/traffic"
)

// A simulation is one scenario for all configurations, with every gap in the flags filled and stated.
type simulation struct {
	*simulateFlags
	given      func(flag string) bool
	candidates []candidate
	scenario   sim.Scenario
	report     report.Report
}

// A candidate is the chosen service in one configuration.
type candidate struct {
	file    string
	service *config.Service
	policy  *policy.Policy
}

// What is assumed where no flag and no configuration says otherwise.
const (
	usualTaskRate   = 10
	usualBusyShare  = 0.8 // of a task that is sized for its arrivals
	usualMessageKiB = 1
	usualPeakTasks  = 100 // at most, since a huge maximum means "no limit"
)

func newSimulation(cmd *cobra.Command, f *simulateFlags) (*simulation, error) {
	if err := f.checkOutputs(); err != nil {
		return nil, err
	}
	configs := make([]*config.Config, len(f.configs))
	for i, file := range f.configs {
		var err error
		if configs[i], err = loadConfig(cmd.Context(), file); err != nil {
			return nil, err
		} else if len(configs[i].Services) == 0 {
			return nil, fmt.Errorf("%s has no ECS service, and web tiers are not simulated", file)
		}
	}
	s := &simulation{simulateFlags: f, given: cmd.Flags().Changed}
	id := cmp.Or(f.service, configs[0].Services[0].ID)
	arrivals, err := s.readTraffic(id)
	if err != nil {
		return nil, err
	}
	if f.service == "" && slices.ContainsFunc(configs[0].Services, func(s config.Service) bool { return s.ID == arrivals.Service }) {
		id = arrivals.Service
	}
	s.report = report.Report{Version: report.Version, Service: id, Price: f.price, Notes: arrivals.Notes}
	if n := len(configs[0].Services); n > 1 && f.service == "" {
		s.note("%s has %d services; choose another with --service.", f.configs[0], n)
	}
	for i, c := range configs {
		if err := s.addCandidate(f.configs[i], c); err != nil {
			return nil, fmt.Errorf("%s: %w", f.configs[i], err)
		}
	}
	if err := s.setTraffic(arrivals); err != nil {
		return nil, err
	}
	s.setTasks()
	s.setSource()
	s.state("Price", "price", "$%g a task-hour", f.price)
	return s, nil
}

func (s *simulation) note(format string, args ...any) {
	s.report.Notes = append(s.report.Notes, fmt.Sprintf(format, args...))
}

func (s *simulation) state(name, flag, format string, args ...any) {
	s.report.Settings = append(s.report.Settings, report.Setting{Name: name, Value: fmt.Sprintf(format, args...), Flag: "--" + flag, Assumed: !s.given(flag)})
}

func (s *simulation) readTraffic(service string) (*traffic.Traffic, error) {
	if pattern := traffic.Pattern(s.traffic, 1); pattern != nil {
		return pattern, nil
	}
	file, err := os.Open(s.traffic)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--traffic: %q is no file, and the patterns are day, burst and ramp", s.traffic)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	s.csv.Service = service
	t, err := traffic.Read(file, s.csv)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.traffic, err)
	}
	return t, nil
}

func (s *simulation) addCandidate(file string, c *config.Config) error {
	var ids []string
	for _, service := range c.Services {
		ids = append(ids, service.ID)
	}
	i := slices.Index(ids, s.report.Service)
	if i < 0 && len(ids) == 1 && len(s.candidates) > 0 {
		i = 0 // a trial file need not use the real names
	} else if i < 0 {
		return fmt.Errorf("there is no service %q; choose with --service from %.400s", s.report.Service, strings.Join(ids, ", "))
	}
	p := c.Policy(&c.Services[i])
	p.Targets = slices.DeleteFunc(p.Targets, func(t policy.Target) bool {
		switch {
		case !sim.Reports(t.Signal):
			s.note("%s: the model has no %s, so that target is left out.", file, t.Signal)
		case t.Signal == policy.CPU:
			s.note("%s: a task is taken to use all its CPU during a job, and none between jobs.", file)
		case t.Signal == policy.SpoolUsage:
			s.note("%s: a message is taken to be %d KiB.", file, usualMessageKiB)
		}
		return !sim.Reports(t.Signal)
	})
	if p.MaxWait == 0 && len(p.Targets) == 0 {
		return fmt.Errorf("%s scales only on metrics that the model does not have; choose another with --service", ids[i])
	}
	s.lateAfter = cmp.Or(s.lateAfter, p.MaxWait)
	s.candidates = append(s.candidates, candidate{file, &c.Services[i], p})
	return nil
}

// setTraffic also settles the task rate. Whichever of the two is unknown is
// chosen so that the peak is work for half the maximum of tasks.
func (s *simulation) setTraffic(t *traffic.Traffic) error {
	peakTasks := min(float64(s.candidates[0].policy.Max)/2, usualPeakTasks)
	if s.jobTime > 0 {
		s.taskRate = 1 / s.jobTime.Seconds()
	}
	for _, c := range s.candidates {
		s.taskRate = cmp.Or(s.taskRate, c.service.Behavior.ReceiveRate/usualBusyShare)
	}
	duration, scale := cmp.Or(s.duration, t.Duration), s.scale
	if t.Step == 0 {
		s.taskRate = cmp.Or(s.taskRate, usualTaskRate)
		scale *= cmp.Or(s.peakRate, s.taskRate*peakTasks)
		s.state("Traffic", "traffic", "the %s pattern", s.traffic)
		s.state("Peak", "peak-rate", "%s messages a second", report.Number(scale))
	} else {
		if s.peakRate > 0 {
			return errors.New("--peak-rate is for patterns; multiply a file's arrivals with --scale")
		} else if duration > t.Duration {
			s.note("The file ends after %s, and nothing arrives from then on.", report.Span(t.Duration.Seconds()))
		}
		s.taskRate = cmp.Or(s.taskRate, t.Peak/peakTasks, usualTaskRate)
		s.state("Traffic", "traffic", "%s, up to %s messages a second", s.traffic, report.Number(t.Peak*scale))
	}
	if t.Peak*scale > traffic.MaxRate {
		return fmt.Errorf("the arrivals would pass %.0f messages a second; lower --scale", traffic.MaxRate)
	}
	if !s.given("backlog") {
		s.backlog = t.Backlog
	}
	if !s.given("tasks") {
		s.tasks = cmp.Or(min(t.Tasks, sim.MostTasks), -1)
	}
	s.scenario = sim.Scenario{
		Seed: s.seed, Start: t.Start, Duration: duration, Deadline: s.lateAfter, Points: report.Points,
		Arrivals: func(at time.Duration) float64 { return scale * t.Rate(at) },
		Paced:    s.paced, Backlog: s.backlog, Tasks: s.tasks,
	}
	s.report.Start, s.report.Seconds, s.report.LateAfter = t.Start, duration.Seconds(), s.lateAfter.Seconds()
	if s.backlog > 0 {
		s.state("First backlog", "backlog", "%s messages", report.Number(float64(s.backlog)))
	}
	return nil
}

func (s *simulation) setTasks() {
	w := &s.scenario
	w.TaskRate, w.JobSpread, w.Prefetch, w.LateRunning = sim.Steady(s.taskRate), s.jobSpread, s.prefetch, true
	w.StartUp, w.StartJitter, w.StopTimeout, w.MinimumBill = s.startUp, s.startJitter, s.stopTimeout, time.Minute
	if s.jobTime > 0 {
		s.state("Job", "job-time", "%s, one at a time", report.Span(s.jobTime.Seconds()))
	} else {
		s.state("Task rate", "task-rate", "%s messages a second", report.Number(s.taskRate))
	}
	slices.SortStableFunc(s.slowDowns, func(a, b slowDown) int { return cmp.Compare(a.at, b.at) })
	for _, slow := range s.slowDowns {
		w.TaskRate = w.TaskRate.Then(slow.at, sim.Steady(s.taskRate*slow.speed))
		s.state("Task rate", "slow-down", "%s from %s on", report.Number(s.taskRate*slow.speed), report.Span(slow.at.Seconds()))
	}
	if s.downstream > 0 {
		w.Downstream = sim.Steady(s.downstream)
		s.state("All tasks", "downstream-limit", "at most %s messages a second", report.Number(s.downstream))
	}
	s.state("Start-up", "start-up", "%s, give or take %.0f%%", report.Span(s.startUp.Seconds()), 100*s.startJitter)
}

func (s *simulation) setSource() {
	source := sim.Source{Outages: s.outages, MessageKiB: usualMessageKiB}
	switch cmp.Or(s.source, modelOf(s.candidates[0].service.Queues)) {
	case approximateSource:
		source.NoCounter, source.LateRate, source.Noise, source.Lag = true, true, 0.1, 15*time.Second
		s.state("Source", "source", "no arrival counter; counts %s old and off by %.0f%%", report.Span(source.Lag.Seconds()), 100*source.Noise)
	case sampledSource:
		source.Sampled = 5 * time.Second
		s.state("Source", "source", "an arrival counter up to %s old, and counts up to twice that", report.Span(source.Sampled.Seconds()))
	case counterlessSource:
		source.NoCounter = true
		s.state("Source", "source", "exact counts, no arrival counter")
	default:
		s.state("Source", "source", "exact counts and an arrival counter")
	}
	for _, outage := range s.outages {
		s.state("Outage", "outage", "%s from %s on", report.Span((outage.To - outage.From).Seconds()), report.Span(outage.From.Seconds()))
	}
	s.scenario.Source = source
}

// modelOf is that of the queue that tells least, since a sum is no better than its parts.
func modelOf(queues []config.Queue) sourceModel {
	model := exactSource
	for _, q := range queues {
		switch {
		case q.SQS != nil:
			return approximateSource
		case q.CloudWatch != nil, q.Prometheus != nil && q.Prometheus.ReceivedQuery == "":
			model = counterlessSource
		case model == exactSource && (q.RabbitMQ != nil || q.Prometheus != nil):
			model = sampledSource
		}
	}
	return model
}

// scenarioFor starts a service at the size its first arrivals need, so that the result is not that of a cold start.
func (s *simulation) scenarioFor(c candidate) sim.Scenario {
	scenario := s.scenario
	// Without a counter, a rate is fetched only for a target that needs one.
	scenario.Source.NoRate = scenario.Source.NoCounter && c.service.Behavior.ReceiveRate == 0
	if scenario.Tasks < 0 {
		needed := math.Ceil(scenario.Arrivals(0) / s.taskRate / usualBusyShare)
		scenario.Tasks = min(max(int(min(needed, sim.MostTasks)), c.policy.Min), c.policy.Max, sim.MostTasks)
	}
	return scenario
}
