package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// These calls use the SDK's signer but not its SSM, Secrets Manager, S3 and EC2
// packages, whose start-up tables would cost every idle agent many MiB.

// Parameter reads an SSM parameter, by name or ARN.
func (a *Accounts) Parameter(ctx context.Context, name string) (string, error) {
	var out struct{ Parameter struct{ Value *string } }
	err := callJSON(ctx, a, service{"ssm", "SSM"}, "AmazonSSM.GetParameter", name, struct {
		Name           string
		WithDecryption bool
	}{name, true}, &out)
	if err == nil && out.Parameter.Value == nil {
		err = errors.New("the reply holds no value")
	}
	return aws.ToString(out.Parameter.Value), err
}

// Secret reads a Secrets Manager secret, by name or ARN.
func (a *Accounts) Secret(ctx context.Context, name string) (string, error) {
	var out struct {
		SecretString string
		SecretBinary []byte
	}
	err := callJSON(ctx, a, service{"secretsmanager", "Secrets Manager"}, "secretsmanager.GetSecretValue", name, struct {
		ID string `json:"SecretId"`
	}{name}, &out)
	return cmp.Or(out.SecretString, string(out.SecretBinary)), err
}

// Object reads at most limit bytes of an S3 object.
func (a *Accounts) Object(ctx context.Context, bucket, key string, limit int64) ([]byte, error) {
	r := request{service: service{"s3", "S3"}, method: http.MethodGet, path: httpbinding.EscapePath("/"+bucket+"/"+key, false), limit: limit}
	data, header, err := a.send(ctx, r)
	if r.region = header.Get("X-Amz-Bucket-Region"); err != nil && r.region != "" && r.region != a.base.Region {
		data, _, err = a.send(ctx, r)
	}
	return data, err
}

// Terminate ends an EC2 instance.
func (a *Accounts) Terminate(ctx context.Context, instanceID string) error {
	form := url.Values{"Action": {"TerminateInstances"}, "Version": {"2016-11-15"}, "InstanceId.1": {instanceID}}
	_, _, err := a.send(ctx, request{service: service{"ec2", "EC2"}, method: http.MethodPost, path: "/", body: []byte(form.Encode()), limit: 1 << 20})
	return err
}

type service struct{ name, sdkID string }

type request struct {
	service
	region, method, path, target string
	body                         []byte
	limit                        int64
}

func callJSON[In, Out any](ctx context.Context, a *Accounts, s service, target, resource string, in In, out *Out) error {
	parsed, _ := arn.Parse(resource) // a plain name is in the default region
	body, _ := json.Marshal(in)      // strings and booleans
	data, _, err := a.send(ctx, request{service: s, region: parsed.Region, method: http.MethodPost, path: "/", target: target, body: body, limit: 1 << 20})
	if err == nil && json.Unmarshal(data, out) != nil {
		return errors.New("the reply is not JSON") // the decoder's message could quote the secret
	}
	return err
}

const storedTimeout = 10 * time.Second

func (a *Accounts) send(ctx context.Context, r request) ([]byte, http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, storedTimeout)
	defer cancel()
	config, err := a.Config(Identity{Region: r.region})
	if err != nil {
		return nil, nil, err
	}
	req, err := r.sign(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	client := config.HTTPClient
	if client == nil {
		client = awshttp.NewBuildableClient()
	}
	reply, err := client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(io.LimitReader(reply.Body, r.limit))
	if err != nil || reply.StatusCode == http.StatusOK {
		return data, reply.Header, err
	}
	var refusal struct {
		Code    string `json:"__type"`
		Message string
		EC2     struct{ Code, Message string } `xml:"Errors>Error"`
	}
	_, _ = json.Unmarshal(data, &refusal), xml.Unmarshal(data, &refusal) // S3 and EC2 refuse in XML, the others in JSON
	code := refusal.Code[strings.LastIndex(refusal.Code, "#")+1:]
	return nil, reply.Header, Brief(&smithy.GenericAPIError{Code: cmp.Or(code, refusal.EC2.Code, reply.Status), Message: cmp.Or(refusal.Message, refusal.EC2.Message)})
}

func (r request) sign(ctx context.Context, config aws.Config) (*http.Request, error) {
	endpoint, err := r.endpoint(ctx, config)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, strings.TrimRight(endpoint, "/")+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Close = true // these calls are rare
	sum := sha256.Sum256(r.body)
	hash := hex.EncodeToString(sum[:])
	req.Header.Set("X-Amz-Content-Sha256", hash)
	if r.target != "" {
		req.Header.Set("X-Amz-Target", r.target)
		req.Header.Set("Content-Type", "application/x-amz-json-1.1")
	} else if r.body != nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	credentials, err := config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("get AWS credentials: %w", err)
	}
	return req, signer.NewSigner().SignHTTP(ctx, credentials, req, hash, r.name, config.Region, time.Now(),
		func(o *signer.SignerOptions) { o.DisableURIPathEscaping = true })
}

// endpoint follows the SDK's order: the service's own override, the general one, then the region's.
func (s service) endpoint(ctx context.Context, config aws.Config) (string, error) {
	type overrides interface {
		GetServiceBaseEndpoint(ctx context.Context, sdkID string) (string, bool, error)
	}
	for _, source := range config.ConfigSources {
		if source, ok := source.(overrides); ok {
			if override, found, err := source.GetServiceBaseEndpoint(ctx, s.sdkID); found || err != nil {
				return override, err
			}
		}
	}
	if config.BaseEndpoint != nil {
		return *config.BaseEndpoint, nil
	}
	// STS is linked anyway, and its resolver knows each partition's domain.
	fips := sts.NewFromConfig(config).Options().EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled
	resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &config.Region})
	host := s.name
	if fips {
		host += "-fips"
	}
	return "https://" + host + strings.TrimPrefix(resolved.URI.Host, "sts"), err
}
