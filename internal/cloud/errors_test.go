package cloud_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/sandbox"
)

func TestBriefLeavesTheCauseOfANetworkFault(t *testing.T) {
	config, refused := cloud.NoRetries(sandbox.NewAWS().Config()), errors.New("connection refused")
	config.HTTPClient = smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) { return nil, refused })
	_, err := ecs.NewFromConfig(config).DescribeServices(t.Context(), &ecs.DescribeServicesInput{Services: []string{"a"}})
	if got := cloud.Brief(err); got.Error() != refused.Error() {
		t.Errorf("got %v", got)
	}
}
