package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/claims"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/errlog"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/proc"
	"github.com/kubemint/kubemint/internal/redact"
)

// Flaw returns what is wrong with the kubeconfig's user, even if kubemint can work with it.
func (a *Access) Flaw() error { return a.flaw }

// UserFiles returns the kubeconfig's files, if its own user is the source.
func (a *Access) UserFiles() []string {
	if len(identityKeys(a.request.Spec)) > 0 || StandsAlone(a.request.Spec) {
		return nil
	}
	return configPaths(a.request)
}

// Explain adds to a failure what only a look at the cluster's clock, or at the kubeconfig, shows.
func (a *Access) Explain(ctx context.Context, err error) error {
	expired := diagnose.Has[*claims.ExpiredError](err)
	if expired && a.Cluster.Server != "" {
		contact, _ := a.Client().Probe(ctx)
		if clock := claims.Clock(contact.Ahead); clock != nil && contact.Ahead > 0 {
			return fmt.Errorf("%s, by a wrong clock: %w", err.Error(), clock)
		}
	}
	if a.flaw != nil && (expired || kube.Code(err) == http.StatusUnauthorized) {
		flaw := diagnose.Explain(a.flaw)
		return diagnose.Failure("%w", err).Fix("Also, %s.\n%s", flaw.Cause, flaw.Remedy)
	}
	return err
}

// Mint gets a new credential and leaves the cache as it is. The client speaks with that credential.
func (a *Access) Mint(ctx context.Context) (credential.Credential, *kube.Client, error) {
	uncached, err := broker.New(a.identity.Source, broker.Config{})
	if err != nil {
		return credential.Credential{}, nil, err
	}
	c, err := uncached.Credential(ctx)
	return c, kube.New(a.Cluster, kube.Fixed(c)), a.withLoginCommand(ctx, err)
}

// Record leaves a failure for `doctor` to show, and returns it.
func (r Request) Record(ctx context.Context, err error) error {
	s, unusable := Store(r.Env.Vars)
	if err == nil || unusable != nil || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	report, kind := diagnose.Explain(err), "unknown"
	if k, err := chooseSource(r.Spec); err == nil {
		kind = k.Name
	}
	errlog.Add(ctx, s, errlog.Failure{Caller: proc.ParentName(), Source: kind, Cause: redact.Scrub(report.Cause + report.Shown), Remedy: redact.Scrub(report.Remedy)})
	return err
}
