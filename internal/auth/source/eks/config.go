package eks

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

const (
	containerTokenVar = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"
	webTokenVar       = "AWS_WEB_IDENTITY_TOKEN_FILE"
)

// An sdkConfig is the SDK's configuration, with what it does not show of its inputs.
type sdkConfig struct {
	aws.Config
	profile config.SharedConfig
	ca      string
}

// checkProcess fails if the SDK would take something else from this process than the caller's variables say.
func (c *caller) checkProcess() error {
	passed := []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CREDENTIAL_EXPIRATION"}
	if keys := c.staticKeys(); keys.HasKeys() {
		passed = append(passed, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
	}
	return source.InProcess(c.env.Vars, []string{"AWS_*", "HOME", "USERPROFILE"}, passed...)
}

// staticKeys returns the spec's keys, or else those in the variables, unless the spec's profile beats them.
func (c *caller) staticKeys() aws.Credentials {
	if c.keys.HasKeys() || c.profile != "" {
		return c.keys
	}
	vars := c.env.Vars
	return aws.Credentials{
		AccessKeyID: vars.Get("AWS_ACCESS_KEY_ID"), SecretAccessKey: vars.Get("AWS_SECRET_ACCESS_KEY"),
		SessionToken: vars.Get("AWS_SESSION_TOKEN"), Source: config.CredentialsSourceName,
	}
}

func (c *caller) profileName() string {
	return cmp.Or(c.profile, c.env.Vars.Get("AWS_PROFILE"), c.env.Vars.Get("AWS_DEFAULT_PROFILE"), "default")
}

// loadConfig resolves every path against the caller's folder. The SDK would use this process's.
func (c *caller) loadConfig(ctx context.Context) (cfg sdkConfig, err error) {
	// A pipe has a program behind it, which may be waiting for a person.
	ctx, cancel := context.WithTimeout(ctx, c.execTimeout)
	defer cancel()
	err = c.withSharedFiles(ctx, func(files config.LoadSharedConfigOptions) error {
		// If the profile is needed, the second load says what is wrong with it.
		cfg.profile, _ = config.LoadSharedConfigProfile(ctx, c.profileName(), func(o *config.LoadSharedConfigOptions) { *o = files })
		return nil
	})
	if err != nil {
		return cfg, err
	}
	cfg.ca = c.ca
	bundle := cmp.Or(c.env.Vars.Get("AWS_CA_BUNDLE"), cfg.profile.CustomCABundle)
	if cfg.ca == "" && bundle != "" {
		data, err := fsutil.ReadAny(ctx, c.env.Abs(bundle))
		if err != nil {
			return cfg, environ.FileError("AWS_CA_BUNDLE or the profile's ca_bundle", err)
		}
		cfg.ca = string(data)
	}
	err = c.withSharedFiles(ctx, func(files config.LoadSharedConfigOptions) (err error) {
		cfg.Config, err = config.LoadDefaultConfig(ctx, networkOptions, c.accountOptions, func(o *config.LoadOptions) error {
			o.SharedConfigFiles, o.SharedCredentialsFiles = files.ConfigFiles, files.CredentialsFiles
			if cfg.ca != "" {
				o.CustomCABundle = strings.NewReader(cfg.ca)
			}
			return nil
		})
		return err
	})
	return cfg, err
}

func (c *caller) accountOptions(o *config.LoadOptions) error {
	o.Region, o.SharedConfigProfile = c.region, c.profile
	if keys := c.staticKeys(); keys.HasKeys() {
		o.Credentials = credentials.StaticCredentialsProvider{Value: keys}
	}
	// The SDK would take five minutes off a container's keys, and call those with less left expired.
	o.CredentialsCacheOptions = func(cache *aws.CredentialsCacheOptions) { cache.ExpiryWindow = 0 }
	o.WebIdentityRoleCredentialOptions = func(web *stscreds.WebIdentityRoleOptions) {
		if file, ok := web.TokenRetriever.(stscreds.IdentityTokenFile); ok {
			web.TokenRetriever = tokenFile(c.env.Abs(string(file)))
		}
	}
	if file := c.env.Vars.Get(containerTokenVar); file != "" {
		o.EndpointCredentialOptions = func(container *endpointcreds.Options) {
			container.AuthorizationTokenProvider = tokenFile(c.env.Abs(file))
		}
	}
	return nil
}

// A tokenFile gives the SDK a web identity token, or a container's token.
type tokenFile string

func (f tokenFile) GetIdentityToken() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), issuer.Deadline)
	defer cancel()
	return fsutil.ReadAny(ctx, string(f))
}

func (f tokenFile) GetToken() (string, error) {
	data, err := f.GetIdentityToken()
	return string(data), err
}

// withSharedFiles calls load with paths from which the config and credentials files can each be read once.
func (c *caller) withSharedFiles(ctx context.Context, load func(config.LoadSharedConfigOptions) error) error {
	paths := slices.Concat(c.configFiles, c.credentialsFiles)
	for i, path := range paths {
		// The SDK would pass over the missing file, and go on to another account.
		_, err := os.Stat(path)
		if err != nil && strings.HasPrefix(path, "/dev/fd/") {
			return diagnose.Usage("the AWS file %s is not open in this process", path).
				Fix("A shell's <(command) reaches only the program that the shell starts. Use a file, or credential_process.")
		}
		if !fsutil.IsStream(path) {
			continue
		}
		data, err := fsutil.ReadAny(ctx, path)
		if err != nil {
			return diagnose.Usage("%w", err).Fix("Check the program that writes to it.")
		}
		// The SDK takes only paths, and a new pipe keeps the keys off the disk.
		reader, writer, err := os.Pipe()
		if err != nil {
			return err
		}
		defer reader.Close()
		go func() {
			_, _ = writer.Write(data)
			_ = writer.Close()
		}()
		paths[i] = fmt.Sprintf("/dev/fd/%d", reader.Fd())
	}
	return load(config.LoadSharedConfigOptions{ConfigFiles: paths[:len(c.configFiles)], CredentialsFiles: paths[len(c.configFiles):]})
}
