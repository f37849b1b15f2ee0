package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// metadata reads the instance metadata service. The SDK's client would do, but it builds
// a middleware stack for each request and hides faults behind seconds of retries.
type metadata struct {
	endpoint  string
	transport http.RoundTripper

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

// get returns an item, or "" if there is none. Only a 404 means none.
func (m *metadata) get(ctx context.Context, path string) (string, error) {
	for renew := false; ; renew = true {
		token, tokenErr := m.session(ctx, renew)
		status, body, err := m.send(ctx, http.MethodGet, "meta-data/"+path, "X-aws-ec2-metadata-token", token)
		switch {
		case err != nil:
			return "", err
		case status == http.StatusOK:
			return body, nil
		case status == http.StatusNotFound:
			return "", nil
		case status != http.StatusUnauthorized || renew || tokenErr != nil:
			return "", errors.Join(fmt.Errorf("%s: HTTP %d", path, status), tokenErr)
		}
	}
}

// session returns the token. Where none can be had, an instance may still answer without one.
func (m *metadata) session(ctx context.Context, renew bool) (string, error) {
	m.mu.Lock()
	token, due := m.token, renew || time.Now().After(m.renewAt)
	m.mu.Unlock()
	if !due {
		return token, nil
	}
	status, fresh, err := m.send(ctx, http.MethodPut, "api/token", "X-aws-ec2-metadata-token-ttl-seconds", "21600")
	if err != nil {
		err = fmt.Errorf("get a token (a container needs a hop limit of 2): %w", err)
	} else if status != http.StatusOK {
		err = fmt.Errorf("get a token: HTTP %d", status)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.renewAt = time.Now().Add(time.Hour) // or at the next 401
	if err == nil {
		m.token = fresh
	}
	return m.token, err
}

func (m *metadata) send(ctx context.Context, method, path, header, value string) (int, string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, m.endpoint+"/latest/"+path, nil)
	if err != nil {
		return 0, "", err
	}
	if value != "" {
		request.Header.Set(header, value)
	}
	reply, err := m.transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	return reply.StatusCode, strings.TrimSpace(string(body)), err
}

// need is get for an item that every instance has.
func (m *metadata) need(ctx context.Context, path string) (string, error) {
	value, err := m.get(ctx, path)
	if err == nil && value == "" {
		err = fmt.Errorf("%s is missing", path)
	}
	return value, err
}

// addresses maps each private address of the instance to its VPC, or to "" if that is not known.
func (m *metadata) addresses(ctx context.Context) (map[netip.Addr]string, error) {
	var faults error
	read := func(path string) string {
		value, err := m.get(ctx, path)
		faults = errors.Join(faults, err)
		return value
	}
	found := map[netip.Addr]string{}
	add := func(list, vpc string) {
		for text := range strings.FieldsSeq(list) {
			if address, err := netip.ParseAddr(text); err == nil {
				found[address] = vpc
			}
		}
	}
	add(read("local-ipv4"), "")
	const macs = "network/interfaces/macs/"
	for mac := range strings.FieldsSeq(read(macs)) {
		at := macs + strings.TrimSuffix(mac, "/")
		add(read(at+"/local-ipv4s")+" "+read(at+"/ipv6s"), read(at+"/vpc-id"))
	}
	return found, faults
}

// parseNotice accepts any action and any time: a notice that is partly unreadable is still a notice.
func parseNotice(body string) (notice, error) {
	if body == "" {
		return notice{}, nil
	}
	var item struct{ Action, Time string }
	_ = json.Unmarshal([]byte(body), &item) // a field of the wrong type leaves the other one set
	n := notice{Cause: spotTerminate}
	switch item.Action {
	case "":
		return notice{}, fmt.Errorf("instance-action %.80q names no action", body)
	case "stop":
		n.Cause = spotStop
	case "hibernate":
		n.Cause = spotHibernate
	}
	n.Time, _ = time.Parse(time.RFC3339, item.Time) // zero if unreadable
	return n, nil
}

// parseRetirement returns the start of the next event that takes the instance away, or zero.
func parseRetirement(body string) (next time.Time, err error) {
	if body == "" {
		return next, nil
	}
	var events []struct{ Code, State, NotBefore string }
	if err := json.Unmarshal([]byte(body), &events); err != nil {
		return next, fmt.Errorf("scheduled events: %w", err)
	}
	for _, e := range events {
		if e.State != "active" || e.Code != "instance-retirement" && e.Code != "instance-stop" {
			continue
		}
		start, unreadable := time.Parse("2 Jan 2006 15:04:05 MST", e.NotBefore)
		if err = errors.Join(err, unreadable); unreadable == nil && (next.IsZero() || start.Before(next)) {
			next = start
		}
	}
	if next.IsZero() && err != nil {
		return next, fmt.Errorf("scheduled events: %w", err)
	}
	return next, nil
}

// parseRebalance returns when the recommendation was issued, or "".
func parseRebalance(body string) (string, error) {
	var item struct{ NoticeTime string }
	if body != "" && (json.Unmarshal([]byte(body), &item) != nil || item.NoticeTime == "") {
		return "", fmt.Errorf("rebalance recommendation %.80q has no noticeTime", body)
	}
	return item.NoticeTime, nil
}
