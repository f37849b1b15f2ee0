package webapi_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/webapi"
)

type identity struct {
	tls.Certificate
	certFile, keyFile string
}

// issue signs a certificate for the addresses. With no issuer it makes an authority.
func issue(t *testing.T, name string, issuer *identity, addresses ...net.IP) *identity {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: addresses,
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	signer := cmp.Or(issuer, &identity{Certificate: tls.Certificate{Leaf: template, PrivateKey: private}})
	cert, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	certPEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	pair, pairErr := tls.X509KeyPair(certPEM, keyPEM)
	if err := errors.Join(err, keyErr, pairErr); err != nil {
		t.Fatal(err)
	}
	saved := func(text []byte) string { // as Notepad would
		return write(t, filepath.Join(t.TempDir(), "file.pem"), "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	}
	return &identity{pair, saved(certPEM), saved(keyPEM)}
}

func TestTLS(t *testing.T) {
	ca, other := issue(t, "ca", nil), issue(t, "other", nil)
	named, misnamed, client := issue(t, "named", ca, net.IPv4(127, 0, 0, 1)), issue(t, "misnamed", ca), issue(t, "client", ca)
	for _, c := range []struct {
		name     string
		server   *identity
		clients  tls.ClientAuthType
		settings config.TLS
		want     string // in the error
	}{
		{"a private CA", named, 0, config.TLS{CAFile: ca.certFile}, ""},
		{"an unknown CA", named, 0, config.TLS{}, "unknown authority"},
		{"another host's name", misnamed, 0, config.TLS{CAFile: ca.certFile}, "cannot validate certificate"},
		{"no host name check", misnamed, 0, config.TLS{CAFile: ca.certFile, SkipHostnameCheck: true}, ""},
		{"the chain is still checked", misnamed, 0, config.TLS{CAFile: other.certFile, SkipHostnameCheck: true}, "unknown authority"},
		{"against the system's CAs too", misnamed, 0, config.TLS{SkipHostnameCheck: true}, "unknown authority"},
		{"a client certificate", named, tls.RequireAndVerifyClientCert, config.TLS{CAFile: ca.certFile, CertFile: client.certFile, KeyFile: client.keyFile}, ""},
		{"the wrong key", named, 0, config.TLS{CertFile: client.certFile, KeyFile: ca.keyFile}, "does not match"},
		{"a key as the CA", named, 0, config.TLS{CAFile: ca.keyFile}, "holds no PEM certificate"},
	} {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{c.server.Certificate}, ClientAuth: c.clients, ClientCAs: x509.NewCertPool()}
		server.TLS.ClientCAs.AddCert(ca.Leaf)
		server.StartTLS()
		api, err := webapi.New(webapi.Options{URL: config.URL(server.URL), Access: config.Access{TLS: c.settings}, Timeout: time.Minute})
		if err == nil {
			_, err = api.Get(t.Context(), "/")
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		server.Close()
	}
}
