package daemon_test

import (
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

// publishLate gives Container Insights' view of a service: two minutes late, and silent at zero.
func publishLate(watch *fakecloudwatch.CloudWatch, name string, s *fakeecs.Service) {
	first := s.Desired()
	for _, metric := range []string{"DesiredTaskCount", "RunningTaskCount"} {
		watch.Set(metrics.OfService("ECS/ContainerInsights", metric, "", "prod", name), func(period time.Time) (float64, bool) {
			count := first
			for _, u := range s.Updates() {
				if u.Time.Before(period) {
					count = u.Desired
				}
			}
			return float64(count), count > 0 && time.Since(period) >= 2*time.Minute
		})
	}
}

func (w *world) denyDescribe(suffix string) {
	w.aws.Enforce(func(call *sandbox.Call, resource string) bool {
		return call.Action != "ecs:DescribeServices" || !strings.HasSuffix(resource, suffix)
	})
}

func TestTheOldScalersIdentityIsEnough(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 2, "minReplicaCount: 0, maxReplicaCount: 20, messageCountTarget: 10, scaleOutConfig: {maxScaleStep: 4}")
		publishLate(fakecloudwatch.New(w.aws), "a", s)
		w.denyDescribe("")
		w.backlog("a", 130)
		w.start()
		w.wantWrites(s, 6)
		w.wait(5 * time.Minute)
		w.wantWrites(s, 6, 10, 13) // no step starts from a count older than our write
		w.backlog("a", 0)
		w.wait(30 * time.Minute)
		w.wantWrites(s, 6, 10, 13, 1)
		if n := strings.Count(w.log.String(), "allow ecs:DescribeServices"); n != 1 {
			t.Errorf("the better permission was named %d times, want once", n)
		}
		w.aws.Enforce(nil)
		w.wait(11 * time.Minute)
		w.wantWrites(s, 6, 10, 13, 1, 0)
	})
}

func TestOneDeniedServiceLeavesItsNeighboursExact(t *testing.T) {
	play(t, func(w *world) {
		fakecloudwatch.New(w.aws)
		silent, allowed := w.add("silent", 1, tenEach), w.add("a", 1, tenEach)
		w.denyDescribe("/silent")
		w.backlog("a", 50)
		w.backlog("silent", 50)
		w.start()
		w.wait(2 * poll)
		w.wantWrites(allowed, 5)
		w.wantWrites(silent)
		w.wantProblem(w.status("silent").Problems, controller.ProblemCounts, "Container Insights")
	})
}
