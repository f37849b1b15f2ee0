package sandbox

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// A Server serves a handler on a free loopback port.
type Server struct {
	URL    string
	server *http.Server
}

// Serve starts a Server.
func Serve(handler http.Handler) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{"http://" + listener.Addr().String(), &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	go func() { _ = s.server.Serve(listener) }() // ends on Close
	return s, nil
}

// Close drops every connection at once, as a host that dies does.
func (s *Server) Close() { _ = s.server.Close() }

// Config points the AWS SDK at endpoint with dummy keys. It reads no environment,
// so it cannot reach a real account.
func Config(endpoint string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider("sandbox", "sandbox", ""),
	}
}

// Environ is this process's environment with every AWS setting replaced, so
// that a child process talks to endpoint and nothing else.
func Environ(endpoint string) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") })
	return append(env,
		"AWS_ACCESS_KEY_ID=sandbox", "AWS_SECRET_ACCESS_KEY=sandbox", "AWS_REGION="+Region,
		"AWS_ENDPOINT_URL="+endpoint, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
}

// Config points the AWS SDK at a with no socket between them, which lets a test run in virtual time.
func (a *AWS) Config() aws.Config {
	config := Config("http://127.0.0.1:1")
	config.HTTPClient = &http.Client{Transport: InMemory{a}}
	return config
}

// InMemory is a transport that calls a handler directly.
type InMemory struct{ Handler http.Handler }

// RoundTrip implements http.RoundTripper.
func (m InMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	served := r.Clone(r.Context())
	served.RequestURI = r.URL.RequestURI()
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	reply := httptest.NewRecorder()
	m.Handler.ServeHTTP(reply, served)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response := reply.Result()
	response.Request = r
	return response, nil
}
