// Package fakesqs simulates SQS's GetQueueAttributes.
package fakesqs

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spillway/spillway/internal/sandbox"
)

// A Queue is one queue's counts. A negative one is left out of replies.
type Queue struct{ Visible, InFlight, Delayed int }

// SQS holds the queues of the sandbox's account.
type SQS struct {
	mu     sync.Mutex
	queues map[string]Queue // by ARN
}

// New adds SQS to aws.
func New(aws *sandbox.AWS) *SQS {
	s := &SQS{queues: map[string]Queue{}}
	sandbox.JSON(aws, "sqs:GetQueueAttributes", s.get)
	return s
}

func arn(region, path string) string {
	return "arn:aws:sqs:" + region + strings.ReplaceAll(path, "/", ":")
}

// Set creates or replaces a queue in a region.
func (s *SQS) Set(region, name string, q Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[arn(region, "/"+sandbox.Account+"/"+name)] = q
}

type request struct {
	QueueURL       string `json:"QueueUrl"`
	AttributeNames []string
}

type reply struct {
	Attributes map[string]string `json:",omitempty"`
}

// get looks in the region that the request was signed for, whatever host the URL names.
func (s *SQS) get(call *sandbox.Call, in request) (reply, error) {
	address, err := url.Parse(in.QueueURL)
	if err != nil {
		return reply{}, &sandbox.Error{Code: "InvalidAddress", Message: "the address is not valid for this endpoint"}
	}
	id := arn(call.Region, address.Path)
	if err := call.Authorize(id); err != nil {
		return reply{}, err
	}
	s.mu.Lock()
	q, found := s.queues[id]
	s.mu.Unlock()
	if !found {
		return reply{}, &sandbox.Error{Code: "com.amazonaws.sqs#QueueDoesNotExist", Message: "The specified queue does not exist."}
	}
	out := reply{map[string]string{}}
	for ending, n := range map[string]int{"": q.Visible, "NotVisible": q.InFlight, "Delayed": q.Delayed} {
		if name := "ApproximateNumberOfMessages" + ending; n >= 0 && (slices.Contains(in.AttributeNames, name) || slices.Contains(in.AttributeNames, "All")) {
			out.Attributes[name] = strconv.Itoa(n)
		}
	}
	return out, nil
}
