// Package cloud holds what every AWS client here shares: identities and the meaning of errors.
package cloud

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Code is the AWS error code in err, or "" if AWS did not answer.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Denied reports whether IAM refused the call.
func Denied(err error) bool { return strings.HasPrefix(Code(err), "AccessDenied") }

// Throttled reports whether AWS refused the call for its rate.
func Throttled(err error) bool {
	_, ok := retry.DefaultThrottleErrorCodes[Code(err)]
	return ok
}

// Brief drops the SDK's wrapping from an error of AWS or the network. The request id in it differs each
// time, which would make one lasting fault look like many. A failure to get credentials keeps it, since it names that step.
func Brief(err error) error {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return brief{api}
	}
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok && !strings.Contains(err.Error(), "credentials") {
		return unsent.Err
	}
	return err
}

type brief struct{ smithy.APIError }

func (b brief) Error() string { return b.ErrorCode() + ": " + b.ErrorMessage() }
