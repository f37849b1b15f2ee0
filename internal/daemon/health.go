package daemon

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/sdnotify"
)

const healthEvery = 2 * time.Second

// showHealth keeps the file that the Solace ECS Scaler's container check looks for, and feeds systemd's watchdog.
func (d *Daemon) showHealth(ctx context.Context) {
	file := filepath.Join(d.options.HealthDir, "healthy")
	if info, err := os.Stat(d.options.HealthDir); err != nil || !info.IsDir() {
		file = ""
	}
	defer os.Remove(file)
	sdnotify.Ready()
	alive := sdnotify.Watchdog()
	for told := false; ctx.Err() == nil; {
		if !d.Alive() {
			_ = os.Remove(file) // it may be gone already
		} else if alive(); file != "" {
			if err := os.WriteFile(file, []byte("alive\n"), 0o644); err != nil && !told {
				told = true
				d.Log.Warn("cannot write the health file", "error", err)
			}
		}
		await.Time(ctx, healthEvery)
	}
}
