package config

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/yamlfile"
)

// An SQSQueue is a standard or FIFO queue. Once checked, its Account is the one to read it as.
type SQSQueue struct {
	URL            QueueURL `yaml:"queueUrl" required:"true" doc:"The queue's URL. Its region is the one that is asked."`
	IncludeDelayed bool     `yaml:"includeDelayed" doc:"Also count messages whose delay has not ended."`
	Account
}

// A QueueURL is an SQS queue's URL, and its parts.
type QueueURL struct {
	Text        string
	Region      string // empty if the host names none, as an emulator's does
	Owner, Name string // the account's number, and the queue's name in it
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *QueueURL) UnmarshalText(text []byte) error {
	const form = "write it like https://sqs.eu-west-1.amazonaws.com/123456789012/orders"
	var address URL
	if strings.HasPrefix(string(text), "arn:") {
		return errors.New("is an ARN, not a queue's URL; " + form)
	} else if address.UnmarshalText(text) != nil {
		return errors.New("is not a queue's URL; " + form)
	}
	parsed, _ := url.Parse(string(address)) // it was just parsed
	owner, name, _ := strings.Cut(strings.TrimPrefix(parsed.Path, "/"), "/")
	if len(owner) != 12 || !onlyOf(owner, digits) || name == "" {
		return errors.New("must end in the account's 12 digits and the queue's name; " + form)
	} else if len(name) > 80 || !isName(strings.TrimSuffix(name, ".fifo"), "-_") {
		return errors.New("does not end in a queue's name; those have up to 80 letters, digits, - and _, and may end in .fifo")
	}
	*u = QueueURL{Text: string(address), Region: regionOfHost(strings.ToLower(parsed.Hostname())), Owner: owner, Name: name}
	return nil
}

// regionOfHost knows the usual, FIPS, dual-stack, VPC and legacy endpoints.
func regionOfHost(host string) string {
	if host == "queue.amazonaws.com" {
		return "us-east-1"
	}
	if m := sqsHost.FindStringSubmatch(host); m != nil {
		return m[1] + m[2]
	}
	return ""
}

var sqsHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z-]+-\d+)\.|^([a-z-]+-\d+)\.queue\.`)

func (q *SQSQueue) check(in scope, at yamlfile.At) {
	q.Account.check(at)
	if q.Region = cmp.Or(q.Region, q.URL.Region); q.URL.Region != "" && q.Region != q.URL.Region {
		at.Key("region").Errorf("is %s, but the queue's URL is in %s; remove it", q.Region, q.URL.Region)
	}
	q.inherit(in.service.Account)
}

func (q *SQSQueue) identity() string                 { return q.Region + q.URL.Owner + q.URL.Name }
func (q *SQSQueue) interval(c *Config) time.Duration { return c.AWS.SQSInterval }

// inherit takes from a service the region and the role that a source does not name.
func (a *Account) inherit(service Account) {
	if a.Region = cmp.Or(a.Region, service.Region); a.RoleARN == "" {
		a.RoleARN, a.ExternalID = service.RoleARN, service.ExternalID
	}
}
