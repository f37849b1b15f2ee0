package fakeasg

import (
	"net/url"
	"slices"
	"strconv"
	"time"
)

type tagXML struct{ Key, Value string }

type processXML struct{ ProcessName, SuspensionReason string }

// update changes the sizes that it is given. A minimum above the desired capacity raises that too.
func (g *Group) update(form url.Values) error {
	size := func(name string, otherwise int) int {
		if n, err := strconv.Atoi(form.Get(name)); err == nil {
			return n
		}
		return otherwise
	}
	least, most := size("MinSize", g.spec.Min), size("MaxSize", g.spec.Max)
	desired := size("DesiredCapacity", min(most, max(least, g.spec.Desired)))
	if least < 0 || desired < least || desired > most {
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least, most)
	}
	g.spec.Min, g.spec.Max, g.spec.Desired = least, most, desired
	g.reconcile()
	return nil
}

func (g *Group) putTag(form url.Values) error {
	value := form.Get("Tags.member.1.Value")
	if form.Get("Tags.member.1.ResourceType") != "auto-scaling-group" || !form.Has("Tags.member.1.PropagateAtLaunch") || len(value) > 256 {
		return invalid("Incomplete tags information for these tags.")
	}
	g.tags[form.Get("Tags.member.1.Key")] = value
	return nil
}

func (g *Group) deleteTag(form url.Values) error {
	delete(g.tags, form.Get("Tags.member.1.Key"))
	return nil
}

// Tag sets a tag, or with no value removes it.
func (g *Group) Tag(key, value string) {
	g.change(func() {
		if g.tags[key] = value; value == "" {
			delete(g.tags, key)
		}
	})
}

type activityXML struct {
	Description, StatusCode string
	StatusMessage           string `xml:",omitempty"`
	StartTime               time.Time
}

// describeActivities lists the newest page of launches.
func (s *Service) describeActivities(form url.Values) (out struct {
	Activities []activityXML `xml:"Activities>member"`
}, err error) {
	g, err := s.group(form)
	if err != nil {
		return out, err
	}
	var earliest time.Time
	if form.Get("Filters.member.1.Name") == "StartTimeLowerBound" {
		if earliest, err = time.Parse(time.RFC3339, form.Get("Filters.member.1.Values.member.1")); err != nil {
			return out, invalid("StartTimeLowerBound is not an ISO 8601 time")
		}
	}
	for _, a := range slices.Backward(g.activities) {
		if a.start.Before(earliest) || len(out.Activities) == 100 {
			break
		}
		x := activityXML{"Launching a new EC2 instance", "Successful", a.failure, a.start.UTC().Truncate(time.Millisecond)}
		if a.failure != "" {
			x.Description, x.StatusCode = x.Description+".  Status Reason: "+a.failure, "Failed"
		}
		out.Activities = append(out.Activities, x)
	}
	return out, nil
}
