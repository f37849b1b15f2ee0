package agent

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// terminate calls ec2:TerminateInstances by hand, since the SDK's ec2 module would double the binary.
func (c *clients) terminate(ctx context.Context, id string) error {
	options := c.groups.Options()
	resolved, err := options.EndpointResolverV2.ResolveEndpoint(ctx, autoscaling.EndpointParameters{Region: &options.Region, Endpoint: c.config.BaseEndpoint})
	if err != nil {
		return err
	}
	if c.config.BaseEndpoint == nil {
		resolved.URI.Host = strings.Replace(resolved.URI.Host, "autoscaling.", "ec2.", 1)
	}
	body := url.Values{"Action": {"TerminateInstances"}, "Version": {"2016-11-15"}, "InstanceId.1": {id}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, resolved.URI.String(), strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	keys, err := options.Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	if err := v4.NewSigner().SignHTTP(ctx, keys, request, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "ec2", options.Region, time.Now()); err != nil {
		return err
	}
	reply, err := options.HTTPClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	var refusal struct {
		Code string `xml:"Errors>Error>Code"`
	}
	_ = xml.NewDecoder(io.LimitReader(reply.Body, 64<<10)).Decode(&refusal) // the status alone will do
	return fmt.Errorf("TerminateInstances: HTTP %d %s", reply.StatusCode, refusal.Code)
}
