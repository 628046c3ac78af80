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
	timeout := a.WaitTimeout()
	if timeout == 0 {
		return nil
	}
	return a.WaitFor(ctx, kube.Wait{RetryFor: timeout, Timeout: timeout}, moduleRemedy)
}

// WaitFor is Wait on the caller's own terms. remedy, which may be nil, is for a failure that outlasts the wait.
func (a *Access) WaitFor(ctx context.Context, w kube.Wait, remedy func(failure error) string) error {
	return a.Explain(ctx, a.wait(ctx, w, remedy))
}

func (a *Access) wait(ctx context.Context, w kube.Wait, remedy func(error) string) error {
	// A sign-in has its own deadline. Narrowing needs the cluster, so it cannot go first.
	if !narrow.Asked(a.request.Spec) {
		if err := a.Client().Authenticate(ctx); err != nil && !kube.Transient(err) {
			return err
		}
	}
	if stderr := a.request.Stderr; stderr != nil {
		w.Slow = func(err error) {
			fmt.Fprint(stderr, diagnose.Report{Cause: fmt.Sprintf("waiting up to %s: %v", w.RetryFor, err)})
		}
	}
	timedOut, err := a.Client().WaitReady(ctx, w)
	if !timedOut || w.RetryFor == 0 {
		return err
	}
	failure := diagnose.Failure("the cluster did not accept %s within %s: %w", a.identity.Label, w.RetryFor, err)
	if remedy == nil || kube.Code(err) == http.StatusNotFound {
		return failure // after a 404, narrowing has given its own remedy
	}
	return failure.FixInTerraform("%s", remedy(err))
}

func moduleRemedy(cause error) string {
	if kube.Unreachable(cause) {
		return "If this apply creates the cluster, give the module a computed value of that resource as `after`.\n" +
			"If the cluster is gone for good, take its objects out of the state with `terraform state rm`, and set wait = \"0\" to destroy the rest."
	}
	return "If this apply creates this identity's access, give the module a computed value of that resource as `after`.\n" +
		"To go on without checking, set wait = \"0\"."
}
