package access

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

// WaitTimeout is the value of `wait`.
func (a *Access) WaitTimeout() time.Duration {
	return a.request.Spec.Duration(spec.WaitKey)
}

// Wait returns once the cluster accepts the credential, or at once if `wait` is 0.
func (a *Access) Wait(ctx context.Context) error {
	return a.WaitFor(ctx, a.WaitTimeout(), moduleRemedy)
}

// WaitFor is Wait with the caller's own timeout, and its own remedy for the fault that outlasts it.
func (a *Access) WaitFor(ctx context.Context, timeout time.Duration, remedy func(fault error) string) error {
	return a.Explain(ctx, a.wait(ctx, timeout, remedy))
}

func (a *Access) wait(ctx context.Context, timeout time.Duration, remedy func(error) string) error {
	w := kube.Wait{Timeout: timeout}
	if w.Timeout == 0 {
		return nil
	}
	// A sign-in has its own deadline. Narrowing needs the cluster, so it cannot go first.
	if !narrow.Asked(a.request.Spec) {
		if err := a.Client().Authenticate(ctx); err != nil && !kube.Transient(err) {
			return err
		}
	}
	if stderr := a.request.Stderr; stderr != nil {
		w.Slow = func(err error) {
			fmt.Fprint(stderr, diagnose.Report{Cause: fmt.Sprintf("waiting up to %s: %v", w.Timeout, err)})
		}
	}
	timedOut, err := a.Client().WaitReady(ctx, w)
	if !timedOut {
		return err
	}
	failure := diagnose.Failure("the cluster did not accept %s within %s: %w", a.identity.Label, w.Timeout, err)
	if kube.Code(err) == http.StatusNotFound {
		return failure // narrowing has given its own remedy
	}
	return failure.FixInTerraform("%s", remedy(err))
}

func moduleRemedy(fault error) string {
	if kube.Unreachable(fault) {
		return "If this apply creates the cluster, give the module a computed value of that resource as `after`.\n" +
			"If the cluster is gone for good, take its objects out of the state with `terraform state rm`, and set wait = \"0\" to destroy the rest."
	}
	return "If this apply creates this identity's access, give the module a computed value of that resource as `after`.\n" +
		"To go on without checking, set wait = \"0\"."
}
