package cloud

import (
	"context"
	"io"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// plainBody hides the WriteTo of a request's body. The SDK closes the body once the reply's
// head is in, and its WriteTo then fails. On a busy host net/http may not have made its last
// read yet, and takes that failure as a reason to drop the connection in the middle of a good reply.
func plainBody(stack *middleware.Stack) error {
	hide := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (_ middleware.DeserializeOutput, _ middleware.Metadata, err error) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			if body, ok := request.GetStream().(io.ReadSeeker); ok {
				if in.Request, err = request.SetStream(struct{ io.ReadSeeker }{body}); err != nil {
					return middleware.DeserializeOutput{}, middleware.Metadata{}, err
				}
			}
		}
		return next.HandleDeserialize(ctx, in)
	}
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("PlainBody", hide), middleware.After)
}
