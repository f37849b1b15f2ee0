// Package recording reads and writes readings and decisions, one JSON object a line.
package recording

import (
	"encoding/json"

	"github.com/spillway/spillway/internal/policy"
)

// A line is format version 1. Fields may be added; none changes its meaning.
type line struct {
	Time               instant                    `json:"time"`
	Service            string                     `json:"service"`
	MessageCount       *float64                   `json:"messageCount,omitempty"`
	MessageReceiveRate *float64                   `json:"messageReceiveRate,omitempty"`
	MessagesReceived   *float64                   `json:"messagesReceived,omitempty"`
	SpoolUsage         *float64                   `json:"messageSpoolUsage,omitempty"`
	Unacknowledged     *float64                   `json:"unacknowledged,omitempty"`
	Metrics            map[policy.Signal]*float64 `json:"metrics,omitempty"`
	Desired            *count                     `json:"desired"`
	Running            *count                     `json:"running"`
	Origin             string                     `json:"origin,omitempty"`
	Partial            bool                       `json:"partial,omitempty"`
	Approximate        bool                       `json:"approximate,omitempty"`
	Limit              policy.Limit               `json:"consumerLimit,omitempty"`
	LimitTasks         count                      `json:"consumerLimitTasks,omitempty"`
	Deploying          bool                       `json:"deploying,omitempty"`
	LateCounts         bool                       `json:"lateCounts,omitempty"`
	Pause              *policy.Pause              `json:"pause,omitempty"`
	IntervalSeconds    float64                    `json:"intervalSeconds,omitempty"`
}

// Marshal returns a service's reading as one line.
func Marshal(service string, r policy.Reading) ([]byte, error) {
	l := line{
		Time: instant{r.Time.UTC()}, Service: service, Desired: new(count(r.Desired)), Running: new(count(r.Running)),
		MessageCount: r.MessageCount.Pointer(), MessageReceiveRate: r.MessageReceiveRate.Pointer(),
		MessagesReceived: r.MessagesReceived.Pointer(), SpoolUsage: r.SpoolUsage.Pointer(), Unacknowledged: r.Unacknowledged.Pointer(),
		Origin: r.Origin, Partial: r.Partial, Approximate: r.Approximate, Limit: r.Feeds.Kind, LimitTasks: count(r.Feeds.Tasks),
		Deploying: r.Deploying, LateCounts: r.LateCounts, Pause: r.Pause, IntervalSeconds: r.Interval.Seconds(),
		Metrics: map[policy.Signal]*float64{},
	}
	for _, m := range r.Metrics {
		if m.Value.Known {
			l.Metrics[m.Name] = m.Value.Pointer()
		}
	}
	data, err := json.Marshal(l)
	return append(data, '\n'), err
}
