package config

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/yamlfile"
)

// A WebTier is a set of Spot and On-Demand groups behind one load balancer.
type WebTier struct {
	Name string `yaml:"name" required:"true" doc:"Names the tier and its resources."`
	Account
	OnDemand OnDemandGroup `yaml:"onDemand" required:"true" doc:"The On-Demand group: the floor, and the cover for a Spot shortage."`
	Spot     []SpotGroup   `yaml:"spot" required:"true" doc:"The Spot groups."`
	Backfill Backfill      `yaml:"backfill" doc:"How a Spot shortage is covered and handed back."`
	Blueprint

	// Existing marks a tier whose groups were made elsewhere. It has no Blueprint.
	Existing bool `yaml:"-"`
}

// A Group is what On-Demand and Spot groups have in common.
type Group struct {
	// GroupName is filled in for a group that the stack creates.
	GroupName     string   `yaml:"groupName" doc:"An Auto Scaling group that already exists, in place of the other keys. Name all of a tier's groups this way, or none."`
	InstanceTypes []string `yaml:"instanceTypes" doc:"Instance types of about one size. For Spot, more types mean fewer shortages."`
	Max           int      `yaml:"max" doc:"The most instances in the group."`
}

// OnDemandGroup is a tier's On-Demand group.
type OnDemandGroup struct {
	Group
	Min     int             `yaml:"min" default:"2" doc:"The floor: instances that are always On-Demand."`
	Scaling OnDemandScaling `yaml:"scaling" doc:"The group's own policies, which add late and remove early."`
}

// SpotGroup is one of a tier's Spot groups.
type SpotGroup struct {
	Group
	Min      int     `yaml:"min" default:"1" doc:"The fewest instances in the group."`
	MaxPrice float64 `yaml:"maxPrice" doc:"The most to pay, in dollars an instance-hour. Without it, the On-Demand price. Setting it brings more interruptions."`
	Scaling  Scaling `yaml:"scaling" doc:"The group's own policies, which add early and remove late."`
}

// Scaling is a group's native policies. Its defaults are those of a Spot group.
type Scaling struct {
	OutCPU     float64       `yaml:"outCpu" default:"75" doc:"Add instances at this average CPU percentage."`
	OutAfter   time.Duration `yaml:"outAfter" default:"2m" doc:"How long CPU must stay that high, in whole minutes."`
	OutPercent int           `yaml:"outPercent" default:"30" doc:"How much of the group to add at a time; at least one instance."`
	InCPU      float64       `yaml:"inCpu" default:"25" doc:"Remove instances at this average CPU percentage."`
	InAfter    time.Duration `yaml:"inAfter" default:"5m" doc:"How long CPU must stay that low, in whole minutes."`
	InPercent  int           `yaml:"inPercent" default:"10" doc:"How much of the group to remove at a time; at least one instance."`
}

// OnDemandScaling is Scaling with the defaults of an On-Demand group.
type OnDemandScaling struct {
	OutCPU     float64       `yaml:"outCpu" default:"85" doc:"Add instances at this average CPU percentage."`
	OutAfter   time.Duration `yaml:"outAfter" default:"5m" doc:"How long CPU must stay that high, in whole minutes."`
	OutPercent int           `yaml:"outPercent" default:"30" doc:"How much of the group to add at a time; at least one instance."`
	InCPU      float64       `yaml:"inCpu" default:"50" doc:"Remove instances at this average CPU percentage."`
	InAfter    time.Duration `yaml:"inAfter" default:"5m" doc:"How long CPU must stay that low, in whole minutes."`
	InPercent  int           `yaml:"inPercent" default:"10" doc:"How much of the group to remove at a time; at least one instance."`
}

// Backfill holds the settings of a tier's backfill loop.
type Backfill struct {
	Interval     time.Duration `yaml:"interval" default:"5s" doc:"How often the groups are read."`
	Grace        time.Duration `yaml:"grace" default:"1m" doc:"How long a gap with no failed launch behind it is left before it is covered."`
	SteadyFor    time.Duration `yaml:"steadyFor" default:"1m" doc:"How long a Spot instance must be healthy before it takes over. This doubles, up to four times, while Spot keeps coming and going."`
	StepInterval time.Duration `yaml:"stepInterval" default:"20s" doc:"The time between steps of a hand-back. A step is a fifth of the Spot capacity, and at least 2."`
	TargetCPU    float64       `yaml:"targetCpu" default:"65" doc:"The average CPU percentage that the tier is sized for during a shortage."`
}

