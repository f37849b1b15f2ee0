package config

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/schedule"
	"github.com/spillway/spillway/internal/yamlfile"
)

// Behavior is how one service scales.
type Behavior struct {
	Min            int              `yaml:"minReplicaCount" default:"1" doc:"The fewest tasks. 0 allows scaling to zero."`
	Max            int              `yaml:"maxReplicaCount" required:"true" doc:"The most tasks."`
	MaxMessageWait time.Duration    `yaml:"maxMessageWait" doc:"Finish 99% of messages within this time of their arrival. It needs no other target."`
	MessageCount   float64          `yaml:"messageCountTarget" doc:"Backlog per task, unacknowledged messages included."`
	ReceiveRate    float64          `yaml:"messageReceiveRateTarget" doc:"Arrivals per second per task."`
	SpoolUsage     float64          `yaml:"messageSpoolUsageTarget" doc:"MiB of backlog per task."`
	CPU            float64          `yaml:"cpuUtilizationTarget" doc:"Average CPU, in percent of the reservation, from CloudWatch."`
	Memory         float64          `yaml:"memoryUtilizationTarget" doc:"Average memory, in percent of the reservation, from CloudWatch."`
	ScaleInFactor  float64          `yaml:"scaleInFactor" default:"0.9" doc:"Per-task targets are multiplied by this for scale-in, so that the count does not flap."`
	QuietPeriod    time.Duration    `yaml:"quietPeriod" default:"5m" doc:"How long the queues must be empty before the last task stops."`
	Out            Direction        `yaml:"scaleOutConfig" doc:"Limits on scale-out."`
	In             Direction        `yaml:"scaleInConfig" doc:"Limits on scale-in."`
	Schedules      []Schedule       `yaml:"schedules" doc:"Other bounds for set times. Where several apply, the first listed wins."`
	Unreadable     *UnreadableFloor `yaml:"whenUnreadable" doc:"A floor for when a source has been unreadable for a while. It never lowers a count."`
}

// A Direction limits scale-out or scale-in.
type Direction struct {
	MaxStep  int           `yaml:"maxScaleStep" doc:"The largest change at once. 0 is no limit."`
	Cooldown time.Duration `yaml:"cooldownPeriod" doc:"The least time between two changes in this direction."`
	Window   time.Duration `yaml:"stabilizationWindow" doc:"Decide on the largest reading of this long. 0 is the newest reading."`
}

// A Schedule changes the bounds between two cron expressions.
type Schedule struct {
	Name     string        `yaml:"name" doc:"Shown in reasons."`
	Start    schedule.Cron `yaml:"start" required:"true" doc:"When it begins, as a five-field cron expression."`
	End      schedule.Cron `yaml:"end" required:"true" doc:"When it ends, as a five-field cron expression."`
	TimeZone schedule.Zone `yaml:"timeZone" default:"UTC" doc:"An IANA time zone."`
	Min      *int          `yaml:"minReplicaCount" doc:"The fewest tasks meanwhile."`
	Max      *int          `yaml:"maxReplicaCount" doc:"The most tasks meanwhile."`
}

// An UnreadableFloor keeps a service working while its load cannot be seen.
type UnreadableFloor struct {
	After time.Duration `yaml:"after" default:"2m" doc:"How long the source must have been unreadable."`
	Min   int           `yaml:"minReplicaCount" required:"true" doc:"The fewest tasks from then on."`
}

func (b *Behavior) targets() []policy.Target {
	return slices.Clone(slices.DeleteFunc([]policy.Target{
		{Signal: policy.MessageCount, PerTask: b.MessageCount},
		{Signal: policy.MessageReceiveRate, PerTask: b.ReceiveRate},
		{Signal: policy.SpoolUsage, PerTask: b.SpoolUsage},
		{Signal: policy.CPU, PerTask: b.CPU},
		{Signal: policy.Memory, PerTask: b.Memory},
	}, func(t policy.Target) bool { return t.PerTask == 0 }))
}

