package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/await"
)

type phase string

const (
	firstFlush phase = "first"
	finalFlush phase = "final"
)

// A message tells a command or a URL what is happening.
type message struct {
	Cause      cause  `json:"cause"`
	Deadline   string `json:"deadline"`
	InstanceID string `json:"instanceId"`
	Phase      phase  `json:"phase,omitempty"`
	Text       string `json:"text,omitempty"` // what a chat service shows
}

func (d *drain) message(p phase) message {
	e := urgent(d.snapshot().Events)
	return message{Cause: e.Cause, Deadline: e.Deadline.UTC().Format(time.RFC3339), InstanceID: d.id, Phase: p}
}

// flush has its whole time limit even when the deadline has passed, since that is approximate.
// Nor does the agent's own shutdown interrupt it.
func (d *drain) flush(ctx context.Context, p phase) {
	about, start := d.message(p), time.Now()
	attempt := func(how string, call func(context.Context) error) {
		err := within(context.WithoutCancel(ctx), d.FlushTimeout, func(ctx context.Context) error { return thrice(ctx, call) })
		if err != nil {
			d.Log.Error("flush failed", "phase", p, "by", how, "error", err)
		} else {
			d.Log.Info("flushed", "phase", p, "by", how, "took", time.Since(start).Round(time.Millisecond).String())
		}
	}
	var both sync.WaitGroup
	if d.FlushURL != "" {
		both.Go(func() {
			attempt("URL", func(ctx context.Context) error { return post(ctx, d.direct, d.FlushURL, about) })
		})
	}
	if d.FlushCommand != "" {
		both.Go(func() {
			attempt("command", func(ctx context.Context) error { return d.shell(ctx, d.FlushCommand, about) })
		})
	}
	done := make(chan struct{})
	d.tasks.Go(func() {
		both.Wait()
		close(done)
	})
	await.Signal(ctx, done)
}

// announce sends the webhook at the start, since the instance may not live to see the end.
func (d *drain) announce(ctx context.Context) {
	if d.WebhookURL.Reveal() == "" || d.snapshot().Progress.Announced {
		return
	}
	about := d.message("")
	about.Text = fmt.Sprintf("Spillway is draining %s: %s, deadline %s", about.InstanceID, about.Cause, about.Deadline)
	// One limit for all attempts: after a time-out the message may have arrived.
	err := within(ctx, 15*time.Second, func(ctx context.Context) error {
		return thrice(ctx, func(ctx context.Context) error { return post(ctx, d.Transport, d.WebhookURL.Reveal(), about) })
	})
	d.report(ctx, "cannot send the webhook", err)
	if err == nil {
		d.update(func(s *state) { s.Progress.Announced = true })
	}
}

func thrice(ctx context.Context, call func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		if err := call(ctx); err == nil || attempt == 3 || !await.Time(ctx, 500*time.Millisecond) {
			return err
		}
	}
}

// runHook runs a command, if there is one, and logs how it went.
func (a *Agent) runHook(ctx context.Context, name, command string, limit time.Duration, about message) {
	if command == "" {
		return
	}
	err := within(ctx, limit, func(ctx context.Context) error { return a.shell(ctx, command, about) })
	a.report(ctx, "the "+name+" failed", err)
	if err == nil {
		a.Log.Info("ran the " + name)
	}
}

func (a *Agent) shell(ctx context.Context, command string, about message) error {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	// systemd's variables are meant for the agent alone.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_")
	})
	cmd.Env = append(cmd.Env, "SPILLWAY_CAUSE="+string(about.Cause), "SPILLWAY_DEADLINE="+about.Deadline,
		"SPILLWAY_INSTANCE_ID="+about.InstanceID, "SPILLWAY_PHASE="+string(about.Phase))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = a.Output, a.Output, time.Second
	killChildrenToo(cmd)
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("killed at its time limit: %w", err)
	}
	return err
}

func post(ctx context.Context, transport http.RoundTripper, url string, about message) error {
	body, err := json.Marshal(about)
	if err != nil {
		return err
	}
	return send(ctx, transport, http.MethodPost, url, body, nil)
}

// send fails unless the answer is 2xx. It goes straight to the transport, so it follows
// no redirect, and its errors do not quote the URL, which may hold a secret.
func send(ctx context.Context, transport http.RoundTripper, method, url string, body []byte, read func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return mistake("not a URL")
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if login := request.URL.User; login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return statusError(reply.StatusCode)
	}
	if read != nil {
		return read(reply)
	}
	return nil
}

type statusError int

func (s statusError) Error() string { return fmt.Sprint("HTTP ", int(s)) }
