package session

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/adapter/manifest"
	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// A Connection is what the ephemeral resources of one run lead to.
type Connection struct {
	Mode Mode
	// Reason is why there is no cluster, or why it has not answered.
	Reason error
	// Planning says that this process made the ref, and so serves a plan's refresh.
	Planning bool

	session  *Session
	upstream *upstream // nil if there is no cluster
	proxy    func() *proxy.Proxy
	planned  *apischema.Document     // the built-in kinds as the plan saw them, if they may have changed
	early    func() manifest.Schemas // a plan's, if their fetch has begun
	warnings []Warning               // for the plan to show
	// newRights says that this apply has made or changed the cluster, or whatever `after` names.
	newRights bool
	listsCRDs bool // as in Settings
}

// quietFor is how long requests are retried before the user is told. A run that passes sums all retries up at its end.
const quietFor = 10 * time.Second

// tell shows a note at once, and leaves it for `doctor`. After a failure, the engines ask a provider for no more diagnostics.
func (s *Session) tell(note error) {
	s.Record(context.Background(), note)
	if s.settings.Tell != nil {
		s.settings.Tell(redact.Scrub(diagnose.Explain(note).String()))
	}
}

func (s *Session) through(mode Mode, u *upstream) *Connection {
	c := &Connection{Mode: mode, upstream: u, session: s}
	c.proxy = sync.OnceValue(func() *proxy.Proxy {
		config := u.config()
		config.NewRights = c.newRights
		config.Tell, config.QuietFor = s.tell, quietFor
		return proxy.New(config)
	})
	return c
}

func (s *Session) without(mode Mode, reason error) *Connection {
	return &Connection{Mode: mode, Reason: reason, session: s}
}

// answered reports whether the cluster has answered, and is the expected one.
func (c *Connection) answered() bool {
	return c.upstream != nil && c.upstream.isFinished() && c.upstream.err == nil
}

// Access waits for the cluster. It returns nil and no error if this run has none.
func (c *Connection) Access(ctx context.Context) (*access.Access, error) {
	if c.upstream == nil || c.Mode == Off && c.upstream.probe(ctx) != nil {
		return nil, nil //nolint:nilerr // a cluster that was turned off is expected to be gone
	}
	return c.upstream.access, c.upstream.await(ctx)
}

// Connect returns what a ref stands for. In the process that made the ref, that is what Plan
// chose. In a later one it is the live cluster, if the plan was made for it.
func (s *Session) Connect(ctx context.Context, text string) (*Connection, []Warning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.connections[text]
	if c != nil {
		return c, nil, nil
	}
	r, err := parseRef(text)
	if err == nil {
		err = s.renewAtApply(ctx, r)
	}
	if err != nil {
		return nil, nil, err
	}
	c, err = s.resume(ctx, r)
	if err == nil && r.Document != nil {
		c.planned, err = apischema.Unpack(r.Document)
	}
	if err != nil {
		return nil, nil, err
	}
	slog.Debug("the apply's mode", "mode", c.Mode, "planned", r.Mode, "because", c.Reason)
	c.newRights = r.Mode != Live && r.Mode != Off
	c.listsCRDs = r.ListsCRDs
	s.connections[text] = c
	if c.answered() || c.Mode == Off && c.upstream != nil {
		return c, append(c.warnUnconfirmed(), s.keep(ctx, r.KubeconfigPath, c.upstream.access)...), nil
	}
	return c, nil, nil
}

func (s *Session) resume(ctx context.Context, r ref) (*Connection, error) {
	switch {
	case s.settings.Unknown:
		// This is a destroy, in which the cluster's own resource has already left the state.
		return s.without(Stub, errors.New("the kubemint provider's settings are unknown, so there is no cluster to reach")), nil
	case s.isEmpty() && r.Mode == Off && r.Record != nil:
		return s.connectOff(ctx, r.state()), nil
	case s.isEmpty():
		return s.without(Stub, diagnose.Failure("%w", errEmpty()).Fix(aliasRemedy)), nil
	case r.Mode == Gone && s.saved == nil:
		// This is a destroy. It must delete nothing from another cluster that happens to answer.
		return s.without(Stub, diagnose.Failure("%w", errGone()).Fix(refreshRemedy)), nil
	case s.saved != nil:
		return s.through(Live, s.saved), checkPlanned(r, s.saved.found)
	case r.Mode == Stub:
		// The ref names no cluster, so any objects in the state could belong to another. It is stale: the run had -refresh=false.
		return s.without(Stub, diagnose.Failure("the last refresh of this state found no cluster").Fix(refreshRemedy)), nil
	}
	a, err := s.openLive(ctx, r.state())
	if err != nil && r.Silent {
		return s.without(Stub, err), nil
	}
	if err != nil {
		return nil, err
	}
	u := s.newUpstream(a, r.Cluster)
	u.mismatch = func(found clusterstate.Fingerprint) error { return checkPlanned(r, found) }
	c := s.through(Live, u)
	if r.Silent {
		// The plan needed no cluster, so the apply waits for it only if a provider asks.
		c.Reason = u.probe(ctx)
		return c, u.err
	}
	err = u.await(ctx)
	if err != nil {
		return nil, err
	}
	return c, checkPlanned(r, u.found)
}

// checkPlanned returns an error unless the plan that made r may be applied to found.
func checkPlanned(r ref, found clusterstate.Fingerprint) error {
	if r.Cluster.Same(found) {
		return nil
	}
	return errAnother("the plan read", r.Cluster, found).Fix("A new plan, with a refresh, says how to go on.\n%s", aliasRemedy)
}
