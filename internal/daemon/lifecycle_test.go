package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/recording"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

// save writes the configuration to a real file, which the scaler then watches.
func (w *world) save() {
	file := &w.options.File
	if file.Name == "" {
		path := filepath.Join(w.TempDir(), "spillway.yaml")
		*file = daemon.File{Name: path, Local: true, Read: func(context.Context) ([]byte, error) { return os.ReadFile(path) }}
	}
	if err := errors.Join(os.WriteFile(file.Name, w.file(), 0o600), os.Chtimes(file.Name, time.Now(), time.Now())); err != nil {
		w.Fatal(err)
	}
}

func TestAReloadKeepsWindowsAndPauses(t *testing.T) {
	play(t, func(w *world) {
		a, held := w.add("a", 5, tenEach+", scaleInConfig: {stabilizationWindow: 120}"), w.add("held", 1, tenEach)
		w.save()
		w.start()
		if err := w.Hold(w.Context(), "prod/held", &controller.Pause{Count: new(4)}); err != nil {
			t.Fatal(err)
		}
		w.wait(100 * time.Second)
		b := w.add("b", 1, tenEach)
		w.backlog("b", 30)
		w.save()
		w.wait(2 * time.Second)
		w.wantWrites(b, 3)
		w.wantWrites(a)
		w.hangUp <- syscall.SIGHUP
		w.wait(3 * poll)
		w.wantWrites(a, 1)
		w.wantWrites(held, 4)
		if n := strings.Count(w.log.String(), "configuration reloaded"); n != 2 {
			t.Errorf("%d reloads, want 2", n)
		}
	})
}

func TestAFileReplacedByOneOfTheSameSizeAndTimeIsReloaded(t *testing.T) {
	play(t, func(w *world) {
		a := w.add("a", 1, tenEach)
		w.save()
		saved, path := time.Now(), w.options.File.Name
		w.start()
		w.entries[0] = strings.Replace(w.entries[0], "minReplicaCount: 1", "minReplicaCount: 4", 1)
		if err := errors.Join(os.WriteFile(path+".new", w.file(), 0o600), os.Chtimes(path+".new", saved, saved), os.Rename(path+".new", path)); err != nil {
			t.Fatal(err)
		}
		w.wait(2 * time.Second)
		w.wantWrites(a, 4)
	})
}

func TestAWindowThatAReloadWidensMustBeWatchedFirst(t *testing.T) {
	const window = ", scaleInConfig: {stabilizationWindow: 120}"
	for name, before := range map[string]string{
		"longer":     tenEach + ", scaleInConfig: {stabilizationWindow: 20}",
		"new target": "maxReplicaCount: 7, messageReceiveRateTarget: 10" + window,
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				a := w.add("a", 7, before)
				a.Change(func(c *fakeecs.Conditions) { c.Deploying = true })
				w.backlog("a", 70)
				w.save()
				w.start()
				w.wait(5 * time.Minute)
				w.backlog("a", 0)
				w.wait(3 * poll)
				w.entries = nil
				w.entry("a", "queueName: a", tenEach+window)
				w.save()
				w.wait(2 * time.Second)
				a.Change(func(c *fakeecs.Conditions) { c.Deploying = false })
				w.wait(80 * time.Second)
				w.wantWrites(a)
				w.wait(time.Minute)
				w.wantWrites(a, 1)
			})
		})
	}
}

func TestAScheduledZeroParksNothingAndEndsNoParking(t *testing.T) {
	play(t, func(w *world) {
		const behavior = `minReplicaCount: 2, maxReplicaCount: 9, messageCountTarget: 10, schedules: [{start: "%d 0 * * *", end: "20 0 * * *", minReplicaCount: 0}]`
		asleep, parked := w.add("asleep", 0, fmt.Sprintf(behavior, 0)), w.add("parked", 0, fmt.Sprintf(behavior, 10))
		w.backlog("parked", 80)
		w.start()
		w.wait(19 * time.Minute)
		w.wantWrites(asleep)
		w.wait(2 * time.Minute)
		w.wantWrites(asleep, 2)
		w.wantWrites(parked)
	})
}

