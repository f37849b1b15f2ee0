package cloud_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/sandbox"
)

func TestARequestBodyEndsCleanlyAfterItsReplyHasBegun(t *testing.T) {
	var body io.Reader
	base := sandbox.NewAWS().Config()
	base.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		_, err := io.CopyN(io.Discard, body, r.ContentLength)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, err
	})
	config, err := cloud.NewAccounts(base).Config(cloud.Identity{})
	if err == nil {
		_, err = ecs.NewFromConfig(config).DescribeServices(t.Context(), &ecs.DescribeServicesInput{Services: []string{"a"}})
	}
	if err == nil {
		_, err = io.Copy(io.Discard, body) // as net/http does, to see that nothing is left
	}
	if err != nil {
		t.Error(err)
	}
}
