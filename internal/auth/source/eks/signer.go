package eks

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
)

// A signer is keys to sign with, and where they are good.
type signer struct {
	keys   aws.Credentials
	region string
	domain string // of the region's partition, such as amazonaws.com.cn
	sts    string // the host that EKS accepts in a token
	fips   bool
	// These are set if the user replaces EKS's address, or the system's CAs.
	eksEndpoint, ca string
}

func (c *caller) newSigner(ctx context.Context) (signer, error) {
	cfg, err := c.loadConfig(ctx)
	if err != nil {
		return signer{}, c.explain(err)
	}
	if cfg.Region == "" {
		return signer{}, diagnose.Usage("source eks needs {region}").Fix("Set it, or AWS_REGION, or give the profile one.")
	}
	if c.web.role != "" {
		cfg.Credentials = c.web.assume(cfg.Config, c.session)
	} else if usesProcess(cfg.Credentials) {
		cfg.Credentials, err = c.fromProcess(ctx, cfg.Config, &cfg.profile)
		if err != nil {
			return signer{}, err
		}
	}
	for _, next := range c.roles {
		next.SessionName = cmp.Or(next.SessionName, sessionKey.Default)
		cfg.Credentials = next.assume(cfg.Config, time.Hour)
	}
	s := signer{
		region: cfg.Region, ca: cfg.ca, eksEndpoint: c.eksEndpoint(ctx, cfg),
		fips: sts.NewFromConfig(cfg.Config).Options().EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled,
	}
	ctx, cancel := context.WithTimeout(ctx, issuer.Deadline)
	defer cancel()
	s.keys, err = cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return s, c.explain(err)
	}
	// The SDK does not read the end that `aws configure export-credentials` sets beside the keys.
	end, err := time.Parse(time.RFC3339, c.env.Vars.Get("AWS_CREDENTIAL_EXPIRATION"))
	if err == nil && s.keys.Source == config.CredentialsSourceName {
		s.keys.CanExpire, s.keys.Expires = true, end
	}
	err = s.locate(ctx)
	return s, err
}

// locate ignores endpoint overrides: EKS takes only the partition's own STS hosts.
func (s *signer) locate(ctx context.Context) error {
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &s.region, UseFIPS: &s.fips})
	if err != nil {
		return diagnose.Usage("{region}: %w", err)
	}
	s.sts = endpoint.URI.Host
	_, s.domain, _ = strings.Cut(s.sts, "."+s.region+".")
	return nil
}

// eksEndpoint returns the address that the user gave EKS, if any, in the CLI's order.
func (c *caller) eksEndpoint(ctx context.Context, cfg sdkConfig) string {
	ignored, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, cfg.ConfigSources)
	if ignored {
		return ""
	}
	ofService, _, _ := cfg.profile.GetServiceBaseEndpoint(ctx, "EKS")
	return cmp.Or(c.env.Vars.Get("AWS_ENDPOINT_URL_EKS"), c.env.Vars.Get("AWS_ENDPOINT_URL"), ofService, cfg.profile.BaseEndpoint)
}

func (c *caller) explain(err error) error {
	profile := c.profileName()
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	status := statusErrorOf(err)
	outage := diagnose.Unreachable(err) || status.Outage()
	ssoEnded := diagnose.Has[*ssocreds.InvalidTokenError](err) || says("cached SSO token") ||
		says("GetRoleCredentials") && says("Unauthorized")
	switch {
	case diagnose.Has[*diagnose.Error](err):
		return err
	case diagnose.Has[config.SharedConfigProfileNotExistError](err):
		return diagnose.Usage("there is no AWS profile %q", profile).Fix("Check {profile}, AWS_PROFILE and ~/.aws/config.")
	case diagnose.Has[config.AssumeRoleTokenProviderNotSetError](err):
		return diagnose.Usage("AWS profile %q asks for an MFA code", profile).
			Fix("Wrap the CLI, which can prompt: kubemint credential -- aws eks get-token …")
	case ssoEnded && !outage:
		return diagnose.SignIn("sign-in needed: the SSO session of AWS profile %q is missing or has ended", profile).
			Fix("Run: %s", diagnose.Command("aws", "sso", "login", "--profile", profile))
	case says("please reauthenticate"), says("load login token"), says("validate login token"):
		return diagnose.SignIn("sign-in needed: the login session of AWS profile %q is missing or has ended", profile).
			Fix("Run: %s", diagnose.Command("aws", "login", "--profile", profile))
	case says("no EC2 IMDS role found"):
		return diagnose.Issuer("AWS: no credentials were found in the environment, profile %q or an instance role", profile).
			Fix("Set {profile}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
	case status.Outage():
		err = errors.Join(err, status) // the first line is shown, and the status decides the class
	}
	const remedy = "Check {profile} and the AWS_* variables, and that role_arn trusts this caller and its external_id."
	secrets := append(redact.Variables(c.env.Vars), c.web.token, c.keys.SecretAccessKey, c.keys.SessionToken)
	return issuer.Explain("AWS", err, remedy, secrets)
}
