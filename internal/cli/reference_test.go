package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/config"
)

func TestReplayAgreesWithTheSolaceECSScaler(t *testing.T) {
	data, err := os.ReadFile("../../../shared/reference/solace-scaler-decisions.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the old scaler's decisions are not beside the repository")
	}
	steps := 0
	for line := range bytes.Lines(data) {
		var timeline struct {
			Behavior json.RawMessage `json:"scalerBehaviorConfig"`
			Steps    [][4]int        // second, backlog, rate, desired afterwards
		}
		if err := json.Unmarshal(line, &timeline); err != nil {
			t.Fatal(err)
		}
		c, err := config.Parse("timeline", fmt.Appendf(nil, `
brokerConfig: {msgVpnName: v, activeMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:1", username: u, password: p}}
ecsServiceConfig: [{ecsCluster: c, ecsService: s, queueName: q, scalerBehaviorConfig: %s}]`, timeline.Behavior))
		if err != nil {
			t.Fatal(err)
		}
		var in, out bytes.Buffer
		desired := c.Services[0].Behavior.Min
		for _, step := range timeline.Steps {
			fmt.Fprintf(&in, `{"time":%q,"service":"c/s","messageCount":%d,"messageReceiveRate":%d,"desired":%d,"running":%[4]d}`+"\n",
				time.Unix(1_800_000_000+int64(step[0]), 0).Format(time.RFC3339), step[1], step[2], desired)
			desired = step[3]
		}
		if err := replay(c, &in, &out); err != nil {
			t.Fatal(err)
		}
		decisions := json.NewDecoder(&out)
		for _, step := range timeline.Steps {
			var got decisionLine
			if err := decisions.Decode(&got); err != nil || got.Desired != step[3] {
				t.Fatalf("with %s, step %v: got %+v, %v", timeline.Behavior, step, got, err)
			}
			steps++
		}
	}
	if t.Log(steps, "steps agree"); steps == 0 {
		t.Errorf("no step was read: %v", err)
	}
}
