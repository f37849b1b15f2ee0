package daemon_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/cloud/metrics"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/sandbox/fakevault"
)

func TestEachTargetWorksAlone(t *testing.T) {
	for target, want := range map[string]int{"messageCountTarget: 10": 5, "messageReceiveRateTarget: 4": 8, "messageSpoolUsageTarget: 2": 3} {
		t.Run(target, func(t *testing.T) {
			play(t, func(w *world) {
				s := w.add("a", 1, "maxReplicaCount: 20, "+target)
				w.first.Set("a", fakesemp.Queue{Messages: 50, Rate: 30, SpoolBytes: 5 << 20})
				w.start()
				w.wantWrites(s, want)
				w.first.Set("a", fakesemp.Queue{})
				w.wait(2 * poll)
				w.wantWrites(s, want, 1)
			})
		})
	}
}

func TestWaitTimeAnswersABacklogOnTheReadingThatShowsIt(t *testing.T) {
	play(t, func(w *world) {
		const behavior = "maxReplicaCount: 50, maxMessageWait: 30s"
		cold, idle, settled := w.add("cold", 1, behavior), w.add("idle", 1, behavior), w.add("settled", 20, behavior)
		w.backlog("cold", 5000)
		w.backlog("settled", 5000)
		w.start()
		w.wantWrites(settled) // its queue may be the one that the last run meant to keep
		first := cold.Desired()
		w.wait(time.Minute)
		w.backlog("idle", 5000)
		if w.wait(poll); first == 1 || idle.Desired() == 1 {
			t.Errorf("%d tasks at the start, and %d after a burst", first, idle.Desired())
		}
	})
}

func TestStepsCooldownsAndWindows(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 1, tenEach+", scaleOutConfig: {maxScaleStep: 5, cooldownPeriod: 30}, scaleInConfig: {maxScaleStep: 8, stabilizationWindow: 60}")
		w.backlog("a", 130)
		w.start()
		w.wait(2 * poll)
		w.wantWrites(s, 6)
		w.wait(5 * poll)
		w.wantWrites(s, 6, 11, 13)
		w.backlog("a", 0)
		w.wait(5 * poll)
		w.wantWrites(s, 6, 11, 13)
		w.wait(4 * poll)
		w.wantWrites(s, 6, 11, 13, 5, 1)
	})
}

func TestLargeCountsScale(t *testing.T) {
	for _, desired := range []int{127, 130, 4000} {
		play(t, func(w *world) {
			s := w.add("a", desired, "maxReplicaCount: 9000, messageCountTarget: 1")
			w.first.Set("a", fakesemp.Queue{Messages: 2 * desired, MaxBinds: 10_000})
			w.start()
			w.wantWrites(s, min(2*desired, 5000))
		})
	}
}

func TestTasksThatCannotBePlacedBlockNothing(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 1, tenEach)
		s.Change(func(c *fakeecs.Conditions) { c.Capacity = new(2) })
		w.backlog("a", 50)
		w.start()
		w.backlog("a", 90)
		w.wait(poll)
		w.backlog("a", 0)
		w.wait(2 * poll)
		w.wantWrites(s, 5, 9, 1)
	})
}

func TestScaleToZeroAndBack(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 1, "minReplicaCount: 0, maxReplicaCount: 5, messageReceiveRateTarget: 100")
		w.first.Set("a", fakesemp.Queue{Messages: 1, Unacked: 1})
		w.start()
		w.wait(20 * time.Minute)
		w.first.Set("a", fakesemp.Queue{})
		w.wait(4 * time.Minute)
		w.first.Set("a", fakesemp.Queue{Spooled: 1}) // it came and went between two polls
		w.wait(4 * time.Minute)
		w.wantWrites(s)
		w.wait(90 * time.Second)
		w.wantWrites(s, 0)
		w.backlog("a", 1)
		w.wait(poll)
		w.wantWrites(s, 0, 1)
	})
}

func TestNoMoreTasksThanTheQueueCanFeed(t *testing.T) {
	for _, c := range []struct {
		queue  fakesemp.Queue
		writes []int
		reason string
	}{
		{fakesemp.Queue{Partitions: 6}, []int{6}, "partition count"},
		{fakesemp.Queue{Partitions: 6, MaxBinds: 4}, []int{4}, "bind limit"},
		{fakesemp.Queue{Exclusive: true}, nil, "exclusive"}, // its hot standby stays
		{fakesemp.Queue{EgressOff: true}, nil, "egress is off"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			play(t, func(w *world) {
				s := w.add("a", 2, "minReplicaCount: 2, maxReplicaCount: 50, messageCountTarget: 10")
				c.queue.Messages = 300
				w.first.Set("a", c.queue)
				w.start()
				w.wait(3 * poll)
				w.wantWrites(s, c.writes...)
				w.wantReason("a", c.reason)
			})
		})
	}
}

