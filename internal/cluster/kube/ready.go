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

// A Wait is the wait for a cluster to accept a credential.
type Wait struct {
	Timeout time.Duration
	// Slow, if set, hears once why it is taking long.
	Slow func(error)
	// PastGateway keeps trying while a gateway answers in the server's place. Without it, that counts as a wrong address.
	PastGateway bool
}

const (
	// An API server answers 403 until it has made its default roles.
	bootstrapGrace = 5 * time.Second
	quietWait      = 3 * time.Second
)

// WaitReady returns once the server accepts the client, through the faults of a cluster
// that is starting. If the time runs out, timedOut is set and err is the last fault.
func (c *Client) WaitReady(ctx context.Context, w Wait) (timedOut bool, err error) {
	limited, cancel := context.WithTimeoutCause(ctx, w.Timeout, errors.New("`wait` ran out"))
	defer cancel()
	start := time.Now()
	forbidden := retry.Grace{Period: bootstrapGrace}
	var answer error // the last to discovery itself, as against a failure to mint
	again := func(err error) bool {
		if w.Slow != nil && time.Since(start) > quietWait && Transient(err) {
			w.Slow(err)
			w.Slow = nil
		}
		return forbidden.Allows(Code(answer) == http.StatusForbidden) || Transient(err) || w.PastGateway && FromGateway(err)
	}
	err = retry.Do(limited, again, func() error {
		if err := c.Authenticate(limited); err != nil {
			return err
		}
		answer = c.discover(limited)
		return answer
	})
	switch {
	case err == nil:
		return false, nil
	case ctx.Err() != nil:
		return false, diagnose.Interrupted(ctx, err)
	case Code(answer) == http.StatusForbidden && Code(err) == http.StatusForbidden:
		return false, judgeForbidden(answer)
	}
	return limited.Err() != nil, err
}

// Accepted is WaitReady with a single try.
func (c *Client) Accepted(ctx context.Context) error {
	err := c.discover(ctx)
	if Code(err) == http.StatusForbidden {
		return judgeForbidden(err)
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
