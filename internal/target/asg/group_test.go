package asg

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func TestSurveyCountsByWeightAndHistory(t *testing.T) {
	instance := func(id, state, weight string) types.Instance {
		return types.Instance{InstanceId: &id, LifecycleState: types.LifecycleState(state), WeightedCapacity: &weight}
	}
	described := &types.AutoScalingGroup{DesiredCapacity: new(int32(100)), TargetGroupARNs: []string{"arn:a", "arn:b"}, Instances: []types.Instance{
		instance("ready", "InService", "1"), instance("half", "InService", "2"), instance("held", "Pending:Wait", "4"),
		instance("failed", "InService", "8"), instance("draining", "InService", "16"), instance("standby", "Standby", "32"),
	}}
	h := health{
		"arn:a": {"ready": healthy, "half": healthy, "failed": unproven, "draining": draining},
		"arn:b": {"ready": healthy, "failed": healthy, "draining": healthy},
	}
	if g, _ := survey(described, h, watch{ready: map[string]bool{"failed": true}}, time.Now()); g.ready != 1 || g.starting != 6 {
		t.Errorf("%d ready and %d starting, want 1 and 6", g.ready, g.starting)
	}
}

func TestLastFailure(t *testing.T) {
	now := time.Now()
	activity := func(secondsAgo int, description string, status types.ScalingActivityStatusCode) types.Activity {
		return types.Activity{StartTime: new(now.Add(-time.Duration(secondsAgo) * time.Second)), Description: &description, StatusCode: status, StatusMessage: new("why")}
	}
	const launch = "Launching a new EC2 instance"
	for name, c := range map[string]struct {
		activities []types.Activity
		want       string
	}{
		"part of a batch":      {[]types.Activity{activity(1, launch, "PreInService"), activity(3, launch, "Failed")}, "why"},
		"since cured":          {[]types.Activity{activity(1, launch, "Successful"), activity(60, launch, "Failed")}, ""},
		"before a detach":      {[]types.Activity{activity(1, "Detaching EC2 instance", "Successful"), activity(60, launch, "Cancelled")}, "why"},
		"long ago":             {[]types.Activity{activity(3600, launch, "Failed")}, ""},
		"a failed termination": {[]types.Activity{activity(1, "Terminating EC2 instance", "Failed")}, ""},
	} {
		if got := lastFailure(c.activities, now.Add(-failureMaxAge)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSpread(t *testing.T) {
	groups := []group{{desired: 10, ready: 3, max: 20}, {desired: 5, ready: 5, max: 8}, {desired: 4, max: 4}}
	for change, want := range map[int][]int{2: {10, 7, 4}, 6: {13, 8, 4}, 99: {20, 8, 4}, -2: {8, 5, 4}, -99: {3, 5, 1}} {
		if got := spread(groups, change); !slices.Equal(got, want) {
			t.Errorf("a change of %d gives %v, want %v", change, got, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("v1 floor=2 min=12 was=2", 12, 14)
	f.Add("v1 floor=9 min=3 was=-1", 3, 3)
	f.Fuzz(func(t *testing.T, tag string, least, desired int) {
		r, ok := parseRecord(tag)
		if !ok || least < 0 || desired < least {
			return
		}
		if s := r.share(&group{min: least, desired: desired}); s.backfill < 0 || s.floor < 0 || s.own < s.floor {
			t.Errorf("%q divides %d into %+v", tag, desired, s)
		}
	})
}
