package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/narrow"
	"github.com/kubemint/kubemint/internal/retry"
)

const (
	defaultWait = 2 * time.Minute
	// An API server answers 403 until it has made its default roles.
	bootstrapGrace = 5 * time.Second
	quietWait      = 3 * time.Second
)

// WaitTimeout is the value of `wait`.
func (a *Access) WaitTimeout() time.Duration { return a.request.Spec.Duration(WaitKey, defaultWait) }

// Wait returns once the cluster accepts the credential, or at once if `wait` is 0.
func (a *Access) Wait(ctx context.Context) error { return a.Explain(ctx, a.wait(ctx)) }

// Accepts is Wait with a single try, as the given client.
func Accepts(ctx context.Context, client *kube.Client) error {
	err := discover(ctx, client)
	if kube.Code(err) == http.StatusForbidden {
		return forbiddenProbe(err)
	}
	return err
}

func (a *Access) wait(ctx context.Context) error {
	patience := a.WaitTimeout()
	if patience == 0 {
		return nil
	}
	client := a.Client()
	// A sign-in has its own deadline. Narrowing needs the cluster, so it cannot go first.
	if !narrow.Asked(a.request.Spec) {
		if _, err := client.Session(ctx); err != nil && !kube.Transient(err) {
			return err
		}
	}
	limited, cancel := context.WithTimeoutCause(ctx, patience, errors.New("`wait` ran out"))
	defer cancel()
	start, told := time.Now(), false
	forbidden := retry.Grace{Period: bootstrapGrace}
	var probe error // the last answer to the probe itself, as against a failure to mint
	err := retry.Do(limited, func(err error) bool {
		if w := a.request.Stderr; w != nil && !told && time.Since(start) > quietWait && kube.Transient(err) {
			told = true
			fmt.Fprint(w, diagnose.Report{Cause: fmt.Sprintf("waiting up to %s: %v", patience, err)})
		}
		return forbidden.Allows(kube.Code(probe) == http.StatusForbidden) || kube.Transient(err)
	}, func() error {
		if _, err := client.Session(limited); err != nil {
			return err
		}
		probe = discover(limited, client)
		return probe
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case kube.Code(probe) == http.StatusForbidden && kube.Code(err) == http.StatusForbidden:
		return forbiddenProbe(probe)
	case limited.Err() == nil:
		return err
	}
	timeout := diagnose.Failure("the cluster did not accept %s within %s: %w", a.identity.Label, patience, err)
	if kube.Code(err) == http.StatusNotFound {
		return timeout // narrowing has given its own remedy
	}
	return timeout.Fix("If this apply creates the cluster or this identity's access, pass a computed value of that resource as `after`.\n" +
		"To go on without checking, set wait = \"0\".")
}

// discover asks for what every signed-in user, and no stranger, may see.
func discover(ctx context.Context, client *kube.Client) error {
	reply, err := kube.Get[struct{ Kind string }](ctx, client, "/api")
	if code := kube.Code(err); err == nil && reply.Kind != "APIVersions" || code == http.StatusNotFound || code/100 == 3 {
		return diagnose.Failure("%s does not answer as a Kubernetes API server does", client.URL("/api")).Fix("Check host.")
	}
	return err
}

// forbiddenProbe accepts a 403 that names a user: the cluster knows who we
// are, and has only closed discovery.
func forbiddenProbe(err error) error {
	if kube.Known(err) {
		return nil
	}
	return diagnose.Failure("the credential was not recognised: %w", err).
		Fix("A proxy in between may drop client certificates, or block this machine's address.")
}
