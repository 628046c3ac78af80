package kube

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
)

// A Wait says how to wait for a cluster to accept a credential. The zero value is a single try.
type Wait struct {
	// RetryFor is how long transient failures are retried.
	RetryFor time.Duration
	// Timeout, if set, also cancels a request that is in progress.
	Timeout time.Duration
	// Anonymous sends no credential, and takes any answer for ready.
	Anonymous bool
	// PastGateway keeps trying while a gateway answers in the server's place. Without it, that soon counts as a wrong address.
	PastGateway bool
	// Slow, if set, is called once with the reason if the wait takes long.
	Slow func(error)
}

const (
	// An API server answers 403 until it has made its default roles.
	bootstrapGrace = 5 * time.Second
	// A gateway may answer a request or two by itself while it reloads its routes.
	gatewayGrace = 2 * time.Second
	quietWait    = 3 * time.Second
)

// WaitReady returns once the server accepts the client, and retries the transient failures of a
// cluster that is starting. If the time runs out, timedOut is set and err is the last failure.
func (c *Client) WaitReady(ctx context.Context, w Wait) (timedOut bool, err error) {
	limited := ctx
	if w.Timeout > 0 {
		cause := errors.New("no answer")
		if w.Timeout == w.RetryFor {
			cause = errors.New("`wait` ran out")
		}
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, w.Timeout, cause)
		defer cancel()
	}
	start := time.Now()
	forbidden := retry.Grace{Period: bootstrapGrace}
	gateway := retry.Grace{Period: min(gatewayGrace, w.RetryFor/2)}
	// forbade is set while discovery itself answers 403, as against a request of the mint's.
	forbade := false
	again := func(err error) bool {
		if w.Slow != nil && time.Since(start) > quietWait && Transient(err) {
			w.Slow(err)
			w.Slow = nil
		}
		// A probe does not wait for a server to start, so where discovery is closed it ends at once.
		starting := forbidden.Allows(forbade) && w.RetryFor > time.Second
		reloading := gateway.Allows(FromGateway(err))
		transient := starting || reloading || Transient(err) || w.PastGateway && FromGateway(err)
		timedOut = transient && time.Since(start) >= w.RetryFor
		return transient && !timedOut
	}
	err = retry.Do(limited, again, func() error {
		if w.Anonymous {
			return c.answers(limited)
		}
		if err := c.Authenticate(limited); err != nil {
			return err
		}
		err := c.discover(limited)
		forbade = Code(err) == http.StatusForbidden || forbade && limited.Err() != nil
		return err
	})
	switch {
	case err == nil:
		return false, nil
	case ctx.Err() != nil:
		return false, diagnose.Interrupted(ctx, err)
	case forbade && Code(err) == http.StatusForbidden:
		return false, judgeForbidden(err)
	}
	return timedOut || limited.Err() != nil, err
}

// answers returns nil if a server that we trust answers a stranger.
func (c *Client) answers(ctx context.Context) error {
	contact, err := c.Probe(ctx)
	// A server that insists on a client certificate ends the connection after the handshake.
	if contact.Trusted {
		return nil
	}
	return err
}

// A gatewayError is an answer to discovery that no API server gives.
type gatewayError struct{ error }

func (e gatewayError) Unwrap() error { return e.error }

// FromGateway reports whether something other than an API server has answered a wait, as a gateway does for a cluster that it has lost.
func FromGateway(err error) bool {
	// An API server's own failures are 500. Those of Cloudflare go up to 530.
	return diagnose.Has[gatewayError](err) || Code(err) >= http.StatusBadGateway
}

// discover asks for what every signed-in user, and no stranger, may see.
func (c *Client) discover(ctx context.Context) error {
	reply, err := Get[struct{ Kind string }](ctx, c, "/api")
	code, message := Code(err), StatusOf(err).Message
	switch {
	case err == nil && reply.Kind != "APIVersions", code == http.StatusNotFound, code/100 == 3:
		return gatewayError{diagnose.Failure("%s does not answer as a Kubernetes API server does", c.URL("/api")).Fix("Check host.")}
	case code == http.StatusForbidden && !strings.Contains(message, "cannot get path") && !strings.Contains(message, "cannot impersonate"):
		return gatewayError{err}
	}
	return err
}

// judgeForbidden accepts an API server's 403 that names a user: the cluster knows who we are, and has only closed discovery.
func judgeForbidden(err error) error {
	switch {
	case !Known(err):
		return diagnose.Failure("the credential was not recognised: %w", err).
			Fix("A proxy in between may drop client certificates, or block this machine's address.")
	case FromGateway(err), strings.Contains(StatusOf(err).Message, "cannot impersonate"):
		return err
	}
	return nil
}
