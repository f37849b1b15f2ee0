// Package sdnotify reports to systemd, and does nothing under any other supervisor.
// It drops errors: a lost message ends in a restart, which is the remedy anyway.
package sdnotify

import (
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Ready says that start-up is over.
func Ready() { _, _ = daemon.SdNotify(false, daemon.SdNotifyReady) }

// Watchdog returns a function for one loop to call at every sign of life.
// It passes on only as many as the unit's WatchdogSec needs.
func Watchdog() (alive func()) {
	interval, _ := daemon.SdWatchdogEnabled(false) // zero if there is no watchdog
	var last time.Time
	return func() {
		if interval > 0 && time.Since(last) > interval/4 {
			last = time.Now()
			_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog)
		}
	}
}
