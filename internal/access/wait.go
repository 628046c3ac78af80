package access

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/narrow"
	"github.com/kubemint/kubemint/internal/spec"
)

const defaultWait = 2 * time.Minute

// WaitTimeout is the value of `wait`.
func (a *Access) WaitTimeout() time.Duration {
	return a.request.Spec.Duration(spec.WaitKey, defaultWait)
}

// Wait returns once the cluster accepts the credential, or at once if `wait` is 0.
func (a *Access) Wait(ctx context.Context) error { return a.Explain(ctx, a.wait(ctx)) }

func (a *Access) wait(ctx context.Context) error {
	w := kube.Wait{Timeout: a.WaitTimeout()}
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
	switch {
	case kube.Code(err) == http.StatusNotFound:
		return failure // narrowing has given its own remedy
	case kube.Unreachable(err):
		return failure.Fix("If this apply creates the cluster, give the module a computed value of that resource as `after`.\n" +
			"If the cluster is gone for good, take its objects out of the state with `terraform state rm`, and set wait = \"0\" to destroy the rest.")
	}
	return failure.Fix("If this apply creates this identity's access, give the module a computed value of that resource as `after`.\n" +
		"To go on without checking, set wait = \"0\".")
}
