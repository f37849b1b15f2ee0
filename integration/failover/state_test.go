package failover

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/lease"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/status"
)

func cooling(period string) string {
	return "minReplicaCount: 1, maxReplicaCount: 50, messageCountTarget: 1, scaleOutConfig: {stabilizationWindow: 0, cooldownPeriod: " + period + "}"
}

// pause returns once everything that the replica knows is saved.
func (r *replica) pause(service string, count int) {
	r.world.Helper()
	steered, err := r.Pause(r.world.Context(), status.PauseRequest{Service: r.world.name + "/" + service, Count: &count, For: "1h"})
	if r.world.check(err); steered.Warning != "" {
		r.world.Fatal(steered.Warning)
	}
}

func stateSurvives(t *testing.T, l lab, file string) {
	w := l.world(t, file, map[string]string{
		"paused": eager, "cooling": cooling("1h"), "learning": "minReplicaCount: 2, maxReplicaCount: 2, maxMessageWait: 30s",
	})
	const learned, unlearned = "/s a task", "not yet measured"
	start := time.Now()
	w.broker.Change(func(c *fakesemp.Conditions) {
		c.Proxy = func(http.ResponseWriter, *http.Request) bool {
			w.broker.Set("learning", fakesemp.Queue{Messages: 500, Spooled: 500 + int(80*time.Since(start).Seconds())})
			return false
		}
	})
	first := w.start().leads()
	w.backlog("cooling", 5)
	w.awaitDesired("cooling", 5)
	w.await("a rate to be learned", func() bool { return strings.Contains(first.service("learning").Reason, learned) })
	// From a queue that stands still, nothing can be learned afresh.
	w.broker.Change(func(c *fakesemp.Conditions) { c.Proxy = nil })
	w.broker.Update("learning", func(q *fakesemp.Queue) { q.Messages = 0 })
	first.pause("paused", 3)
	w.awaitDesired("paused", 3)
	until := first.service("paused").Pause.Until

	first.kill()
	w.backlog("paused", 40)
	w.backlog("cooling", 40)
	second := w.start().leads()
	if s := second.service("paused"); s.Pause == nil || !s.Pause.Until.Equal(until) || *s.Decided != 3 {
		t.Errorf("the pause was lost: %s", s.Reason)
	}
	if s := second.service("cooling"); s.Limit != string(policy.LimitCooldown) {
		t.Errorf("the cooldown was lost: %s", s.Reason)
	}
	if s := second.service("learning"); !strings.Contains(s.Reason, learned) || strings.Contains(s.Reason, unlearned) {
		t.Errorf("the rate was lost: %s", s.Reason)
	}
	if writes := w.writesBy(second); len(writes) > 0 {
		t.Errorf("the successor wrote %+v", writes)
	}

	// Lifting a pause is kept too.
	_, err := second.Resume(t.Context(), status.ResumeRequest{Service: w.name + "/paused"})
	w.check(err)
	second.Stop()
	if s := w.start().leads().service("paused"); s.Pause != nil {
		t.Errorf("the pause came back: %s", s.Reason)
	}
}

// outlastDamage returns what a successor reports of the damage, once it has scaled and saved.
func (w *world) outlastDamage(damage func()) string {
	first := w.start().leads()
	first.pause("orders", 2)
	first.Stop()
	damage()

	w.backlog("orders", 7)
	second := w.start().leads()
	w.awaitDesired("orders", 7)
	second.pause("orders", 3)
	setAside := func(p status.ProblemGroup) bool { return p.Kind == string(controller.ProblemSetAside) }
	problems := second.await("the report", func(r status.Report) bool { return slices.ContainsFunc(r.Problems, setAside) }).Problems
	second.Stop()
	if s := w.start().leads().service("orders"); s.Pause == nil {
		w.Errorf("the new state was not kept: %s", s.Reason)
	}
	return problems[slices.IndexFunc(problems, setAside)].Message
}

func damagedFileIsSetAside(t *testing.T, l lab) {
	file := filepath.Join(t.TempDir(), "state.json")
	w := l.world(t, file, map[string]string{"orders": eager})
	var damaged []byte
	message := w.outlastDamage(func() {
		data, err := os.ReadFile(file)
		w.check(err)
		damaged = bytes.Replace(data, []byte(`"count":2`), []byte(`"count":0`), 1)
		w.check(os.WriteFile(file, damaged, 0o600))
	})
	_, aside, _ := strings.Cut(message, "it is kept as ")
	if kept, err := os.ReadFile(aside); !bytes.Equal(kept, damaged) || !strings.Contains(message, "checksum") {
		t.Errorf("%s: it holds %q, %v", message, kept, err)
	}
}

func damagedTableIsSetAside(t *testing.T, l lab) {
	w := l.world(t, "", map[string]string{"orders": eager})
	items := func() map[string]map[string]types.AttributeValue {
		out, err := w.table.Scan(t.Context(), &dynamodb.ScanInput{TableName: &w.name})
		w.check(err)
		byID := map[string]map[string]types.AttributeValue{}
		for _, item := range out.Items {
			byID[item["id"].(*types.AttributeValueMemberS).Value] = item
		}
		return byID
	}
	var damaged string
	message := w.outlastDamage(func() {
		for id, item := range items() {
			if strings.HasPrefix(id, "state/") && damaged == "" {
				damaged, item["data"] = id, &types.AttributeValueMemberB{Value: []byte("noise")}
				_, err := w.table.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &w.name, Item: item})
				w.check(err)
			}
		}
	})
	_, aside, _ := strings.Cut(message, "it is kept as the item ")
	aside, _, _ = strings.Cut(aside, " ")
	after := items()
	if kept, _ := after[damaged]["data"].(*types.AttributeValueMemberB); after[aside] == nil || kept == nil || string(kept.Value) != "noise" {
		t.Errorf("%s: the table holds %v", message, after)
	}
}

func fastClockLengthensNoCooldown(t *testing.T, l lab) {
	file := filepath.Join(t.TempDir(), "state.json")
	w := l.world(t, file, map[string]string{"orders": cooling("2s")})
	store, err := lease.OpenFile[controller.Saved](file)
	w.check(err)
	_, err = store.Load(t.Context())
	w.check(err)
	w.check(store.Save(t.Context(), map[string]controller.Saved{w.name + "/orders": {Memo: policy.Memo{LastOut: time.Now().Add(24 * time.Hour)}}}))
	w.check(store.Close())

	w.backlog("orders", 6)
	w.start()
	w.awaitDesired("orders", 6)
}
