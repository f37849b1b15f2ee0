package agent

import (
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/spillway/spillway/internal/await"
)

// identify waits, for as long as it takes, to learn which instance this is.
func (a *Agent) identify(ctx context.Context) bool {
	for attempt := 0; ; attempt++ {
		var err error
		if a.id, err = a.metadata.need(ctx, "instance-id"); err == nil && a.AWS.Region == "" {
			a.AWS.Region, err = a.region(ctx)
		}
		// The flush needs no region, so a notice does not wait long for one.
		if err == nil || a.id != "" && attempt >= 4 && a.noticed(ctx) {
			break
		}
		if attempt%240 == 0 && ctx.Err() == nil {
			a.Log.Warn("cannot read instance metadata; still trying", "endpoint", a.MetadataEndpoint, "error", err)
		}
		if !await.Time(ctx, spotPoll) {
			return false
		}
	}
	if a.AWS.Region == "" {
		a.Log.Warn("instance metadata names no region; set AWS_REGION, or a drain may be unable to call AWS")
	}
	a.api = newClients(a.AWS)
	return true
}

func (a *Agent) noticed(ctx context.Context) bool {
	body, _ := a.metadata.get(ctx, spotPath) // a fault is no notice
	n, _ := parseNotice(body)
	return n.Cause != ""
}

// region is the instance's region, or "" if nothing names it. The flush needs none.
func (a *Agent) region(ctx context.Context) (string, error) {
	if len(a.TargetGroupARNs) > 0 {
		group, _ := arn.Parse(a.TargetGroupARNs[0]) // Check has seen it
		return group.Region, nil
	}
	region, err := a.metadata.get(ctx, "placement/region")
	if region != "" || err != nil {
		return region, err
	}
	zone, err := a.metadata.get(ctx, "placement/availability-zone")
	return regexp.MustCompile(`^[a-z-]+\d+`).FindString(zone), err
}
