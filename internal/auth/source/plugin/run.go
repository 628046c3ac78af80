package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/base/yamlutil"
)

const maxOutput = 1 << 20

var errTooLarge = errors.New("it printed more than 1 MiB")

// Credential runs the plugin. Whichever version it answers in is accepted.
func (p *plugin) Credential(ctx context.Context) (credential.Credential, error) {
	timeout := p.in.Spec.Duration(TimeoutKey)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not finish in %s, which is exec_timeout", timeout))
	defer cancel()
	version := cmp.Or(fullVersion(p.APIVersion), p.in.Client.APIVersion, credential.V1beta1)
	a, err := p.run(ctx, version)
	if err != nil && ctx.Err() == nil && p.APIVersion == "" && a.mayRefuseVersion() {
		other := map[string]string{credential.V1: credential.V1beta1, credential.V1beta1: credential.V1}[version]
		a, err = p.run(ctx, other)
	}
	c, failure := p.judge(ctx, a, err)
	if failure != nil {
		return credential.Credential{}, failure
	}
	var answered struct{ APIVersion string }
	if _ = json.Unmarshal(a.output, &answered); p.Strict && answered.APIVersion != "" && answered.APIVersion != version {
		return credential.Credential{}, diagnose.Failure("plugin %s answers the wrong version: %.60q, where the kubeconfig asks for %.60q",
			p.name(), answered.APIVersion, version).
			Fix("kubectl and the providers refuse that. Set apiVersion to what it answers, or put `kubemint credential --` in front of it.")
	}
	return c, nil
}

// judge returns the credential of an attempt that ended with err, or says what went wrong.
func (p *plugin) judge(ctx context.Context, a attempt, err error) (c credential.Credential, _ *diagnose.Error) {
	said, shown := a.said, ""
	if p.in.Stderr != nil {
		said, shown = "", a.said
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return c, diagnose.Issuer("plugin %s was stopped: %s%s", p.name(), context.Cause(ctx).Error(), said).Shown(shown).
			Fix("If it waits for a sign-in, sign in first or allow more time.")
	case a.exitCode == 3 && p.name() == "kubemint":
		return c, diagnose.SignIn("plugin %s needs a sign-in%s", p.name(), said).Shown(shown)
	case err != nil:
		return c, diagnose.Issuer("plugin %s failed: %w%s", p.name(), err, said).Shown(shown).
			Fix("Run it by hand to see what it needs; often that is a new sign-in.")
	}
	c, err = credential.ParseReply(a.output)
	if err != nil {
		return c, diagnose.Issuer("plugin %s gave no credential: %w%s", p.name(), err, said).Shown(shown).
			Fix("It must print an ExecCredential and nothing else. For aws, add --output json and drop --query.")
	}
	// That is how a plugin forbids caching. kubectl uses the credential once, and so do we.
	if now := time.Now(); !c.Expiry.IsZero() && c.Expiry.Before(now) {
		c.Expiry, c.RenewAt = time.Time{}, now
	}
	return c, nil
}

// An attempt is one run of the plugin.
type attempt struct {
	output     []byte
	said       string // the end of its stderr, unless that was the terminal
	exitCode   int
	atTerminal bool
	took       time.Duration
}

// mayRefuseVersion keeps other failures from being run twice: a second wrong
// password counts toward a lockout. At a terminal we cannot read the complaint,
// but can tell that nobody had time to type.
func (a attempt) mayRefuseVersion() bool {
	if a.atTerminal {
		return a.took < time.Second
	}
	return slices.ContainsFunc([]string{"v1beta1", "k8s.io/v1", "apiversion", "api version", "unsupported version"},
		func(hint string) bool { return strings.Contains(strings.ToLower(a.said), hint) })
}

func (p *plugin) run(ctx context.Context, version string) (attempt, error) {
	stdout := &capped{}
	stderr := &transcript{secrets: p.secrets(), live: p.in.Stderr}
	cmd := exec.CommandContext(ctx, p.path, p.Args...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// A helper that the plugin leaves running may keep its output open.
	cmd.WaitDelay = time.Second
	if _, err := os.Stat(p.in.Env.Dir); err == nil {
		cmd.Dir = p.in.Env.Dir
	}

	request := credential.Request{APIVersion: version}
	if p.in.Cluster.Server != "" && !p.HideCluster {
		request.Cluster = &p.in.Cluster
	}
	// Terraform hides a provider's stderr and fills our stdin with the query,
	// so prompts need the terminal itself.
	if terminal, err := proc.OpenTerminal(); err != nil {
		proc.OwnGroup(cmd)
	} else {
		defer terminal.Close()
		if p.in.Client.Interactive && !p.NoPrompts && terminal.Foreground() {
			request.Interactive = true
			cmd.Stdin, cmd.Stderr = terminal.In, terminal.Out
		}
	}
	cmd.Cancel = func() error { return proc.Kill(cmd) }

	info, err := request.Encode()
	if err != nil {
		return attempt{}, err
	}
	// Without the first, GKE's plugin answers from its own cache after gcloud's account has changed.
	cmd.Env = slices.Concat([]string{"GKE_AUTH_PLUGIN_STRICT_CACHE_INVALIDATION=true"}, p.in.Env.Vars, []string{
		"KUBERNETES_EXEC_INFO=" + string(info),
		environ.CallersVar + "=" + p.in.Env.Vars.Get(environ.CallersVar) + " " + p.callerID(),
	})
	started := time.Now()
	if err = cmd.Run(); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if stdout.overflowed {
		err = errTooLarge // in place of the broken pipe that the plugin died of
	}
	return attempt{
		output: asJSON(stdout.data.Bytes()), said: stderr.close(), exitCode: cmd.ProcessState.ExitCode(),
		atTerminal: request.Interactive, took: time.Since(started),
	}, err
}

// asJSON converts a reply in YAML, which client-go takes too. Anything else stays, for ParseReply to judge.
func asJSON(output []byte) []byte {
	documents, _ := yamlutil.Read(text.Decode(output), maxOutput)
	if len(documents) != 1 {
		return output
	}
	return documents[0].JSON
}

// secrets returns the values that must not be repeated from the plugin's stderr.
func (p *plugin) secrets() []string {
	return append(strings.Fields(strings.Join(redact.Args(p.Args), " ")), redact.Variables(p.in.Env.Vars)...)
}

// capped stops a plugin that prints without end.
type capped struct {
	data       bytes.Buffer
	overflowed bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.data.Len()+len(p) > maxOutput {
		c.overflowed = true
		return 0, errTooLarge
	}
	return c.data.Write(p)
}
