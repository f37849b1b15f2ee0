// Package solace reads the queues of a Solace message VPN over SEMP v2, from whichever broker of a pair is active.
package solace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/webapi"
)

// RequestsPerSecond is half of what Solace supports on one broker.
const RequestsPerSecond = 5

// A Source is one VPN. It is read from one goroutine at a time.
type Source struct {
	sites   []*site
	answers chan answer
	moving  *site // of two that claim to be active, the last whose queues changed alone
	// contested says that both have claimed the VPN, and neither has given it up since. One may have stale figures.
	contested bool
}

type answer struct {
	site     *site
	inactive error
	took     time.Duration
}

// New returns the VPN on one broker or a pair.
func New(vpn string, brokers ...*webapi.Client) *Source {
	s := &Source{answers: make(chan answer, len(brokers))}
	for _, client := range brokers {
		s.sites = append(s.sites, newSite(client, vpn))
	}
	return s
}

// Read implements controller.Source. The keys are queue names.
func (s *Source) Read(ctx context.Context, names []string, emit func(controller.Sample)) error {
	active := s.active(ctx)
	switch len(active) {
	case 0:
		var reasons []string
		for _, site := range s.sites {
			reasons = append(reasons, site.name+": "+site.inactive.Error())
		}
		return errors.New(strings.Join(reasons, "; "))
	case 2:
		return s.readBoth(ctx, names, emit)
	}
	chosen, other := active[0], s.other(active[0])
	if _, ok := errors.AsType[notActive](other.inactive); ok {
		s.contested, s.moving, other.activity = false, nil, 0
	}
	// The other may still be the active one, and only slow or overloaded. Until that is settled, these figures lower nothing.
	unsettled := chosen != s.moving && (s.contested || other.mayBeActive())
	moved, err := chosen.watch(ctx, names, func(sample controller.Sample) {
		sample.Queue.Partial = unsettled
		emit(sample)
	})
	if moved && s.contested {
		s.moving = chosen
	}
	if err != nil {
		return fmt.Errorf("%s: %w", chosen.name, err)
	} else if unsettled {
		return controller.Doubt(fmt.Sprintf("%s says that the VPN is active, but %s does not answer and may have the work, so nothing is scaled in", chosen.name, other.name))
	}
	return nil
}

// other is the other broker of a pair. A single broker is its own.
func (s *Source) other(one *site) *site {
	return s.sites[len(s.sites)-1-slices.Index(s.sites, one)]
}

// active asks every broker at once, and returns those that claim the VPN. A broker that
// hangs delays a read by its patience at most, and is not asked again until its request has ended.
func (s *Source) active(ctx context.Context) []*site {
	for len(s.answers) > 0 {
		s.note(<-s.answers)
	}
	asked, waiting := map[*site]bool{}, 0
	for _, site := range s.sites {
		if waiting++; !site.probing {
			site.probing, asked[site] = true, true
			go func() {
				start := time.Now()
				inactive := site.probe(ctx)
				s.answers <- answer{site, inactive, time.Since(start)}
			}()
		}
	}
	var active []*site
	var enough <-chan time.Time
	for ; waiting > 0 && (len(active) == 0 || len(asked) > 0); waiting-- {
		select {
		case a := <-s.answers:
			delete(asked, a.site)
			if s.note(a); a.inactive == nil {
				active, enough = append(active, a.site), time.After(s.other(a.site).patience())
			}
		case <-enough:
			return active
		}
	}
	return active
}

func (s *Source) note(a answer) {
	a.site.probing, a.site.inactive, a.site.took = false, a.inactive, a.took
}

// Probe returns a check that a broker answers for the VPN. A standby passes.
func Probe(vpn string, broker *webapi.Client) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		err := newSite(broker, vpn).probe(ctx)
		if state, ok := errors.AsType[notActive](err); ok {
			return string(state), nil
		}
		return "the VPN is active", err
	}
}
