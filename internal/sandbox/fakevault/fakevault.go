// Package fakevault simulates the places that secrets and configurations are read from, and the roles that are assumed.
package fakevault

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
)

// A Vault is Secrets Manager, SSM Parameter Store, S3 and STS.
type Vault struct {
	mu     sync.Mutex
	values map[string]string // by ARN
}

const where = sandbox.Region + ":" + sandbox.Account

func parameterARN(name string) string {
	return "arn:aws:ssm:" + where + ":parameter/" + strings.TrimPrefix(name, "/")
}

// Secrets Manager adds six random characters to a name.
func secretARN(name string) string {
	return "arn:aws:secretsmanager:" + where + ":secret:" + name + "-Ab12Cd"
}
func objectARN(path string) string { return "arn:aws:s3:::" + path }

// SetParameter stores an SSM parameter.
func (v *Vault) SetParameter(name, value string) { v.set(parameterARN(name), value) }

// SetSecret stores a secret.
func (v *Vault) SetSecret(name, value string) { v.set(secretARN(name), value) }

// SetObject stores an S3 object.
func (v *Vault) SetObject(bucket, key, value string) { v.set(objectARN(bucket+"/"+key), value) }

func (v *Vault) set(arn, value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.values[arn] = value
}

func (v *Vault) get(call *sandbox.Call, name string, arnOf func(string) string, missing *sandbox.Error) (string, error) {
	if !strings.HasPrefix(name, "arn:") {
		name = arnOf(name)
	}
	if err := call.Authorize(name); err != nil {
		return "", err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	value, ok := v.values[name]
	if !ok {
		return "", missing
	}
	return value, nil
}

// AccessKey is the key of calls that are made as a role.
func AccessKey(roleARN string) string {
	return strings.NewReplacer("/", "-", ":", "-").Replace(roleARN)
}

// New adds the four services to aws.
func New(aws *sandbox.AWS) *Vault {
	v := &Vault{values: map[string]string{}}
	type parameter struct{ Parameter struct{ Value string } }
	sandbox.JSON(aws, "ssm:GetParameter", func(call *sandbox.Call, in struct{ Name string }) (out parameter, err error) {
		out.Parameter.Value, err = v.get(call, in.Name, parameterARN, &sandbox.Error{Code: "ParameterNotFound"})
		return out, err
	})
	sandbox.JSON(aws, "secretsmanager:GetSecretValue", func(call *sandbox.Call, in struct{ SecretID string }) (out struct{ SecretString string }, err error) {
		out.SecretString, err = v.get(call, in.SecretID, secretARN, &sandbox.Error{Code: "ResourceNotFoundException", Message: "no such secret"})
		return out, err
	})
	sandbox.Objects(aws, func(call *sandbox.Call, path string) ([]byte, error) {
		value, err := v.get(call, path, objectARN, &sandbox.Error{Status: http.StatusNotFound, Code: "NoSuchKey", Message: "no such key"})
		return []byte(value), err
	})
	type session struct {
		Key     string    `xml:"Credentials>AccessKeyId"`
		Secret  string    `xml:"Credentials>SecretAccessKey"`
		Token   string    `xml:"Credentials>SessionToken"`
		Expires time.Time `xml:"Credentials>Expiration"`
	}
	sandbox.Query(aws, "sts:AssumeRole", "2011-06-15", func(call *sandbox.Call, in url.Values) (session, error) {
		role := in.Get("RoleArn")
		return session{AccessKey(role), "sandbox", "sandbox", time.Now().Add(time.Hour).UTC()}, call.Authorize(role)
	})
	return v
}
