package webapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/spillway/spillway/internal/secret"
)

// A pass is one login, and the session that the server opens for it.
type pass struct {
	secret, header secret.Text
	token          *oauth2.Token // nil without OAuth
	cookies        http.CookieJar
	made           time.Time
	worked         atomic.Bool
}

type login struct {
	Options
	tokens *http.Client

	mu      sync.Mutex
	current *pass
	err     error // of the last attempt, which is not repeated at once
	failed  time.Time
}

// calm keeps a wrong password from turning each request into a call to the vault or the token endpoint.
const calm = time.Second

func (l *login) pass(ctx context.Context) (*pass, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.current; p != nil && (p.token == nil || p.token.Valid() || time.Since(p.made) < calm) {
		return p, nil
	}
	err := l.replace(ctx)
	return l.current, err
}

// renew replaces a pass that was refused, and reports whether the new one differs.
func (l *login) renew(ctx context.Context, refused *pass) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != refused {
		return true, nil
	}
	if time.Since(refused.made) < calm && !refused.worked.Load() {
		return false, nil
	}
	if err := l.replace(ctx); err != nil {
		return false, err
	}
	// If the same login worked before, what ran out may be its session cookie.
	return refused.worked.Load() || l.current.header.Reveal() != refused.header.Reveal(), nil
}

func (l *login) replace(ctx context.Context) error {
	if l.err == nil || time.Since(l.failed) >= calm {
		l.current, l.err = l.make(ctx)
		l.failed = time.Now()
	}
	return l.err
}

func (l *login) make(ctx context.Context) (p *pass, err error) {
	access := &l.Access
	p = &pass{secret: access.Password, made: time.Now()}
	p.cookies, _ = cookiejar.New(nil) // never fails
	if access.OAuth != nil {
		p.secret = access.OAuth.ClientSecret
	}
	for _, ref := range access.Secrets() {
		if p.secret, err = ref.Fetch(ctx, l.Vault); err != nil {
			return nil, err
		}
	}
	switch {
	case access.OAuth != nil:
		if p.token, err = l.token(ctx, p.secret); err != nil {
			return nil, fmt.Errorf("get an OAuth token: %w", err)
		}
		p.header = secret.New("Bearer " + p.token.AccessToken)
	case access.Username != "":
		p.header = secret.New("Basic " + base64.StdEncoding.EncodeToString([]byte(access.Username+":"+p.secret.Reveal())))
	}
	return p, nil
}

func (l *login) token(ctx context.Context, clientSecret secret.Text) (*oauth2.Token, error) {
	o := l.Access.OAuth
	grant := clientcredentials.Config{ClientID: o.ClientID, ClientSecret: clientSecret.Reveal(), TokenURL: string(o.TokenURL), Scopes: o.Scopes}
	if o.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, l.tokens))
	// The library's message quotes the whole reply, which may echo the secret.
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("HTTP %d %.60s", refusal.Response.StatusCode, mask(cmp.Or(refusal.ErrorCode, "from the token endpoint"), clientSecret.Reveal()))
	} else if long, ok := errors.AsType[*url.Error](err); ok {
		return nil, long.Err // the URL's query may hold a key
	}
	return token, err
}

func (l *login) mask(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		return text
	}
	_, credential, _ := strings.Cut(l.current.header.Reveal(), " ")
	return mask(mask(text, credential), l.current.secret.Reveal())
}

func mask(text, hidden string) string {
	if hidden == "" {
		return text
	}
	return strings.ReplaceAll(text, hidden, secret.Text{}.String())
}
