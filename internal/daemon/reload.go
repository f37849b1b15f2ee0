package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
)

// A File is a configuration, wherever it is kept.
type File struct {
	Name string
	// Local marks a Name that is a path, which can be watched cheaply.
	Local bool
	Read  func(context.Context) ([]byte, error)
}

// An edition is the content that was last tried, good or bad.
type edition struct {
	stamp stamp
	sum   [sha256.Size]byte
}

// A stamp is zero for a file that cannot be watched.
type stamp struct{ os.FileInfo }

// same also tells a replaced file, since some tools give every file the same time.
func (a stamp) same(b stamp) bool {
	if a.FileInfo == nil || b.FileInfo == nil {
		return a.FileInfo == b.FileInfo
	}
	return os.SameFile(a.FileInfo, b.FileInfo) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

func (f File) stamp() stamp {
	info, err := os.Stat(f.Name)
	if !f.Local || err != nil || !info.Mode().IsRegular() {
		return stamp{}
	}
	return stamp{info}
}

func (d *Daemon) load(ctx context.Context) (*config.Config, *controller.Plan, error) {
	file := d.options.File
	d.loaded = edition{stamp: file.stamp()}
	data, err := file.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	d.loaded.sum = sha256.Sum256(data)
	// A large file's syntax tree is the most memory that the process ever needs.
	defer debug.FreeOSMemory()
	c, err := config.Parse(file.Name, data)
	if err != nil {
		return nil, nil, err
	}
	wiring, err := d.options.Builder.Build(c)
	if err != nil {
		return nil, nil, err
	}
	for _, note := range c.Notes[:min(len(c.Notes), 10)] {
		d.options.Builder.Log.Warn("note on the configuration", "note", note.String())
	}
	return c, &wiring.Plan, nil
}

const (
	localEvery  = 500 * time.Millisecond
	remoteEvery = time.Minute
)

func (d *Daemon) watch(ctx context.Context) {
	file, interval := d.options.File, remoteEvery
	if file.Local {
		interval = localEvery
	}
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for seen := d.loaded.stamp; ; {
		select {
		case <-ctx.Done():
			return
		case <-d.options.Reload:
			d.reload(ctx)
		case <-tick.C:
			if file.Local {
				// Half of a file can be a valid one, so it must first stay unchanged for a tick.
				before := seen
				if seen = file.stamp(); seen.same(before) && !seen.same(d.loaded.stamp) {
					d.reload(ctx)
				}
			} else if data, err := file.Read(ctx); ctx.Err() == nil && (err != nil || sha256.Sum256(data) != d.loaded.sum) {
				d.reload(ctx)
			}
		}
	}
}

func (d *Daemon) reload(ctx context.Context) {
	c, plan, err := d.load(ctx)
	if err == nil && c.State != d.state {
		err = errors.New("a change of state needs a restart")
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		d.Log.Error("the configuration was not reloaded", "error", err)
		d.Report(controller.ProblemReload, fmt.Errorf("the earlier configuration stays in force: %w", err))
		return
	}
	d.Use(plan)
	d.Report(controller.ProblemReload, nil)
	d.Log.Info("configuration reloaded", "services", len(plan.Services), "tiers", len(c.WebTiers))
}
