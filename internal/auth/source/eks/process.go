package eks

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
)

// usesProcess reports whether the chain that the SDK chose starts at a profile's credential_process.
func usesProcess(provider aws.CredentialsProvider) bool {
	chain, ok := provider.(aws.CredentialProviderSource)
	return ok && slices.Contains(chain.ProviderSources(), aws.CredentialSourceProcess)
}

// fromProcess builds that chain again, since the SDK would run the program in
// this process's folder, with its variables, and under the deadline for the network.
func (c *caller) fromProcess(ctx context.Context, cfg aws.Config, profile *config.SharedConfig) (aws.CredentialsProvider, error) {
	var err error
	if profile.Source != nil {
		cfg.Credentials, err = c.fromProcess(ctx, cfg, profile.Source)
	} else {
		cfg.Credentials, err = c.runProcess(ctx, profile)
	}
	if err != nil || profile.RoleARN == "" {
		return cfg.Credentials, err
	}
	life := max(aws.ToDuration(profile.RoleDurationSeconds), stscreds.DefaultDuration)
	return role{ARN: profile.RoleARN, SessionName: profile.RoleSessionName, ExternalID: profile.ExternalID}.assume(cfg, life), nil
}

func (c *caller) runProcess(ctx context.Context, profile *config.SharedConfig) (aws.CredentialsProvider, error) {
	command := processcreds.NewCommandBuilderFunc(func(ctx context.Context) (*exec.Cmd, error) {
		cmd, err := processcreds.DefaultNewCommandBuilder{Args: []string{profile.CredentialProcess}}.NewCommand(ctx)
		if err != nil {
			return nil, err
		}
		cmd.Env = c.env.Vars.Without(environ.SpecVar)
		cmd.WaitDelay = time.Second // the shell's children may keep its output open
		if _, err := os.Stat(c.env.Dir); err == nil {
			cmd.Dir = c.env.Dir
		}
		return cmd, nil
	})
	overdue := diagnose.Failure("the credential_process of AWS profile %q did not finish in %s, which is {exec_timeout}",
		profile.Profile, c.execTimeout).Fix("If it waits for a sign-in, sign in first or allow more time.")
	ctx, cancel := context.WithTimeoutCause(ctx, c.execTimeout, overdue)
	defer cancel()
	const noTimeout = -1
	keys, err := processcreds.NewProviderCommand(command, func(o *processcreds.Options) { o.Timeout = noTimeout }).Retrieve(ctx)
	switch {
	case err == nil:
		return credentials.StaticCredentialsProvider{Value: keys}, nil
	case errors.Is(context.Cause(ctx), overdue):
		return nil, overdue
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	// The SDK's error quotes the program's output.
	return nil, diagnose.Issuer("the credential_process of AWS profile %q gave no credentials", profile.Profile).
		Fix("Run it by hand to see what it needs.")
}