func (b *Behavior) check(at yamlfile.At, hasMetrics bool) {
	if most := at.Key("maxReplicaCount"); b.Max == 0 {
		most.Errorf("is 0, so the service could never run; use 1 or more")
	} else if b.Max < b.Min {
		most.Errorf("is %d, below minReplicaCount %d; raise it or lower the minimum", b.Max, b.Min)
	}
	keys := []string{"maxMessageWait", "messageCountTarget", "messageReceiveRateTarget", "messageSpoolUsageTarget", "cpuUtilizationTarget", "memoryUtilizationTarget"}
	if !hasMetrics && b.MaxMessageWait == 0 && len(b.targets()) == 0 && !slices.ContainsFunc(keys, func(key string) bool { return at.Key(key).Flawed() }) {
		at.Errorf("has nothing to scale on; set maxMessageWait, or a target above 0 such as messageCountTarget")
	}
	if b.ScaleInFactor == 0 || b.ScaleInFactor > 1 {
		at.Key("scaleInFactor").Errorf("must be above 0 and at most 1")
	}
	if b.SpoolUsage > 0 {
		at.Key("messageSpoolUsageTarget").Notef("the Solace ECS Scaler ignored this target; it now counts, as %g MiB per task", b.SpoolUsage)
	}
	if b.Unreadable != nil && b.Unreadable.Min > b.Max && b.Max > 0 {
		at.Key("whenUnreadable").Key("minReplicaCount").Errorf("is above maxReplicaCount %d; lower it", b.Max)
	}
	for i, s := range b.Schedules {
		entry := at.Key("schedules").Index(i)
		if !entry.Key("minReplicaCount").Set() && !entry.Key("maxReplicaCount").Set() {
			entry.Errorf("changes nothing; add minReplicaCount or maxReplicaCount")
		} else if bounds := b.boundsDuring(s); bounds.Min > bounds.Max && b.Max >= b.Min {
			entry.Errorf("would make the minimum %d and the maximum %d; set both here", bounds.Min, bounds.Max)
		}
	}
}

func (b *Behavior) boundsDuring(s Schedule) policy.Bounds {
	return policy.Bounds{Min: *cmp.Or(s.Min, &b.Min), Max: *cmp.Or(s.Max, &b.Max), Schedule: s.Name}
}

// Policy returns the scaling policy of one of the configuration's services.
func (c *Config) Policy(s *Service) *policy.Policy {
	b := &s.Behavior
	p := &policy.Policy{
		Bounds:        policy.Bounds{Min: b.Min, Max: b.Max},
		MaxWait:       b.MaxMessageWait,
		Targets:       b.targets(),
		ScaleInFactor: b.ScaleInFactor,
		Out:           policy.Direction(b.Out),
		In:            policy.Direction(b.In),
		QuietPeriod:   b.QuietPeriod,
		Schedule:      b.schedule(),
		Queueless:     len(s.Queues) == 0,
	}
	for _, source := range s.Sources() {
		p.Interval = min(cmp.Or(p.Interval, source.interval(c)), source.interval(c))
	}
	for _, m := range s.Metrics {
		p.Targets = append(p.Targets, policy.Target{Signal: m.Name, PerTask: m.Target})
	}
	if b.Unreadable != nil {
		p.Blind = policy.BlindFloor{After: b.Unreadable.After, Tasks: b.Unreadable.Min}
	}
	return p
}

func (b *Behavior) schedule() func(time.Time) policy.Bounds {
	if len(b.Schedules) == 0 {
		return nil
	}
	usual := policy.Bounds{Min: b.Min, Max: b.Max}
	periods, bounds := make([]schedule.Period, len(b.Schedules)), make([]policy.Bounds, len(b.Schedules))
	for i, s := range b.Schedules {
		s.Name = cmp.Or(s.Name, strconv.Itoa(i+1))
		periods[i], bounds[i] = schedule.Period{Start: s.Start, End: s.End, Zone: s.TimeZone}, b.boundsDuring(s)
	}
	return func(t time.Time) policy.Bounds {
		for i := range periods {
			if periods[i].Contains(t) {
				return bounds[i]
			}
		}
		return usual
	}
}
