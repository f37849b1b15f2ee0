package daemon

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/recording"
)

// A recorder writes readings from a goroutine of its own, so that a slow disk delays no decision.
type recorder struct {
	out     *os.File
	mu      sync.Mutex
	waiting []byte
	dropped error
}

const (
	recordEvery = 250 * time.Millisecond
	mostWaiting = 16 << 20
)

func openRecorder(path string) (*recorder, error) {
	out, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	r, last := &recorder{out: out}, []byte{'\n'}
	// A crash may have left half a line, which must not swallow the next.
	if info, err := out.Stat(); err == nil && info.Size() > 0 {
		if _, _ = out.ReadAt(last, info.Size()-1); last[0] != '\n' {
			r.waiting = []byte{'\n'}
		}
	}
	return r, nil
}

func (r *recorder) observe(e controller.Event) {
	if !e.Decided || e.Overtaken {
		return
	}
	line, err := recording.Marshal(e.ID, e.Reading)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		r.dropped = err
	case len(r.waiting) > mostWaiting:
		r.dropped = errors.New("the file is not keeping up, so readings are being left out")
	default:
		r.waiting = append(r.waiting, line...)
	}
}

func (r *recorder) run(ctx context.Context, c *controller.Controller) {
	defer r.out.Close()
	for ctx.Err() == nil {
		await.Time(ctx, recordEvery)
		r.flush(c)
	}
}

// flush keeps what it could not write, so that a full disk leaves no half line behind once there is room again.
func (r *recorder) flush(c *controller.Controller) {
	r.mu.Lock()
	lines, dropped := r.waiting, r.dropped
	r.mu.Unlock()
	if len(lines) == 0 {
		return
	}
	n, err := r.out.Write(lines)
	c.Report(controller.ProblemRecording, errors.Join(err, dropped))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting = r.waiting[n:]; err == nil {
		r.dropped = nil
	}
}