func TestCPUIsReadNoMoreOftenThanItChanges(t *testing.T) {
	play(t, func(w *world) {
		watch := fakecloudwatch.New(w.aws)
		watch.Set(metrics.OfService("AWS/ECS", "CPUUtilization", "Average", "prod", "a"), fakecloudwatch.Constant(90))
		s := w.add("a", 4, "maxReplicaCount: 6, cpuUtilizationTarget: 60")
		w.start()
		w.wait(10 * time.Minute)
		w.wantWrites(s, 6)
		if n := watch.Requested(); n != 11 {
			t.Errorf("%d metrics were billed in ten minutes, want 11", n)
		}
	})
}

func TestManyBrokersRegionsAndAccounts(t *testing.T) {
	play(t, func(w *world) {
		const role = "arn:aws:iam::210987654321:role/scaler"
		fakevault.New(w.aws)
		w.head += `brokers: {emea: {msgVpnName: prod, activeMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:3", ` + login + "}}}\n"
		near := w.add("a", 1, tenEach)
		far := w.ecs.Add(fakeecs.Spec{Region: "eu-west-1", Cluster: "prod", Name: "a", Desired: 1})
		w.entry("a", "region: eu-west-1, roleArn: "+role+", queues: [{solace: {queueName: a}}, {solace: {broker: emea, queueName: a}}]", tenEach)
		w.aws.Enforce(func(call *sandbox.Call, _ string) bool {
			return call.Action == "sts:AssumeRole" || (call.Region == "eu-west-1") == (call.AccessKey == fakevault.AccessKey(role))
		})
		w.backlog("a", 30)
		w.second.Set("a", fakesemp.Queue{Messages: 40})
		w.start()
		w.wantWrites(near, 3)
		w.wantWrites(far, 7)
	})
}

func TestSchedulesAndTheUnreadableFloor(t *testing.T) {
	play(t, func(w *world) { // virtual time begins at midnight UTC, which is 09:00 in Tokyo
		s := w.add("a", 1, tenEach+`, whenUnreadable: {after: 1m, minReplicaCount: 3},
  schedules: [{name: rush, start: "10 9 * * *", end: "20 9 * * *", timeZone: Asia/Tokyo, minReplicaCount: 8}]`)
		w.start()
		w.wait(11 * time.Minute)
		w.wantReason("a", "by schedule rush")
		w.wait(10 * time.Minute)
		w.wantWrites(s, 8, 1)
		w.first.Delete("a")
		w.wait(5 * poll)
		w.wantWrites(s, 8, 1)
		w.wait(3 * poll)
		w.wantWrites(s, 8, 1, 3)
	})
}

func TestADryRunChangesNothing(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 1, tenEach)
		w.backlog("a", 50)
		w.options.DryRun = true
		w.start()
		w.wait(5 * poll)
		w.wantWrites(s)
		if n := strings.Count(w.log.String(), `msg="would scale" service=prod/a from=1 to=5`); n != 1 {
			t.Errorf("the decision was logged %d times, want once", n)
		}
	})
}

func TestASteadyStateIsCheapAndQuiet(t *testing.T) {
	for head, want := range map[string]int{oneBroker: 12, twoBrokers: 18} {
		play(t, func(w *world) {
			w.head = head
			w.second.Change(func(c *fakesemp.Conditions) { c.State = "standby" })
			for i := range 100 {
				w.add(fmt.Sprint("s", i), 1, tenEach)
			}
			w.start()
			requests := func() int { return w.first.Load().Requests + w.second.Load().Requests }
			before, log := requests(), w.log.String()
			w.wait(time.Minute)
			if n := requests() - before; n != want || w.first.Load().Sessions != 1 {
				t.Errorf("%d requests a minute in %d sessions, want %d in one", n, w.first.Load().Sessions, want)
			}
			if w.log.String() != log {
				t.Error("the log grew")
			}
		})
	}
}

func TestAPollThatTheBudgetCannotKeepIsStretched(t *testing.T) {
	play(t, func(w *world) {
		w.head += "  pollingInterval: 1\n"
		w.first.Change(func(c *fakesemp.Conditions) { c.PageLimit = 3 })
		var last *fakeecs.Service
		for i := range 60 {
			last = w.add(fmt.Sprint("s", 10+i), 4, tenEach+", scaleInConfig: {stabilizationWindow: 20}")
		}
		w.start()
		w.wait(time.Minute)
		w.wantProblem(w.Snapshot().Feeds[0].Problems, controller.ProblemStretched, "stretched")
		w.wantWrites(last, 1) // slow readings still cover a window
		if n := w.first.Load().Busiest; n > 5 {
			t.Errorf("%d broker requests in one second", n)
		}
	})
}
