// Package webapi reads from a broker's or a monitor's HTTP API. It logs in,
// bounds each request, and sends secrets to no host but the configured one.
package webapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/secret"
)

// MaxReply is the size of the largest reply that is read.
const MaxReply = 16 << 20

// Options are a Client's settings.
type Options struct {
	URL     config.URL
	Access  config.Access
	Timeout time.Duration // of each request
	Vault   secret.Vault
	// Pace, if set, is waited on before each request.
	Pace func(context.Context) error
	// Transport, if set, replaces the network. Tests use it to run in virtual time.
	Transport http.RoundTripper
}

// A Client reads from one server. It is safe for concurrent use.
type Client struct {
	Options
	http  *http.Client
	login *login
}

// New checks the TLS files, and makes no call.
func New(o Options) (*Client, error) {
	server, tokens := o.Transport, o.Transport
	if o.Transport == nil {
		serverTLS, tokenTLS, err := tlsConfigs(o.Access.TLS)
		if err != nil {
			return nil, fmt.Errorf("tls of %s: %w", o.URL, err)
		}
		server, tokens = transport(serverTLS), transport(tokenTLS)
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		Options: o,
		http:    &http.Client{Transport: server, CheckRedirect: stay},
		login:   &login{Options: o, tokens: &http.Client{Transport: tokens, CheckRedirect: stay, Timeout: o.Timeout}},
	}, nil
}

// A Reply is what the server sent, whatever its status.
type Reply struct {
	Status int
	Body   []byte
}

// Unexpected is the error for a reply that did not come from the API itself. It does not quote the body, which may echo a secret.
func (r Reply) Unexpected(api string) error {
	status := fmt.Sprint("HTTP ", r.Status, " ", http.StatusText(r.Status))
	switch {
	case r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden:
		return fmt.Errorf("%s; check the login and its access level", status)
	case r.Status/100 == 3:
		return fmt.Errorf("%s; redirects are not followed, so give the final URL, and check for a proxy's login page", status)
	case r.Status == http.StatusOK:
		return fmt.Errorf("the reply is not from %s; check the URL, and for a proxy's login page", api)
	}
	return errors.New(status)
}

// Get reads a path and query, which the caller has escaped. After a 401 it reads the secret again and, if that could help, retries once.
func (c *Client) Get(ctx context.Context, path string) (Reply, error) {
	for retried := false; ; retried = true {
		pass, err := c.login.pass(ctx)
		if err != nil {
			return Reply{}, err
		}
		reply, err := c.get(ctx, path, pass)
		if err != nil || reply.Status != http.StatusUnauthorized || retried {
			return reply, err
		}
		if worthIt, err := c.login.renew(ctx, pass); !worthIt {
			return reply, err
		}
	}
}

func (c *Client) get(ctx context.Context, path string, pass *pass) (Reply, error) {
	if c.Pace != nil {
		if err := c.Pace(ctx); err != nil {
			return Reply{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(c.URL)+path, nil)
	if err != nil {
		return Reply{}, c.brief(err)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "spillway")
	if header := pass.header.Reveal(); header != "" {
		request.Header.Set("Authorization", header)
	}
	client := *c.http
	client.Jar = pass.cookies
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, c.brief(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	if len(body) > MaxReply {
		return Reply{}, fmt.Errorf("the reply is larger than the limit of %d MiB", MaxReply>>20)
	} else if err != nil {
		return Reply{}, c.brief(err)
	}
	if response.StatusCode == http.StatusOK {
		pass.worked.Store(true)
	}
	return Reply{response.StatusCode, body}, nil
}

// brief drops the long URL that net/http puts in its errors.
func (c *Client) brief(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", c.Timeout)
	} else if long, ok := errors.AsType[*url.Error](err); ok {
		return long.Err
	}
	return err
}

// Quote makes text from the server fit for an error: short, and with our secrets masked.
func (c *Client) Quote(text string) string { return fmt.Sprintf("%.300s", c.login.mask(text)) }
