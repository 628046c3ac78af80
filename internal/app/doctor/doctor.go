// Package doctor walks the chain from a spec to a working client, and says where it breaks.
package doctor

import (
	"context"
	"errors"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/errlog"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// The states of a step.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"
	Skipped = "skipped"
)

// A Step is the result of one check.
type Step struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// A Report holds no secret.
type Report struct {
	Version  int              `json:"version"`
	OK       bool             `json:"ok"`
	Steps    []Step           `json:"steps"`
	Failures []errlog.Failure `json:"recent_failures"`
}

// A warning is a finding that leaves access working, and a skip says why a step does not apply.
type (
	warning struct{ error }
	skip    string
)

func (s skip) Error() string { return string(s) }

// An exam is what the steps so far have found.
type exam struct {
	request    access.Request
	unread     error // why the spec could not be read
	access     *access.Access
	bastionErr error
	contact    kube.Contact
	probe      error
	client     *kube.Client
	minted     credential.Credential
}

// A check is a step that is yet to run. It is skipped unless those that it needs have passed.
type check struct {
	name  string
	needs []string
	run   func(context.Context) (string, error)
}

func (e *exam) checks() []check {
	return []check{
		{"spec", nil, e.spec},
		{"kubeconfig", []string{"spec"}, e.kubeconfig},
		{"variables", nil, e.variables},
		{"store", nil, e.store},
		{"dns", []string{"spec"}, e.dns},
		{"tcp", []string{"dns"}, e.tcp},
		{"ssh-key", []string{"tcp"}, e.sshKey},
		{"ssh-host", []string{"ssh-key"}, e.sshHost},
		{"ssh-login", []string{"ssh-host"}, e.sshLogin},
		{"ssh-forward", []string{"ssh-login"}, e.sshForward},
		{"ssh-reach", []string{"ssh-forward"}, e.sshReach},
		{"proxy", []string{"ssh-reach", "tcp"}, e.proxy},
		{"tls", []string{"proxy"}, e.tls},
		{"mint", []string{"spec"}, e.mint},
		{"clock", []string{"tls"}, e.clock},
		{"identity", []string{"tls", "mint"}, e.identity},
		{"permissions", []string{"identity"}, e.permissions},
		{"port-forward", []string{"identity"}, e.portForward},
		{"exec", []string{"identity"}, e.exec},
		{"cache", []string{"mint"}, e.cache},
	}
}

// Run reports each step as it ends. If the spec could not be read, unread says why.
func Run(ctx context.Context, r access.Request, unread error, tell func(Step)) Report {
	// Nothing prompts or waits, and what a plugin says is captured and scrubbed.
	r.Interactive, r.Stderr, r.Client.Interactive, r.Strict = false, nil, false, true
	r.Spec = spec.Spec{plugin.TimeoutKey.Name: "30s"}.With(r.Spec).With(spec.Spec{spec.WaitKey.Name: "0s"})
	e := &exam{request: r, unread: unread}
	defer e.close()
	report := Report{Version: 1, OK: true, Failures: []errlog.Failure{}}
	if s, err := store.ForEnv(r.Env); err == nil {
		report.Failures = append(report.Failures, errlog.Read(s)...)
	}
	passed := map[string]bool{}
	for _, step := range e.checks() {
		if strings.HasPrefix(step.name, "ssh-") && e.bastion() == nil {
			passed[step.name] = true
			continue
		}
		result := Step{Name: step.name}
		for _, need := range step.needs {
			if !passed[need] {
				result.Status, result.Detail = Skipped, "needs "+need
			}
		}
		if result.Status == "" && ctx.Err() == nil {
			detail, err := step.run(ctx)
			result.judge(detail, err, r.Wording)
			passed[step.name] = result.Status != Failed
		}
		if ctx.Err() != nil {
			break
		}
		report.OK = report.OK && result.Status != Failed
		report.Steps = append(report.Steps, result)
		tell(result)
	}
	return report
}

func (e *exam) close() {
	if e.access != nil {
		e.access.Close()
	}
}

func (s *Step) judge(detail string, err error, wording diagnose.Wording) {
	s.Status = OK
	if err != nil {
		s.Status = Failed
		if w, ok := errors.AsType[warning](err); ok {
			s.Status, err = Warning, w.error
		} else if diagnose.Has[skip](err) {
			s.Status = Skipped
		}
		report := wording.Explain(err)
		detail, s.Remedy = report.Cause, redact.Scrub(report.Remedy)
	}
	s.Detail = redact.Scrub(detail)
}

func (e *exam) spec(ctx context.Context) (_ string, err error) {
	if e.unread != nil {
		return "", e.unread
	}
	e.access, err = access.Open(ctx, e.request)
	if err != nil {
		return "", err
	}
	return e.access.Label(), nil
}

func (e *exam) variables(context.Context) (string, error) {
	if err := terraform.Overridden(e.request); err != nil {
		return "", err
	}
	if err := terraform.CheckKubeEnv(spec.Spec{spec.RefuseKey.Name: "true"}, e.request.Env); err != nil {
		return "", warning{err}
	}
	return "no KUBE_* variable is in the way", nil
}

func (e *exam) store(ctx context.Context) (string, error) {
	s, err := store.ForEnv(e.request.Env)
	if err != nil {
		return "", err
	}
	state, err := s.Check(ctx)
	if err != nil {
		return "", diagnose.Failure("nothing can be stored: %w", err).Fix("Check KUBEMINT_CACHE_DIR and KUBEMINT_STORE.")
	}
	return state, nil
}

func (e *exam) portForward(ctx context.Context) (string, error) {
	if !e.request.Spec.Has(tunnel.TargetKey) {
		return "", skip("no target was given")
	}
	target, err := pods.ParseTarget(e.request.Spec.Get(tunnel.TargetKey))
	if err != nil {
		return "", err
	}
	target.Namespace = e.access.Namespace
	return "all that a tunnel to " + target.String() + " needs is permitted", target.CheckPermissions(ctx, e.client)
}
