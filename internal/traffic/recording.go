package traffic

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/recording"
)

// readRecording takes the arrivals of the wanted service, or of the only one there is.
func readRecording(file io.Reader, wanted string) (*Traffic, error) {
	var kept *history
	several, cut := false, 0
	for lines := recording.NewReader(file); ; {
		service, r, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if errors.Is(err, recording.ErrCutShort) {
			cut++
			continue
		} else if err != nil {
			return nil, err
		}
		several = several || kept != nil && service != kept.service
		if kept == nil || service == wanted && kept.service != wanted {
			kept = &history{service: service, first: r, last: r, arrivals: newTally()}
		} else if service == kept.service {
			if err := kept.add(r); err != nil {
				return nil, fmt.Errorf("line %d: %w", lines.Line(), err)
			}
		}
	}
	if kept == nil {
		return nil, errors.New("the recording has no whole reading")
	}
	if several && kept.service != wanted {
		return nil, fmt.Errorf("the recording has several services, such as %q, and none is %q; choose one with --service", kept.service, wanted)
	}
	t, err := kept.traffic()
	if err == nil && cut > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("Lines of the recording that are cut short, and left out: %d.", cut))
	}
	return t, err
}

// A history is one service's readings, boiled down to arrivals.
type history struct {
	service     string
	first, last policy.Reading // last is the newest that told of arrivals
	arrivals    *tally
	steps       int
	unknown     time.Duration
}

// longestRateGap is the most time that one reading of a rate may speak for.
const longestRateGap = 5 * time.Minute

func (h *history) add(r policy.Reading) error {
	gap, before, now := r.Time.Sub(h.last.Time), h.last.MessagesReceived, r.MessagesReceived
	var messages float64
	switch {
	case gap < 0:
		return fmt.Errorf("the time goes back by %s; sort the readings by time", -gap)
	case gap == 0 || r.Partial || !now.Known && !r.MessageReceiveRate.Known:
		return nil
	case before.Known && now.Known && now.N >= before.N && r.Origin == h.last.Origin && !h.last.Partial:
		messages = now.N - before.N
	case r.MessageReceiveRate.Known && gap <= longestRateGap:
		messages = r.MessageReceiveRate.N * gap.Seconds()
	default:
		h.unknown += gap
	}
	h.last = r
	h.steps++
	return h.arrivals.add(r.Time.Sub(h.first.Time), messages)
}

func (h *history) traffic() (*Traffic, error) {
	if h.unknown == h.arrivals.end() {
		return nil, fmt.Errorf("%q needs two readings with messagesReceived or messageReceiveRate to show its arrivals", h.service)
	}
	t := h.arrivals.traffic(h.first.Time, h.arrivals.end()/time.Duration(h.steps))
	t.Service, t.Backlog, t.Tasks = h.service, int(min(h.first.MessageCount.N, MaxRate)), h.first.Running
	t.Notes = []string{fmt.Sprintf("Arrivals are those recorded for %q.", h.service)}
	if h.unknown > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("The recording does not show the arrivals of %s, which count as none.", h.unknown.Round(time.Second)))
	}
	return t, nil
}
