package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/yamlfile"
)

// An Endpoint is a whole address, which is called just as it is written.
type Endpoint string

// UnmarshalText implements encoding.TextUnmarshaler. Its errors never quote the text, which may hold a password.
func (e *Endpoint) UnmarshalText(text []byte) error {
	parsed, err := url.Parse(strings.TrimSpace(string(text)))
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("is not a URL; write it like https://host.example.com:943")
	case parsed.User != nil:
		return errors.New("holds a login; move it to the keys username and password")
	}
	*e = Endpoint(parsed.String())
	return nil
}

// A URL is the address of an HTTP server, with no final slash.
type URL string

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *URL) UnmarshalText(text []byte) error {
	var whole Endpoint
	if err := whole.UnmarshalText(text); err != nil {
		return err
	} else if strings.ContainsAny(string(whole), "?#") {
		return errors.New("must end before the ? or #")
	}
	*u = URL(strings.TrimRight(string(whole), "/"))
	return nil
}

// Access is how to connect and log in to an HTTP server.
type Access struct {
	Username     string      `yaml:"username" doc:"User name for basic authentication."`
	Password     secret.Text `yaml:"password" doc:"The password, taken literally."`
	PasswordFrom *secret.Ref `yaml:"passwordFrom" doc:"Where the password is kept. It is read again after a 401."`
	OAuth        *OAuth      `yaml:"oauth" doc:"OAuth client credentials, in place of a user name and password."`
	TLS          TLS         `yaml:"tls" doc:"A private CA, a client certificate, or no host name check."`
}

// OAuth is the client credentials grant.
type OAuth struct {
	TokenURL         Endpoint    `yaml:"tokenUrl" required:"true" doc:"The token endpoint."`
	ClientID         string      `yaml:"clientId" required:"true" doc:"The client's id."`
	ClientSecret     secret.Text `yaml:"clientSecret" doc:"The client's secret, taken literally."`
	ClientSecretFrom *secret.Ref `yaml:"clientSecretFrom" doc:"Where the client's secret is kept."`
	Scopes           []string    `yaml:"scopes" doc:"The scopes to ask for."`
	Audience         string      `yaml:"audience" doc:"The audience to ask for, if the provider needs one."`
}

// TLS holds the settings for an https URL.
type TLS struct {
	CAFile            string `yaml:"caFile" doc:"PEM certificates to trust in place of the system's."`
	CertFile          string `yaml:"certFile" doc:"PEM client certificate. It is read for each new connection."`
	KeyFile           string `yaml:"keyFile" doc:"PEM key of the client certificate."`
	SkipHostnameCheck bool   `yaml:"skipHostnameCheck" doc:"Accept a certificate for any host name. Its chain is still verified."`
}

// Secrets lists the secrets that are kept outside the file.
func (a *Access) Secrets() []secret.Ref {
	var refs []secret.Ref
	if a.PasswordFrom != nil {
		refs = append(refs, *a.PasswordFrom)
	}
	if a.OAuth != nil && a.OAuth.ClientSecretFrom != nil {
		refs = append(refs, *a.OAuth.ClientSecretFrom)
	}
	return refs
}

func (a *Access) check(at yamlfile.At, server URL) {
	username := at.Key("username")
	switch hasPassword := at.Key("password").Set() || at.Key("passwordFrom").Set(); {
	case a.OAuth != nil:
		checkSecret(at.Key("oauth"), "clientSecret", a.OAuth.ClientSecretFrom)
		if username.Set() || hasPassword {
			at.Key("oauth").Errorf("cannot be used with a username or password; keep one way to log in")
		}
	case username.Set():
		checkSecret(at, "password", a.PasswordFrom)
	case hasPassword:
		username.Errorf("is missing; add the user that the password belongs to")
	}
	if (a.TLS.CertFile == "") != (a.TLS.KeyFile == "") {
		at.Key("tls").Errorf("needs both certFile and keyFile for a client certificate")
	}
	if a.TLS != (TLS{}) && strings.HasPrefix(string(server), "http:") {
		at.Key("tls").Errorf("has no effect on an http:// URL; use https://")
	}
}

// needLogin is for servers that answer nobody without one.
func needLogin(at yamlfile.At) {
	if !slices.ContainsFunc([]string{"username", "password", "passwordFrom", "oauth"}, func(key string) bool { return at.Key(key).Set() }) {
		at.Errorf("has no login; add username and password, or oauth")
	}
}

func checkSecret(at yamlfile.At, key string, from *secret.Ref) {
	exactlyOne(at, key, key+"From")
	if from != nil {
		exactlyOne(at.Key(key+"From"), "env", "file", "secretsManager", "ssm")
	}
}
