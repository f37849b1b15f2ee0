package status

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/secret"
)

const largestAnswer = 256 << 20

// A Client calls a running controller.
type Client struct {
	base  *url.URL
	token secret.Text
	http  http.Client
}

// A RefusedError is a controller's answer that is not a success.
type RefusedError struct {
	Code    int
	Message string
}

func (e RefusedError) Error() string { return e.Message }

// NewClient takes a URL, or an address as given to --listen.
func NewClient(address string, token secret.Text) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("use HOST:PORT or an http or https URL") // not quoted: a URL may hold a password
	}
	if base.Hostname() == "" {
		base.Host = net.JoinHostPort("127.0.0.1", base.Port())
	}
	return &Client{base, token, http.Client{
		Timeout: saveWithin + 5*time.Second,
		// No proxy and no redirect: the token goes only where the caller said.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Status reports the services that the query finds.
func (c *Client) Status(ctx context.Context, query url.Values) (Report, error) {
	r, err := decodeAnswer[Report](c.call(ctx, "api/v1/status", query, nil))
	if err == nil && r.Time.IsZero() {
		err = errors.New("the answer is not Spillway's")
	}
	return r, err
}

// Pause holds a service.
func (c *Client) Pause(ctx context.Context, request PauseRequest) (Steered, error) {
	return steer(ctx, c, "api/v1/pause", request)
}

// Resume releases a service.
func (c *Client) Resume(ctx context.Context, request ResumeRequest) (Steered, error) {
	return steer(ctx, c, "api/v1/resume", request)
}

// Healthy returns nil if /healthz answers 200.
func (c *Client) Healthy(ctx context.Context) error {
	_, err := c.call(ctx, "healthz", nil, nil)
	return err
}

func steer[Request any](ctx context.Context, c *Client, path string, request Request) (Steered, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Steered{}, err
	}
	s, err := decodeAnswer[Steered](c.call(ctx, path, nil, body))
	if err == nil && s.ID == "" {
		err = errors.New("the answer is not Spillway's")
	}
	return s, err
}

func decodeAnswer[Answer any](body []byte, err error) (Answer, error) {
	var answer Answer
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("the answer is not Spillway's: %w", err)
	}
	return answer, nil
}

// call posts if there is a body. Only then does it send the token.
func (c *Client) call(ctx context.Context, path string, query url.Values, body []byte) ([]byte, error) {
	target := c.base.JoinPath(path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.token.Reveal()))
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("reach the controller at %s: %w (it serves only with --listen)", c.base.Host, failed.Err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	if err != nil || response.StatusCode == http.StatusOK {
		return answer, err
	}
	var refusal Refusal
	_ = json.Unmarshal(answer, &refusal) // a proxy's answer may be anything
	return nil, RefusedError{response.StatusCode, cmp.Or(refusal.Error, target.Redacted()+" answered "+response.Status)}
}
