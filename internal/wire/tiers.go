package wire

import (
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
)

func (w *build) tiers() error { return nil }

// target is what a service's count is set on.
func (w *build) target(s *config.Service, interval time.Duration) (controller.Target, error) {
	return w.ecsService(s, s.Service, interval)
}