func TestABadFileLeavesTheOldOneInForce(t *testing.T) {
	play(t, func(w *world) {
		a := w.add("a", 1, tenEach)
		w.save()
		w.start()
		good := w.entries[0]
		w.entries[0] = strings.Replace(good, "200", "-2", 1)
		w.save()
		w.backlog("a", 70)
		w.wait(poll)
		w.wantWrites(a, 7)
		w.wantProblem(w.Snapshot().Problems, controller.ProblemReload, "maxReplicaCount: is negative")
		w.entries[0] = strings.Replace(good, "200", "2", 1)
		w.save()
		w.wait(poll)
		w.wantWrites(a, 7, 2)
		if problems := w.Snapshot().Problems; len(problems) > 0 {
			t.Errorf("problems outlast the bad file: %v", problems)
		}
	})
}

func TestCooldownsAndTimedPausesSurviveARestart(t *testing.T) {
	play(t, func(w *world) {
		w.head += "state: {file: " + filepath.Join(t.TempDir(), "state.json") + "}\n"
		a, held := w.add("a", 1, tenEach+", scaleOutConfig: {maxScaleStep: 1, cooldownPeriod: 5m}"), w.add("held", 1, tenEach)
		w.backlog("a", 30)
		w.start()
		if err := w.Hold(w.Context(), "prod/held", &controller.Pause{Until: time.Now().Add(5 * time.Minute)}); err != nil {
			t.Fatal(err)
		}
		w.stop()
		w.backlog("held", 30)
		w.start()
		w.wait(4 * time.Minute)
		w.wantWrites(a, 2)
		w.wantWrites(held)
		w.wait(2 * time.Minute)
		w.wantWrites(a, 2, 3)
		w.wantWrites(held, 3)
	})
}

func TestTheHealthFileLastsAsLongAsTheLoop(t *testing.T) {
	play(t, func(w *world) {
		w.add("a", 1, tenEach)
		w.first.Change(func(c *fakesemp.Conditions) { c.Hung = true }) // a restart would not mend that
		w.options.HealthDir = t.TempDir()
		files := func() int {
			found, _ := filepath.Glob(filepath.Join(w.options.HealthDir, "healthy*"))
			return len(found)
		}
		w.start()
		w.wait(10 * time.Minute)
		running := files()
		if w.stop(); running != 1 || files() != 0 {
			t.Errorf("%d health files while running and %d afterwards, want 1 and 0", running, files())
		}
	})
}

func TestARecordingReplaysToTheSameDecisionsAndReasons(t *testing.T) {
	for _, behavior := range []string{tenEach + ", scaleOutConfig: {cooldownPeriod: 25}, scaleInConfig: {stabilizationWindow: 40}", "maxReplicaCount: 50, maxMessageWait: 30s"} {
		play(t, func(w *world) {
			w.add("a", 1, behavior)
			var live []controller.Event
			w.options.Record = filepath.Join(t.TempDir(), "readings.jsonl")
			w.options.Observers = append(w.options.Observers, func(e controller.Event) { live = append(live, e) })
			w.start()
			for i := range 60 {
				w.backlog("a", i*i%97*(i/15%2))
				w.first.Change(func(c *fakesemp.Conditions) { c.SpoolDown = i/3 == 7 })
				w.wait(poll)
			}
			w.stop()

			c, err := config.Parse("", w.file())
			file, openErr := os.Open(w.options.Record)
			if err = errors.Join(err, openErr); err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			lines, p := recording.NewReader(file), c.Policy(&c.Services[0])
			var state policy.State
			for i, event := range live {
				_, reading, err := lines.Next()
				if err != nil {
					t.Fatalf("line %d: %v", i+1, err)
				}
				var replayed policy.Decision
				if state, replayed = p.Decide(state, reading); replayed.Desired != event.Decision.Desired || replayed.Reason != event.Decision.Reason {
					t.Fatalf("line %d replays as %+v, but was %+v", i+1, replayed, event.Decision)
				}
				if event.Changed && !strings.Contains(w.log.String(), replayed.Reason) {
					t.Errorf("the log lacks the reason %q", replayed.Reason)
				}
			}
			if _, _, err := lines.Next(); len(live) != 61 || !errors.Is(err, io.EOF) {
				t.Errorf("%d decisions, want 61 and then the end of the file (%v)", len(live), err)
			}
		})
	}
}
