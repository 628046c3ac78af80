package eks

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// networkOptions makes the SDK's calls keep the rules of package issuer.
func networkOptions(o *config.LoadOptions) error {
	o.Logger = logging.Nop{}
	o.HTTPClient = awshttp.NewBuildableClient().WithTimeout(issuer.Deadline).
		WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = issuer.AnswerTimeout })
	o.Retryer = newRetryer
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("NeedHTTPS", needHTTPS), middleware.Before)
	})
	return nil
}

// statusErrorOf returns the answer behind one of the SDK's errors, or the zero one.
func statusErrorOf(err error) *issuer.StatusError {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.Response.Response == nil {
		return &issuer.StatusError{}
	}
	return issuer.NewStatusError("AWS", failed.Response.Response, nil)
}

// newRetryer gives the SDK our pauses. By itself it ignores Retry-After.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = issuer.Tries
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			return issuer.Pause(attempt, statusErrorOf(err)), nil
		})
		outage := retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if status := statusErrorOf(err); status.Outage() {
				return aws.BoolTernary(status.Retryable())
			}
			return aws.UnknownTernary
		})
		o.Retryables = append([]retry.IsErrorRetryable{outage}, o.Retryables...)
	})
}

// needHTTPS keeps AWS_ENDPOINT_URL from sending secrets in the clear. The
// metadata services have no https, and the SDK has rules of its own for them.
func needHTTPS(
	ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
) (middleware.DeserializeOutput, middleware.Metadata, error) {
	service := awsmiddleware.GetServiceID(ctx)
	issues := service == "STS" || service == "Signin" || strings.HasPrefix(service, "SSO")
	req, ok := in.Request.(*smithyhttp.Request)
	if ok && issues && !spec.PrivateURL(req.URL) {
		return middleware.DeserializeOutput{}, middleware.Metadata{}, errors.New("the endpoint must be an https URL, unless it is on loopback")
	}
	return next.HandleDeserialize(ctx, in)
}
