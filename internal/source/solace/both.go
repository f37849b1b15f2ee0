package solace

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/spillway/spillway/internal/controller"
)

// readBoth handles two brokers that both say the VPN is up. That is how a high-availability
// standby may look, with no spool or with stale figures, and how a botched failover does.
func (s *Source) readBoth(ctx context.Context, names []string, emit func(controller.Sample)) error {
	m := merge{emit: emit, trusted: s.moving, held: map[string]controller.Sample{}, sent: map[string]bool{}}
	var errs [2]error
	var moved [2]bool
	var group sync.WaitGroup
	for i, site := range s.sites {
		group.Go(func() {
			moved[i], errs[i] = site.watch(ctx, names, func(sample controller.Sample) {
				m.mu.Lock()
				defer m.mu.Unlock()
				m.add(site, sample)
			})
			if errs[i] != nil {
				m.lose(site, errs[i])
			}
		})
	}
	group.Wait()

	a, b := s.sites[0], s.sites[1]
	s.contested = !spoolDown(errs[0]) && !spoolDown(errs[1])
	switch {
	case moved[0] && moved[1]:
		s.moving = nil
	case moved[0]:
		s.moving = a
	case moved[1]:
		s.moving = b
	}
	switch {
	case errs[0] != nil && errs[1] != nil:
		return fmt.Errorf("%s: %w; %s: %w", a.name, errs[0], b.name, errs[1])
	case m.unsure:
		return controller.Doubt(fmt.Sprintf("%s and %s both say that the VPN is active, and one cannot be read (%v), so nothing is scaled in", a.name, b.name, cmp.Or(errs[:]...)))
	case m.alone:
		return nil
	}
	following := "the larger backlog of each queue"
	if s.moving != nil {
		following = s.moving.name + ", whose queues are moving"
	}
	return controller.Doubt(fmt.Sprintf("%s and %s both say that the VPN is active; following %s", a.name, b.name, following))
}

// A merge picks one of two samples for each queue, as early as it can.
type merge struct {
	mu      sync.Mutex
	emit    func(controller.Sample)
	trusted *site // nil to take the larger backlog
	alone   bool  // one broker has failed, so there is no other sample to wait for
	unsure  bool  // and it may be the one that has the work
	held    map[string]controller.Sample
	sent    map[string]bool
}

func (m *merge) add(from *site, sample controller.Sample) {
	other, both := m.held[sample.Key]
	switch {
	case m.sent[sample.Key]:
		return
	case from == m.trusted:
	case both:
		if other.Err == nil && (sample.Err != nil || other.Queue.MessageCount.N > sample.Queue.MessageCount.N) {
			sample = other
		}
	case !m.alone:
		m.held[sample.Key] = sample
		return
	}
	m.send(sample)
}

func (m *merge) send(sample controller.Sample) {
	delete(m.held, sample.Key)
	m.sent[sample.Key], sample.Queue.Partial = true, m.unsure
	m.emit(sample)
}

// lose goes on without a broker. Only one that says it has no spool is known not to have the work.
func (m *merge) lose(failed *site, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.alone, m.unsure = true, !spoolDown(err) && (m.trusted == nil || m.trusted == failed)
	if m.trusted == nil || m.trusted == failed {
		for _, sample := range m.held {
			m.send(sample)
		}
	}
}