// DefaultBackfill holds the settings of a file that gives none. A fallbackService uses them.
func DefaultBackfill() Backfill {
	var b Backfill
	yamlfile.Decode("", []byte("{}"), &b)
	return b
}

// Rule is the backfill rule with these settings.
func (b Backfill) Rule() backfill.Rule {
	return backfill.Rule{Grace: b.Grace, SteadyFor: b.SteadyFor, StepInterval: b.StepInterval}
}

// GroupNames lists the tier's Auto Scaling groups, the On-Demand one first.
func (t *WebTier) GroupNames() []string {
	names := []string{t.OnDemand.GroupName}
	for _, spot := range t.Spot {
		names = append(names, spot.GroupName)
	}
	return names
}

const maxSpotGroups = 10

func checkWebTiers(tiers []WebTier, list yamlfile.At) {
	type group struct{ region, account, name string }
	names, groups := map[string]bool{}, map[group]bool{}
	for i := range tiers {
		t, at := &tiers[i], list.Index(i)
		t.check(at)
		if names[t.Name] {
			at.Key("name").Errorf("is used by another tier; rename one")
			continue
		}
		names[t.Name] = true
		for _, name := range t.GroupNames() {
			id := group{t.Region, t.Number(), name}
			if groups[id] && name != "" {
				at.Errorf("group %q is listed twice; a group belongs to one tier, once", name)
			}
			groups[id] = true
		}
	}
}

func (t *WebTier) check(at yamlfile.At) {
	t.Account.check(at)
	if len(t.Name) > 64 || !onlyOf(strings.ToLower(t.Name), lowerCase+digits+"-_") {
		at.Key("name").Errorf("%.70q cannot name a tier; use up to 64 letters, digits, - and _", t.Name)
	}
	if len(t.Spot) > maxSpotGroups {
		at.Key("spot").Errorf("has %d groups, more than the limit of %d; one group can hold many instance types", len(t.Spot), maxSpotGroups)
		return
	}
	t.Backfill.check(at.Key("backfill"))
	if t.Existing = at.Key("onDemand").Key("groupName").Set(); t.Existing {
		t.checkExisting(at)
		return
	}

	onDemand := at.Key("onDemand")
	t.OnDemand.GroupName = t.Name + "-on-demand"
	t.OnDemand.check(onDemand, t.OnDemand.Min)
	Scaling(t.OnDemand.Scaling).check(onDemand.Key("scaling"))
	spotMax := 0
	for i := range t.Spot {
		spot, at := &t.Spot[i], at.Key("spot").Index(i)
		if spot.GroupName != "" {
			at.Key("groupName").Errorf("cannot be mixed with groups that the stack creates; give onDemand a groupName too, or remove this one")
			continue
		}
		spot.GroupName = t.Name + "-spot-" + strconv.Itoa(i+1)
		spot.check(at, spot.Min)
		spot.Scaling.check(at.Key("scaling"))
		if at.Key("maxPrice").Set() && spot.MaxPrice <= 0.001 {
			at.Key("maxPrice").Errorf("must be above 0.001, or AWS launches nothing; remove it to pay up to the On-Demand price")
		}
		if other := slices.IndexFunc(spot.InstanceTypes, func(name string) bool { return arm(name) != t.ARM() }); other >= 0 && len(t.OnDemand.InstanceTypes) > 0 {
			at.Key("instanceTypes").Errorf("%s and %s cannot run one image; use only Graviton types or none", spot.InstanceTypes[other], t.OnDemand.InstanceTypes[0])
		}
		spotMax += spot.Max
	}
	if room := t.OnDemand.Max - t.OnDemand.Min; room >= 0 && room < spotMax {
		onDemand.Key("max").Notef("leaves room to cover %d of up to %d Spot instances; %d would cover them all", room, spotMax, t.OnDemand.Min+spotMax)
	}
	t.Blueprint.check(at)
	for key, text := range map[string]string{"certificateArn": t.LoadBalancer.CertificateARN, "targetGroupArn": t.LoadBalancer.TargetGroupARN} {
		if parsed, err := arn.Parse(text); err == nil && t.Region != "" && parsed.Region != "" && parsed.Region != t.Region {
			at.Key("loadBalancer").Key(key).Errorf("is in %s, but the tier's region is %s; make them agree", parsed.Region, t.Region)
		}
	}
}

