package web

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakeelb"
)

func TestTheDefaultStoreLosesNothingToAKill(t *testing.T) {
	t.Parallel()
	tier, err := StartTier(t.Context(), Options{Agents: true})
	if err != nil {
		t.Fatal(err)
	}
	defer tier.Close()
	crowd := Shop(t.Context(), tier.URL, 6, 50*time.Millisecond, nil)
	for tier.aws.Calls("dynamodb:PutItem") < 30 {
		time.Sleep(10 * time.Millisecond)
	}
	victim := tier.oldest().id
	tier.Kill(t.Context())
	totals, err := crowd.Finish()
	if err != nil || totals.Lost != 0 || totals.Failed == 0 || totals.Failed == totals.Requests {
		t.Errorf("got %+v, %v; want some failed requests and no lost write", totals, err)
	}
	if state := tier.balancer.State(fakeelb.Target{ID: victim}); state != fakeelb.Draining || len(tier.group.InService()) != tierSize {
		t.Errorf("the dead instance is %s, and %v are in service", state, tier.group.InService())
	}
}

func TestShoppersNoticeALostWrite(t *testing.T) {
	t.Parallel()
	tier, err := StartTier(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer tier.Close()
	crowd := Shop(t.Context(), tier.URL, 1, 10*time.Millisecond, nil)
	crowd.stop()
	crowd.shopping.Wait()
	crowd.shoppers[0].add(tier.URL)
	crowd.shoppers[0].added = append(crowd.shoppers[0].added, -1)
	if totals, err := crowd.Finish(); err != nil || totals.Lost != 1 {
		t.Errorf("got %+v, %v; want one lost write", totals, err)
	}
}

func TestAStoppedDemoPrintsNoTotals(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	if err := interruption(ctx, &out); err != nil || strings.Contains(out.String(), "failed requests") {
		t.Errorf("got %v after:\n%s", err, &out)
	}
}
