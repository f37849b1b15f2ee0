package solace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/source"
	"github.com/spillway/spillway/internal/webapi"
)

// A reply is SEMP v2's envelope. Only meta is certain to be there.
type reply[Data, Collections any] struct {
	Data        *Data       `json:"data"`
	Collections Collections `json:"collections"`
	Meta        *meta       `json:"meta"`
}

type meta struct {
	Count  source.Number `json:"count"`
	Error  *refusal      `json:"error"`
	Paging *struct {
		NextPageURI string `json:"nextPageUri"`
	} `json:"paging"`
}

// A refusal is an error as SEMP sends it. Only its code is stable.
type refusal struct {
	Code        int    `json:"code"`
	Status      string `json:"status"`
	Description string `json:"description"`
	http        int
}

const (
	codeNotFound     = 6
	codeUnknownField = 11
	codeUnauthorized = 72
	codeSpoolDown    = 412
)

func (r *refusal) Error() string {
	text := fmt.Sprintf("HTTP %d, SEMP error %d %s: %s", r.http, r.Code, r.Status, r.Description)
	if r.Code == codeUnauthorized || r.http == http.StatusUnauthorized {
		text += "; check the login, which needs read-only access to the VPN"
	}
	return text
}

func hasCode(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.Code == code
}

func notFound(err error) bool  { return hasCode(err, codeNotFound) }
func spoolDown(err error) bool { return hasCode(err, codeSpoolDown) }

// badRequest reports whether the broker found fault with the request itself.
func badRequest(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.http == http.StatusBadRequest && r.Code != codeNotFound && r.Code != codeSpoolDown
}

func get[Data, Collections any](ctx context.Context, client *webapi.Client, path string) (reply[Data, Collections], error) {
	var r reply[Data, Collections]
	raw, err := client.Get(ctx, path)
	if err != nil {
		return r, err
	}
	switch err := json.Unmarshal(raw.Body, &r); {
	case r.Meta != nil && r.Meta.Error != nil:
		e := r.Meta.Error
		return r, &refusal{e.Code, client.Quote(e.Status), client.Quote(e.Description), raw.Status}
	case err != nil || raw.Status != http.StatusOK || r.Meta == nil && r.Data == nil:
		return r, raw.Unexpected("SEMP v2")
	case r.Meta == nil:
		r.Meta = &meta{}
	}
	return r, nil
}

// Commas between these must reach the broker unescaped.
const (
	queueFields    = "select=queueName,msgs.count,spooledMsgCount,msgSpoolUsage,averageRxMsgRate,txUnackedMsgCount,accessType,egressEnabled,maxBindCount"
	partitionField = ",partitionCount" // from API 2.35; an older broker refuses the whole request
)

type queueData struct {
	Name       string        `json:"queueName"`
	Spooled    source.Number `json:"spooledMsgCount"` // arrivals ever, not the backlog
	SpoolBytes source.Number `json:"msgSpoolUsage"`
	Rate       source.Number `json:"averageRxMsgRate"`
	Unacked    source.Number `json:"txUnackedMsgCount"`
	AccessType string        `json:"accessType"`
	Egress     *bool         `json:"egressEnabled"`
	MaxBinds   source.Number `json:"maxBindCount"`
	Partitions source.Number `json:"partitionCount"`
}

type queueCollections struct {
	Msgs struct {
		Count source.Number `json:"count"`
	} `json:"msgs"`
}

func (d *queueData) queue(c queueCollections, origin string) policy.Queue {
	return policy.Queue{
		MessageCount:       policy.Value(c.Msgs.Count),
		MessageReceiveRate: policy.Value(d.Rate),
		MessagesReceived:   policy.Value(d.Spooled),
		SpoolUsage:         d.SpoolBytes.MiB(),
		Unacknowledged:     policy.Value(d.Unacked),
		Origin:             origin,
		Feeds:              d.feeds(),
	}
}

func (d *queueData) feeds() policy.ConsumerLimit {
	var limit policy.ConsumerLimit
	switch {
	case d.Egress != nil && !*d.Egress:
		return policy.ConsumerLimit{Kind: policy.LimitEgressOff}
	case d.AccessType == "exclusive":
		limit = policy.ConsumerLimit{Kind: policy.LimitExclusive, Tasks: 1}
	case d.Partitions.N > 0:
		limit = policy.ConsumerLimit{Kind: policy.LimitPartitions, Tasks: int(min(d.Partitions.N, 1e9))}
	}
	if binds := int(min(d.MaxBinds.N, 1e9)); d.MaxBinds.Known && (limit.Kind == "" || binds < limit.Tasks) {
		limit = policy.ConsumerLimit{Kind: policy.LimitBindCount, Tasks: binds}
	}
	return limit
}

type vpnData struct {
	State       string `json:"state"`
	Replicating bool   `json:"replicationEnabled"`
	Role        string `json:"replicationRole"` // "standby" on a healthy VPN that does not replicate
}

const vpnFields = "select=state,replicationEnabled,replicationRole"

// notActive is a broker's own word that the VPN is elsewhere.
type notActive string

func (n notActive) Error() string { return string(n) }

// inactive says why the VPN's queues are not the ones to follow, or is nil.
func (v *vpnData) inactive() error {
	switch {
	case v == nil || v.State == "":
		return errors.New("the broker does not give the VPN's state")
	case v.State != "up":
		return notActive(fmt.Sprintf("the VPN is %.20q", v.State))
	case v.Replicating && v.Role == "standby":
		return notActive("the VPN is the replication standby")
	}
	return nil
}
