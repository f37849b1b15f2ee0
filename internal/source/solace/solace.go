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
}

type answer struct {
	site     *site
	inactive error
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
	chosen := active[0]
	// A broker that was active a moment ago may still be, and only slow. Until that is settled, the other's figures lower nothing.
	unsettled := chosen != s.moving && slices.ContainsFunc(s.sites, func(other *site) bool { return other.probing && other.inactive == nil })
	err := chosen.read(ctx, names, func(sample controller.Sample) {
		sample.Queue.Partial = unsettled
		emit(sample)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", chosen.name, err)
	}
	return nil
}

// grace is how long a broker that says it is active waits for the other's answer.
const grace = 150 * time.Millisecond

// active asks every broker at once, and returns those that claim the VPN. A broker that
// hangs delays a read by grace at most, and is not asked again until its request has ended.
func (s *Source) active(ctx context.Context) []*site {
	for len(s.answers) > 0 {
		s.note(<-s.answers)
	}
	asked, waiting := map[*site]bool{}, 0
	for _, site := range s.sites {
		if waiting++; !site.probing {
			site.probing, asked[site] = true, true
			go func() { s.answers <- answer{site, site.probe(ctx)} }()
		}
	}
	var active []*site
	var enough <-chan time.Time
	for ; waiting > 0 && (len(active) == 0 || len(asked) > 0); waiting-- {
		select {
		case a := <-s.answers:
			delete(asked, a.site)
			if s.note(a); a.inactive == nil {
				active, enough = append(active, a.site), time.After(grace)
			}
		case <-enough:
			return active
		}
	}
	return active
}

func (s *Source) note(a answer) { a.site.probing, a.site.inactive = false, a.inactive }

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
