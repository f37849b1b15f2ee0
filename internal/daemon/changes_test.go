package daemon_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakecloudwatch"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
)

// onUpdate runs f before each UpdateService.
func (w *world) onUpdate(f func(*sandbox.Call) error) {
	w.aws.Intercept(func(call *sandbox.Call) error {
		if call.Action != "ecs:UpdateService" {
			return nil
		}
		return f(call)
	})
}

func (w *world) slowUpdates(d time.Duration) {
	w.onUpdate(func(*sandbox.Call) error {
		time.Sleep(d)
		return nil
	})
}

func TestAChangeWhoseReplyIsLostIsOneStepAndStartsTheCooldown(t *testing.T) {
	for _, loss := range []string{"internal", "hung", "reload"} {
		t.Run(loss, func(t *testing.T) {
			play(t, func(w *world) {
				s := w.add("a", 20, tenEach+", scaleInConfig: {maxScaleStep: 5, cooldownPeriod: 5m}")
				w.onUpdate(func(call *sandbox.Call) error {
					s.SetDesired(s.Desired() - 5)
					if loss == "reload" {
						w.hangUp <- syscall.SIGHUP
						return awsFaults["hung"](call)
					}
					return awsFaults[loss](call)
				})
				w.start()
				w.wait(4 * time.Minute)
				if logged := strings.Count(w.log.String(), "msg=scaled service=prod/a from=20 to=15"); s.Desired() != 15 || logged != 1 {
					t.Errorf("the count is %d and the change was logged %d times, want 15 and once", s.Desired(), logged)
				}
			})
		})
	}
}

func TestACountSetByHandAfterARefusalIsNotOurs(t *testing.T) {
	play(t, func(w *world) {
		s := w.add("a", 1, tenEach)
		w.backlog("a", 50)
		w.onUpdate(awsFaults["throttled"])
		w.start()
		w.wait(poll / 2)
		s.SetDesired(5)
		w.wait(3 * poll)
		if n := w.status("a").ScaleOuts; n != 0 {
			t.Errorf("%d scale-outs were counted, want none", n)
		}
	})
}

func TestAPauseDuringAChangeActsWhenThatEnds(t *testing.T) {
	play(t, func(w *world) {
		w.head += "  pollingInterval: 5m\n"
		s := w.add("a", 1, tenEach)
		w.backlog("a", 80)
		w.slowUpdates(2 * time.Second)
		w.start()
		if err := w.Hold(w.Context(), "prod/a", &controller.Pause{Count: new(3)}); err != nil {
			t.Fatal(err)
		}
		w.wait(4 * time.Second)
		w.wantWrites(s, 8, 3)
	})
}

func TestASlowChangeLeavesTheRecordingInOrder(t *testing.T) {
	play(t, func(w *world) {
		w.head += "  pollingInterval: 1\n"
		s := w.add("a", 1, tenEach)
		w.backlog("a", 80)
		w.slowUpdates(3500 * time.Millisecond)
		w.options.Record = filepath.Join(t.TempDir(), "readings.jsonl")
		w.start()
		w.wait(5500 * time.Millisecond)
		w.stop()
		w.wantWrites(s, 8)
		text, err := os.ReadFile(w.options.Record)
		if lines := slices.Collect(strings.Lines(string(text))); err != nil || len(lines) != 7 || !slices.IsSorted(lines) {
			t.Errorf("want one line a second, got %v\n%s", err, text)
		}
	})
}

func TestAnARNIsNotTakenForItsNamesakeInAnotherAccount(t *testing.T) {
	play(t, func(w *world) {
		w.add("a", 1, tenEach)
		ours, theirs := w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: "ours", Desired: 9}), w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: "theirs", Desired: 9})
		w.entry(`"arn:aws:ecs:us-east-1:`+sandbox.Account+`:service/prod/ours"`, "queueName: a", tenEach)
		w.entry(`"arn:aws:ecs:us-east-1:999999999999:service/prod/theirs"`, "queueName: a", tenEach)
		w.start()
		w.wantWrites(ours, 1)
		w.wantWrites(theirs)
		w.wantProblem(w.status("theirs").Problems, controller.ProblemUnscalable, "names account 999999999999")
	})
}

func TestScalingResumesSoonAfterAPassingDenial(t *testing.T) {
	// The second is how STS refuses a role.
	for code, within := range map[string]time.Duration{"AccessDeniedException": time.Minute + poll, "AccessDenied": 2 * poll} {
		play(t, func(w *world) {
			fakecloudwatch.New(w.aws)
			s := w.add("a", 1, tenEach)
			w.start()
			w.aws.Intercept(func(*sandbox.Call) error { return &sandbox.Error{Code: code} })
			w.wait(2 * poll)
			w.aws.Intercept(nil)
			w.backlog("a", 80)
			w.wait(within)
			w.wantWrites(s, 8)
		})
	}
}
