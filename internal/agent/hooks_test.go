package agent

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakeimds"
	"github.com/spillway/spillway/internal/secret"
)

func TestWhatMetadataSaysStaysText(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "for the agent alone")
	inWorld(t, func(w *world) {
		dir := t.TempDir()
		awkward := `i-'"; touch ` + dir + `/ran; $(touch ` + dir + `/ran) <b>`
		h := w.host(awkward)
		h.FlushCommand = `printf '%s|' "$SPILLWAY_PHASE" "$SPILLWAY_CAUSE" "$SPILLWAY_DEADLINE" "$SPILLWAY_INSTANCE_ID" "$NOTIFY_SOCKET" >` + dir + "/out"
		h.ready().metadata.Set(fakeimds.InstanceAction, `{"action": "$(touch `+dir+`/ran)", "time": "; touch `+dir+`/ran"}`)
		w.until(spotWarning)

		out, _ := os.ReadFile(dir + "/out")
		deadline := h.flushed(finalFlush).Deadline
		w.equal("the command's variables", string(out), "final|spot-terminate|"+deadline+"|"+awkward+"||")
		w.equal("the deadline of a notice with no time", deadline, "2000-01-01T00:02:10Z")
		w.equal("the id in JSON", h.flushed(finalFlush).InstanceID, awkward)
		if _, err := os.Stat(dir + "/ran"); err == nil {
			t.Error("metadata was run as a command")
		}
	})
}

func TestAFailedFlushIsTriedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.fleet(3).ready()
		h.answer(func(*http.Request) int {
			if len(h.received("/flush")) < 3 {
				return http.StatusServiceUnavailable
			}
			return http.StatusNoContent
		})
		h.interrupt("terminate")
		w.until(10 * s)
		w.equal("attempts", len(h.received("/flush")), 3)
		w.equal("successes", h.logged("msg=flushed"), 1)
	})
}

func TestAWebhooksSecretIsNotLogged(t *testing.T) {
	for _, respond := range []func(*http.Request) int{hang, func(*http.Request) int { return http.StatusFound }} {
		inWorld(t, func(w *world) {
			h := w.fleet(3)
			h.WebhookURL = secret.New("http://user:hunter2@127.0.0.1:1/hunter2?key=hunter2")
			h.ready().answer(respond)
			h.interrupt("terminate")
			w.until(spotWarning)
			w.equal("reports", h.logged("cannot send the webhook"), 1)
			w.equal("secrets", h.logged("hunter2"), 0)
			w.between("leaving", h.left(), 0, aMoment)
		})
	}
}

func TestATimeLimitEndsAllThatACommandStarted(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		defer writer.Close()
		done <- New(Options{Output: writer}).shell(ctx, "(echo started; sleep 60; echo survived) & wait", message{})
	}()
	if _, err := reader.Read(make([]byte, 64)); err != nil {
		t.Fatal(err)
	}
	cancel()
	if err := <-done; err == nil || !strings.Contains(err.Error(), "time limit") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
	var rest bytes.Buffer
	if _, err := rest.ReadFrom(reader); err != nil || rest.Len() > 0 { // ends when no child holds the pipe
		t.Errorf("a child went on to print %q (%v)", &rest, err)
	}
}

func TestAPlanLeavesTimeForEveryStep(t *testing.T) {
	now := time.Now()
	for _, c := range []struct{ left, flush, leaveBy, closeAt time.Duration }{
		{120 * s, 20 * s, 50 * s, 80 * s},
		{120 * s, time.Hour, 25 * s, 55 * s},
		{20 * s, 20 * s, 0, 9 * s},
		{-time.Hour, 20 * s, 0, leastWait},
	} {
		settings := DefaultSettings()
		settings.FlushCommand, settings.StopCommand, settings.FlushTimeout = "flush", "stop", c.flush
		if p := planFor(event{spotTerminate, now, now.Add(c.left)}, settings); p != (plan{now.Add(c.leaveBy), now.Add(c.closeAt)}) {
			t.Errorf("%+v: leaves by %v, closes at %v", c, p.leaveBy.Sub(now), p.closeAt.Sub(now))
		}
	}
}
