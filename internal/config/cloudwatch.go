package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/yamlfile"
)

// A CloudWatchMetric is one statistic of one metric. Once checked, its Account is the one to read it as.
type CloudWatchMetric struct {
	Namespace     string            `yaml:"namespace" required:"true" doc:"The namespace, such as AWS/ApplicationELB."`
	MetricName    string            `yaml:"metricName" required:"true" doc:"The metric's name."`
	Dimensions    map[string]string `yaml:"dimensions" doc:"Every dimension that the metric is published with, as name: value."`
	Statistic     string            `yaml:"statistic" required:"true" doc:"Sum, Average, Maximum, Minimum, SampleCount, or an extended statistic such as p90."`
	Period        time.Duration     `yaml:"period" default:"60s" doc:"The time that one point covers."`
	MaxAge        time.Duration     `yaml:"maxAge" default:"3m" doc:"A point whose period ended longer ago than this is not used."`
	MissingIsZero bool              `yaml:"missingIsZero" doc:"Read no recent point as 0, for a metric that is not published while nothing happens. A misspelt metric then reads as 0 too."`
	Account
}

var (
	statistics        = []string{"Sum", "Average", "Maximum", "Minimum", "SampleCount", "IQM"}
	extendedStatistic = regexp.MustCompile(`^(?i:(p|tm|wm|tc|ts)[\d.]+|(tm|wm|tc|ts|pr)\([\d.%]*:[\d.%]*\))$`)
)

// check refuses what CloudWatch would, since one bad metric there fails the request for all.
func (m *CloudWatchMetric) check(in scope, at yamlfile.At) {
	m.Account.check(at)
	m.inherit(in.service.Account)
	if i := slices.IndexFunc(statistics, func(s string) bool { return strings.EqualFold(s, m.Statistic) }); i >= 0 {
		m.Statistic = statistics[i]
	} else if !extendedStatistic.MatchString(m.Statistic) {
		at.Key("statistic").Errorf("%.40q is not a statistic; use one of %s, or one such as p90", m.Statistic, strings.Join(statistics, ", "))
	}
	fine := m.Period%time.Second == 0 && slices.Contains([]time.Duration{1, 5, 10, 20, 30}, m.Period/time.Second)
	if !fine && (m.Period%time.Minute != 0 || m.Period == 0 || m.Period > time.Hour) {
		at.Key("period").Errorf("must be 1, 5, 10, 20 or 30 seconds, or whole minutes up to an hour")
	}
	if atLeast(at.Key("maxAge"), m.MaxAge, time.Second); m.MaxAge > time.Hour {
		at.Key("maxAge").Errorf("is too long; use 1h or less")
	}
	checkLength(at.Key("namespace"), m.Namespace, 255)
	checkLength(at.Key("metricName"), m.MetricName, 255)
	if len(m.Dimensions) > 30 {
		at.Key("dimensions").Errorf("has %d entries, but a metric has at most 30", len(m.Dimensions))
	}
	for name, value := range m.Dimensions {
		checkLength(at.Key("dimensions").Key(name), name, 255)
		checkLength(at.Key("dimensions").Key(name), value, 1024)
	}
}

func checkLength(at yamlfile.At, text string, most int) {
	if strings.TrimSpace(text) == "" || len(text) > most {
		at.Errorf("must have 1 to %d characters", most)
	}
}

func (m *CloudWatchMetric) identity() string {
	return fmt.Sprintf("%q", []string{m.Region, m.Number(), m.Namespace, m.MetricName, fmt.Sprint(m.Dimensions)})
}

func (m *CloudWatchMetric) interval(c *Config) time.Duration { return c.AWS.MetricsInterval }
