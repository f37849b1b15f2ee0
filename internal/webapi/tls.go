package webapi

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spillway/spillway/internal/config"
)

// transport takes no proxy from the environment, which would hand it the password of an http:// URL.
// It speaks HTTP/1.1, where a request that times out takes its dead connection with it.
func transport(c *tls.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: c, TLSHandshakeTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8, IdleConnTimeout: 90 * time.Second}
}

// tlsConfigs returns the settings for the server and for its OAuth provider, which may be public or private.
func tlsConfigs(t config.TLS) (server, provider *tls.Config, err error) {
	server, provider = &tls.Config{}, &tls.Config{}
	if t.CAFile != "" {
		pem, err := readPEM(t.CAFile)
		if err != nil {
			return nil, nil, err
		}
		if server.RootCAs = x509.NewCertPool(); !server.RootCAs.AppendCertsFromPEM(pem) {
			return nil, nil, fmt.Errorf("%s holds no PEM certificate", t.CAFile)
		}
		if provider.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, nil, err
		}
		provider.RootCAs.AppendCertsFromPEM(pem)
	}
	if t.CertFile != "" {
		server.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return keyPair(t) }
		if _, err := keyPair(t); err != nil {
			return nil, nil, err
		}
	}
	if t.SkipHostnameCheck {
		server.InsecureSkipVerify = true // replaced by the check below
		server.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: server.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return server, provider, nil
}

func keyPair(t config.TLS) (*tls.Certificate, error) {
	cert, err := readPEM(t.CertFile)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(t.KeyFile)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", t.CertFile, t.KeyFile, err)
	}
	return &pair, nil
}

// readPEM drops a byte-order mark, behind which the first block would be missed.
func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}
