package rabbitmq

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/source"
)

const columns = "name,type,state,node,messages_ready,messages_unacknowledged,message_bytes,exclusive_consumer_tag,arguments.x-single-active-consumer," +
	"message_stats.publish,message_stats.publish_details.rate,message_stats.deliver_get_details.rate"

// A queue is one row of a page. All but its name may be absent.
type queue struct {
	Name      string        `json:"name"`
	Type      string        `json:"type"`
	State     string        `json:"state"`
	Node      string        `json:"node"`
	Ready     source.Number `json:"messages_ready"`
	Unacked   source.Number `json:"messages_unacknowledged"`
	Bytes     source.Number `json:"message_bytes"`
	Exclusive loose[string] `json:"exclusive_consumer_tag"`
	Arguments loose[struct {
		SingleActive bool `json:"x-single-active-consumer"`
	}] `json:"arguments"`
	Stats loose[stats] `json:"message_stats"`
}

// stats has each counter only from its first event on.
type stats struct {
	Published  source.Number `json:"publish"`
	Publishing details       `json:"publish_details"`
	Delivering details       `json:"deliver_get_details"`
}

type details struct {
	Rate source.Number `json:"rate"`
}

// A loose value is zero if it has another type, which must not spoil the page. Arguments are
// whatever a client declared, and the broker writes some empty objects as lists.
type loose[T any] struct{ value T }

func (l *loose[T]) UnmarshalJSON(text []byte) error {
	_ = json.Unmarshal(text, &l.value)
	return nil
}

var (
	errStream   = errors.New("it is a stream, which keeps messages after they are read, so its length is no backlog")
	errNoCounts = errors.New("the broker has no counts for it, as in the first seconds of a queue or a broker; if this lasts, check that management.disable_stats and management_agent.disable_metrics_collector are off")
)

// sample asks counting, only where it matters, whether the broker keeps message rates.
func (q *queue) sample(counting func() bool) controller.Sample {
	switch {
	case q.Type == "stream":
		return controller.Sample{Key: q.Name, Err: errStream}
	case !slices.Contains([]string{"", "running", "idle", "flow"}, q.State):
		// Its last figures may still be listed.
		return controller.Sample{Key: q.Name, Err: fmt.Errorf("its state is %.20q, so its counts cannot be trusted", q.State)}
	case !q.Ready.Known || !q.Unacked.Known:
		return controller.Sample{Key: q.Name, Err: errNoCounts}
	}
	stats := q.Stats.value
	read := policy.Queue{
		MessageCount:       policy.Known(q.Ready.N + q.Unacked.N),
		Unacknowledged:     policy.Value(q.Unacked),
		MessagesReceived:   policy.Value(stats.Published),
		MessageReceiveRate: policy.Value(stats.Publishing.Rate),
		SpoolUsage:         q.Bytes.MiB(),
		Origin:             q.Node,
	}
	// Without a counter, either nothing comes or it comes uncounted, as dead letters do.
	if !stats.Published.Known && stats.Delivering.Rate.N == 0 && read.MessageCount.N == 0 && counting() {
		if read.MessageReceiveRate = policy.Known(0); !stats.Delivering.Rate.Known {
			read.MessagesReceived = policy.Known(0)
		}
	}
	if q.Exclusive.value != "" || q.Arguments.value.SingleActive {
		read.Feeds = policy.ConsumerLimit{Kind: policy.LimitExclusive, Tasks: 1}
	}
	return controller.Sample{Key: q.Name, Queue: read}
}
