package aks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/redact"
)

const configDirVar = "AZURE_CONFIG_DIR"

// azureCLI runs az itself. The SDK would give it this process's variables.
func (s settings) azureCLI() method {
	s.env.Vars = s.env.Vars.Without(environ.SpecVar)
	if dir := s.env.Vars.Get(configDirVar); dir != "" {
		s.env.Vars = append(s.env.Vars, configDirVar+"="+s.env.Abs(dir))
	}
	key := func() cachekey.Key {
		program, _ := s.env.LookPath("az")
		return cachekey.New(program).With(cachekey.Azure.Key(s.env, cachekey.Declared{}))
	}
	return method{source: credential.SourceFunc(s.askAz), key: key}
}

type azToken struct {
	AccessToken, Tenant string
	// An older az lacks this, and the token's own expiry then counts.
	ExpiresOn json.Number `json:"expires_on"`
}

func (s settings) askAz(ctx context.Context) (credential.Credential, error) {
	var choice []string
	if s.subscription != "" {
		choice = []string{"--subscription", s.subscription} // az takes only one of the two
	} else if s.tenant != "" {
		choice = []string{"--tenant", s.tenant}
	}
	token, err := s.runAz(ctx, choice...)
	if err != nil && strings.Contains(err.Error(), "Tenant shouldn't be specified") {
		// So says az as a managed identity, or in Cloud Shell.
		token, err = s.runAz(ctx)
	}
	// az answers with the tenant's ID, which cannot be compared with a domain.
	otherTenant := token.Tenant != "" && s.tenant != "" && !strings.Contains(s.tenant, ".") && !strings.EqualFold(token.Tenant, s.tenant)
	switch {
	case err != nil && strings.Contains(err.Error(), "az login"):
		return credential.Credential{}, diagnose.SignIn("sign-in needed: the Azure CLI has none that is current").Fix("Run: az login")
	case err != nil:
		const remedy = "Check that az is on PATH, and that `az account show` works."
		return credential.Credential{}, issuer.Explain("Azure CLI", err, remedy, redact.Variables(s.env.Vars))
	case otherTenant:
		return credential.Credential{}, diagnose.Failure("the Azure CLI's account is in tenant %s, not in %s", token.Tenant, s.tenant).
			Fix("Check {tenant_id}, or sign az in to that tenant.")
	}
	c := credential.Credential{Token: token.AccessToken}
	if seconds, err := token.ExpiresOn.Int64(); err == nil {
		c.Expiry = time.Unix(seconds, 0)
	}
	return c, nil
}

func (s settings) runAz(ctx context.Context, choice ...string) (token azToken, err error) {
	program, err := s.env.LookPath("az")
	if err != nil {
		return token, err
	}
	ctx, cancel := context.WithTimeout(ctx, issuer.Deadline)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "account", "get-access-token", "-o", "json", "--resource", s.server)
	cmd.Args = append(cmd.Args, choice...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = s.env.Vars, &stderr
	cmd.Dir = filepath.Dir(program)        // not a checkout, whose files Python might load
	cmd.WaitDelay = 100 * time.Millisecond // az leaves a child running for its telemetry
	output, err := cmd.Output()
	switch {
	case err != nil && ctx.Err() != nil:
		return token, fmt.Errorf("az did not answer: %w", ctx.Err())
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return token, errors.New(cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	case json.Unmarshal(output, &token) != nil || token.AccessToken == "":
		return token, errors.New("az printed no token")
	}
	return token, nil
}
