package session

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/adapter/manifest"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

const (
	// A probe repeats a failure for probeWait, and gives a silent server probeTimeout. A bastion may take longer to log in to.
	probeWait       = time.Second
	probeTimeout    = 6 * time.Second
	hopProbeTimeout = time.Minute
	// schemaWait is how long a request for schemas waits for a silent cluster. Its client gives up after 30 s.
	schemaWait = 20 * time.Second
)

// An upstream is a cluster that must turn out to be the expected one before any request goes to it.
type upstream struct {
	session  *Session
	access   *access.Access
	expected clusterstate.Fingerprint
	// mismatch returns the error for another cluster, and silence the one for none.
	mismatch func(found clusterstate.Fingerprint) error
	silence  func(cause error) error
	// pastGateway is as in kube.Wait.
	pastGateway bool

	start    sync.Once
	started  time.Time
	finished chan struct{}
	found    clusterstate.Fingerprint // set once finished is closed, as is err
	err      error
}

func (s *Session) newUpstream(a *access.Access, expected clusterstate.Fingerprint) *upstream {
	unexplained := func(cause error) error { return cause }
	return &upstream{session: s, access: a, expected: expected, finished: make(chan struct{}), silence: unexplained}
}

// config returns the proxy's configuration for u. Its wait is the provider block's, also for recorded settings.
func (u *upstream) config() proxy.Config {
	config := endpoint.ConfigFor(u.access)
	config.Wait, config.Interrupt = u.session.wait(), u.session.running.Done()
	kinds := u.session.settings.CRDs.Kinds()
	config.Expected = func(resource schema.GroupVersionResource) bool {
		_, named := kinds.Find(resource)
		return named
	}
	return config
}

// probe gives the cluster a few seconds to answer, and finishes u if it does. Otherwise it returns the cause.
func (u *upstream) probe(ctx context.Context) error {
	// A mint has its own deadline.
	err := u.access.Client().Authenticate(ctx)
	if err != nil {
		return u.access.Explain(ctx, err)
	}
	timeout := probeTimeout
	if u.access.Route().Hop != nil {
		timeout = hopProbeTimeout
	}
	_, err = u.access.Client().WaitReady(ctx, kube.Wait{RetryFor: probeWait, Timeout: timeout})
	if err != nil {
		return u.access.Explain(ctx, err)
	}
	u.start.Do(func() { u.finish(u.identify(ctx)) })
	return nil
}

func (u *upstream) identify(ctx context.Context) (clusterstate.Fingerprint, error) {
	found, err := clusterstate.Identify(ctx, u.access, u.config(), u.expected)
	if err == nil && u.mismatch != nil && !u.expected.Same(found) {
		err = u.mismatch(found)
	}
	return found, err
}

func (u *upstream) finish(found clusterstate.Fingerprint, err error) {
	u.found, u.err = found, err
	close(u.finished)
}

// isFinished reports whether u has been checked, with whatever result.
func (u *upstream) isFinished() bool {
	select {
	case <-u.finished:
		return true
	default:
		return false
	}
}

// begin starts the run's one wait for the cluster.
func (u *upstream) begin() {
	u.start.Do(func() {
		u.started = time.Now()
		go func() { u.finish(u.reach(u.session.running)) }()
	})
}

func (u *upstream) reach(ctx context.Context) (clusterstate.Fingerprint, error) {
	slog.Debug("waiting for the cluster", "host", u.access.Cluster.Server, "for", u.session.wait())
	err := u.access.WaitFor(ctx, kube.Wait{RetryFor: u.session.wait(), Timeout: u.session.wait(), PastGateway: u.pastGateway}, nil)
	if err != nil {
		return clusterstate.Address(u.access), u.silence(err)
	}
	return u.identify(ctx)
}

// await returns once the cluster has answered and is the expected one, or `wait` has run out.
func (u *upstream) await(ctx context.Context) error {
	u.begin()
	select {
	case <-u.finished:
	case <-ctx.Done():
		select {
		case <-u.finished: // an interrupt ends that wait too, which then has the cause
		case <-time.After(time.Second):
			return ctx.Err()
		}
	}
	return u.err
}

// gate sends requests to next once await has passed.
func (u *upstream) gate(next proxy.Handler) proxy.Handler {
	return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		if err := u.await(req.Context()); err != nil {
			u.session.Record(req.Context(), err)
			return nil, err
		}
		return next.Do(req)
	})
}

// orStub answers a request for schemas from the stub if await fails or takes too long,
// so that a plan which asks for no object needs no cluster.
func (u *upstream) orStub(next proxy.Handler, stub manifest.Stub) proxy.Handler {
	return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		if !manifest.IsForSchemas(req) {
			return next.Do(req)
		}
		ctx := req.Context()
		if !u.isFinished() {
			u.begin()
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, u.started.Add(schemaWait))
			defer cancel()
		}
		failed := stub
		if failed.Reason = u.await(ctx); failed.Reason != nil {
			return failed.Do(req)
		}
		return next.Do(req)
	})
}

// notAnswering reports whether err is what a deleted cluster gives, directly or through a gateway. A refusal or a failed mint is not.
func notAnswering(err error) bool {
	return kube.Unreachable(err) || kube.FromGateway(err)
}

func needsPerson(err error) bool {
	return errors.Is(err, diagnose.ErrUsage) || errors.Is(err, diagnose.ErrSignIn)
}
