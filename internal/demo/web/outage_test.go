package web

import (
	"context"
	"strings"
	"testing"
)

// stopAt cancels once the demo has printed its cue.
type stopAt struct {
	strings.Builder
	cue  string
	stop context.CancelFunc
}

func (s *stopAt) Write(p []byte) (int, error) {
	if strings.Contains(string(p), s.cue) {
		s.stop()
	}
	return s.Builder.Write(p)
}

// The whole act takes 20 s, so the integration tests play it.
func TestTheAgentsNoticeLeadsToTheControllersCover(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &stopAt{cue: "→6: Spot is 6 short of 6", stop: cancel}
	if err := outage(ctx, out); err != nil || ctx.Err() == nil || strings.Contains(out.String(), "requests,") {
		t.Errorf("got %v after:\n%s", err, out)
	}
}
