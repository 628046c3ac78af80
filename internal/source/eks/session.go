package eks

import (
	"cmp"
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
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/issuer"
	"github.com/kubemint/kubemint/internal/netutil"
	"github.com/kubemint/kubemint/internal/redact"
	"github.com/kubemint/kubemint/internal/source"
)

// A session is keys to sign with, and where they are good.
type session struct {
	keys   aws.Credentials
	region string
	domain string // of the region's partition, such as amazonaws.com.cn
	sts    string // the host that EKS accepts in a token
	fips   bool
}

func (c *caller) signIn(ctx context.Context) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, issuer.Deadline)
	defer cancel()
	defer source.Enter(c.env)()
	cfg, err := config.LoadDefaultConfig(ctx, c.options()...)
	if err != nil {
		return session{}, c.explain(err)
	}
	if cfg.Region == "" {
		return session{}, diagnose.Usage("source eks needs region").Fix("Set it, or AWS_REGION, or give the profile one.")
	}
	client := sts.NewFromConfig(cfg)
	if c.role != "" {
		cfg.Credentials = stscreds.NewAssumeRoleProvider(client, c.role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.Duration = c.session, time.Hour
			if c.external != "" {
				o.ExternalID = &c.external
			}
		})
	}
	s := session{region: cfg.Region, fips: client.Options().EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled}
	if s.keys, err = cfg.Credentials.Retrieve(ctx); err != nil {
		return s, c.explain(err)
	}
	// The SDK does not read the end that `aws configure export-credentials` sets beside the keys.
	if end, err := time.Parse(time.RFC3339, c.env.Vars.Get("AWS_CREDENTIAL_EXPIRATION")); err == nil && s.keys.Source == config.CredentialsSourceName {
		s.keys.CanExpire, s.keys.Expires = true, end
	}
	return s, s.locate(ctx)
}

// locate ignores endpoint overrides: EKS takes only the partition's own STS hosts.
func (s *session) locate(ctx context.Context) error {
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &s.region, UseFIPS: &s.fips})
	if err != nil {
		return diagnose.Usage("region: %w", err)
	}
	s.sts = endpoint.URI.Host
	_, s.domain, _ = strings.Cut(s.sts, "."+s.region+".")
	return nil
}

func (c *caller) options() []func(*config.LoadOptions) error {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.region),
		config.WithSharedConfigProfile(c.profile),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(issuer.TryTimeout)),
		config.WithRetryer(newRetryer),
		config.WithAPIOptions([]func(*middleware.Stack) error{needHTTPS}),
	}
	if c.ca != "" {
		options = append(options, config.WithCustomCABundle(strings.NewReader(c.ca)))
	}
	return options
}

func responseOf(err error) *http.Response {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil && failed.Response.StatusCode != 0 {
		return failed.Response.Response
	}
	return nil
}

// newRetryer makes the SDK retry as the other sources do. By itself it ignores Retry-After.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = issuer.Tries
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			return issuer.Pause(max(attempt-1, 0), responseOf(err)), nil //nolint:bodyclose // the SDK has closed it
		})
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if resp := responseOf(err); resp != nil && resp.StatusCode >= http.StatusTooManyRequests { //nolint:bodyclose // as above
				return aws.BoolTernary(issuer.Busy(resp))
			}
			return aws.UnknownTernary
		})}, o.Retryables...)
	})
}

// needHTTPS keeps AWS_ENDPOINT_URL from sending secrets in the clear. The
// metadata services have no https, and the SDK has rules of its own for them.
func needHTTPS(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("NeedHTTPS",
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			service := awsmiddleware.GetServiceID(ctx)
			if req, ok := in.Request.(*smithyhttp.Request); ok && (service == sts.ServiceID || strings.HasPrefix(service, "SSO")) && !netutil.Private(req.URL) {
				return middleware.DeserializeOutput{}, middleware.Metadata{}, errors.New("the endpoint must be an https URL, unless it is on loopback")
			}
			return next.HandleDeserialize(ctx, in)
		}), middleware.Before)
}

func (c *caller) explain(err error) error {
	profile := cmp.Or(c.profile, c.env.Vars.Get("AWS_PROFILE"), "default")
	text := err.Error()
	switch {
	case diagnose.Has[config.SharedConfigProfileNotExistError](err):
		return diagnose.Usage("there is no AWS profile %q", profile).Fix("Check profile, AWS_PROFILE and ~/.aws/config.")
	case diagnose.Has[config.AssumeRoleTokenProviderNotSetError](err):
		return diagnose.Usage("AWS profile %q asks for an MFA code", profile).Fix("Wrap the CLI, which can prompt: kubemint credential -- aws eks get-token …")
	case diagnose.Has[*processcreds.ProviderError](err):
		// The SDK's error quotes the program's output.
		return diagnose.Issuer("the credential_process of AWS profile %q gave no credentials", profile).Fix("Run it by hand to see what it needs.")
	case diagnose.Unreachable(err):
	case diagnose.Has[*ssocreds.InvalidTokenError](err), strings.Contains(text, "cached SSO token"), strings.Contains(text, "GetRoleCredentials") && strings.Contains(text, "Unauthorized"):
		return diagnose.SignIn("sign-in needed: the SSO session of AWS profile %q is missing or has ended", profile).
			Fix("Run: %s", diagnose.Command("aws", "sso", "login", "--profile", profile))
	}
	if strings.Contains(text, "no EC2 IMDS role found") {
		return diagnose.Issuer("AWS: no credentials were found in the environment, profile %q or an instance role", profile).
			Fix("Set profile, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
	}
	return issuer.Explain("AWS", err, "Check profile and the AWS_* variables, and that role_arn trusts this caller and its external_id.", redact.Variables(c.env.Vars))
}