// checkExisting refuses the keys that only a stack reads, which would seem to be in force and not be.
func (t *WebTier) checkExisting(at yamlfile.At) {
	refuse := func(at yamlfile.At, keys ...string) {
		for _, key := range keys {
			if at.Key(key).Set() {
				at.Key(key).Errorf("has no effect on groups that already exist, whose own settings are used; remove it")
			}
		}
	}
	named := func(at yamlfile.At, g *Group) {
		refuse(at, "instanceTypes", "min", "max", "maxPrice", "scaling")
		if g.GroupName = strings.TrimSpace(g.GroupName); g.GroupName == "" {
			at.Key("groupName").Errorf("is missing; name all of the tier's groups, or none")
		} else if len(g.GroupName) > 255 || strings.Contains(g.GroupName, ":") {
			at.Key("groupName").Errorf("is not a group's name; give the name, not the ARN")
		}
	}
	refuse(at, "vpcId", "subnets", "loadBalancer", "app", "agent", "imageId", "managedPolicyArns", "startupScript")
	named(at.Key("onDemand"), &t.OnDemand.Group)
	for i := range t.Spot {
		named(at.Key("spot").Index(i), &t.Spot[i].Group)
	}
}

func (g *Group) check(at yamlfile.At, least int) {
	types := at.Key("instanceTypes")
	if len(g.InstanceTypes) == 0 || len(g.InstanceTypes) > 40 {
		types.Errorf("needs from 1 to 40 types, such as [m7i.large, m6i.large]")
	}
	for i, name := range g.InstanceTypes {
		family, size, _ := strings.Cut(name, ".")
		switch {
		case family == "" || size == "" || !onlyOf(family+size, lowerCase+digits+"-"):
			types.Index(i).Errorf("%.40q is not an instance type; write it like m7i.large", name)
		case slices.Contains(g.InstanceTypes[:i], name):
			types.Index(i).Errorf("%s is listed twice; remove one", name)
		case arm(name) != arm(g.InstanceTypes[0]):
			types.Index(i).Errorf("%s and %s cannot run one image; use only Graviton types or none", name, g.InstanceTypes[0])
		}
	}
	switch {
	case !at.Key("max").Set():
		at.Key("max").Errorf("is missing; add the most instances that the group may have")
	case at.Key("max").Flawed():
	case least > g.Max:
		at.Key("min").Errorf("the floor of %d is above the maximum of %d; lower min or raise max", least, g.Max)
	case least == 0:
		at.Key("min").Errorf("must be at least 1: an empty group reports no CPU, so its policies would never add to it")
	}
}

// ARM reports whether the tier's instances have Graviton processors.
func (t *WebTier) ARM() bool { return slices.ContainsFunc(t.OnDemand.InstanceTypes, arm) }

// arm goes by AWS's naming: a g follows the generation, as in m7g and c6gn. Only a1 is older than that.
func arm(instanceType string) bool {
	generation := strings.TrimLeft(instanceType, lowerCase)
	return strings.HasPrefix(instanceType, "a1.") || strings.HasPrefix(strings.TrimLeft(generation, digits), "g")
}

func (s Scaling) check(at yamlfile.At) {
	percentage(at.Key("outCpu"), s.OutCPU)
	percentage(at.Key("inPercent"), float64(s.InPercent))
	if s.InCPU >= s.OutCPU && !at.Key("outCpu").Flawed() {
		at.Errorf("inCpu (%g) must be below outCpu (%g), or the group would grow and shrink in turn", s.InCPU, s.OutCPU)
	}
	if s.OutPercent == 0 {
		at.Key("outPercent").Errorf("must be at least 1")
	}
	alarmPeriod(at.Key("outAfter"), s.OutAfter)
	alarmPeriod(at.Key("inAfter"), s.InAfter)
}

func alarmPeriod(at yamlfile.At, d time.Duration) {
	if d == 0 || d%time.Minute != 0 || d > 24*time.Hour {
		at.Errorf("must be whole minutes from 1m to 24h, since CPU is reported once a minute")
	}
}

func percentage(at yamlfile.At, n float64) {
	if n < 1 || n > 100 {
		at.Errorf("must be a percentage from 1 to 100")
	}
}

func (b Backfill) check(at yamlfile.At) {
	atLeast(at.Key("interval"), b.Interval, shortestInterval)
	if b.TargetCPU < 10 || b.TargetCPU > 90 {
		at.Key("targetCpu").Errorf("must be a percentage from 10 to 90, so that a tier that is too small can show it")
	}
}
