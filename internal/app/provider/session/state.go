package session

import (
	"context"
	"errors"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// SetState tells the session what the state holds. The engines have no call for
// that, so kubemint_cluster makes this one whenever it is shown its state.
func (s *Session) SetState(st *clusterstate.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = st
}

// NewState returns the state of a kubemint_cluster that knows no cluster yet.
func (s *Session) NewState() *clusterstate.State {
	return clusterstate.New(s.settings.Env, s.settings.Spec.Get(spec.NameKey))
}

// Unknown reports whether any of the settings is.
func (s *Session) Unknown() bool { return s.settings.Unknown }

// Pending is what a refresh leaves for the apply to do. It is kept as JSON in kubemint_cluster's private state, and so in a saved plan.
type Pending string

// What a refresh may leave.
const (
	NothingPending Pending = ""
	// PendingCluster says that only the apply can learn the cluster, and must call Save.
	PendingCluster Pending = "true"
	// PendingSuccessor also says that the plan has taken the recorded cluster for gone.
	PendingSuccessor Pending = `"gone"`
)

// Refresh returns st brought up to date. So known settings on the same cluster plan no change, which would defer the
// data sources of every dependent module until apply.
func (s *Session) Refresh(ctx context.Context, st *clusterstate.State) (next *clusterstate.State, pending Pending, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.choose(ctx, st)
	if err != nil {
		return nil, NothingPending, err
	}
	next = st.In(s.settings.Env, s.settings.Spec.Get(spec.NameKey))
	switch {
	case c.Mode == Off:
		next.Off = true
	case c.Mode == Live && c.answered():
		next = next.Of(c.upstream.access, c.upstream.found, s.settings.RememberSecrets)
	}
	s.state, s.refreshed = next, true
	switch {
	case c.Mode == Gone:
		pending = PendingSuccessor
	case s.settings.Unknown, c.Mode == Stub && !s.isEmpty():
		pending = PendingCluster
	}
	return next, pending, nil
}

// CheckDestroy is for the plan of a destroy, which may have had no refresh. pending is what the last Refresh returned.
func (s *Session) CheckDestroy(ctx context.Context, st *clusterstate.State, pending Pending) ([]Warning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pending == PendingSuccessor {
		return []Warning{warnGone(st)}, nil // again, since a destroy drops the warnings of its refresh
	}
	c, err := s.choose(ctx, st)
	if err == nil && c.Mode == Gone {
		err = errNotRefreshed()
	}
	return nil, err
}

// Save waits for the cluster, and returns the state that follows previous, which is nil at the first apply.
// pending is what the plan's Refresh returned.
func (s *Session) Save(ctx context.Context, previous *clusterstate.State, pending Pending) (*clusterstate.State, []Warning, error) {
	if s.settings.Unknown {
		return nil, nil, diagnose.Failure("the provider's settings are still unknown at apply")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only what was approved counts, whatever this process's environment declares.
	s.settings.ClusterGone, s.settings.GoneForRun = "", nil
	if pending == PendingSuccessor {
		s.settings.ClusterGone = previous.ID
	}
	next := s.NewState()
	if previous != nil {
		next.KubeconfigPath = previous.KubeconfigPath
	}
	if s.isEmpty() {
		if previous.HasCluster() && !s.isGone(previous) {
			*next = *previous
			next.Off = true
		}
		return next, nil, nil
	}
	s.renewForSave(ctx, previous)
	u, warnings, err := s.awaitSuccessor(ctx, previous)
	if err != nil {
		return nil, nil, err
	}
	if previous != nil && !s.isGone(previous) && previous.Fingerprint().Same(u.found) {
		next.ID, next.Record = previous.ID, previous.Record
	}
	a, err := s.toRecord(ctx, u.access)
	if err != nil {
		return nil, nil, err
	}
	s.saved = u
	return next.Of(a, u.found, s.settings.RememberSecrets), append(warnings, s.keep(ctx, next.Owner(), a)...), nil
}

// awaitSuccessor waits for the cluster of the settings, which must be previous's unless that is gone or off.
func (s *Session) awaitSuccessor(ctx context.Context, previous *clusterstate.State) (*upstream, []Warning, error) {
	a, err := s.openLive(ctx, previous)
	if err != nil {
		return nil, nil, err
	}
	u := s.newUpstream(a, previous.Fingerprint())
	if previous.HasCluster() && !previous.Off && !s.isGone(previous) {
		u.mismatch = errOtherCluster(previous)
	}
	u.silence = func(cause error) error { return diagnose.Failure("%w", cause).Fix(afterRemedy) }
	err = u.await(ctx)
	switch {
	case !s.isGone(previous):
	case err == nil && previous.Fingerprint().Same(u.found):
		err = errStillAlive(previous.ID, u.found.Host)
	case notAnswering(err) && !errors.Is(err, clusterstate.ErrUnidentified) && s.running.Err() == nil:
		// Saving gives the cluster a new ID all the same, so that a leftover cluster_gone cannot apply to a later outage.
		return u, []Warning{{"The cluster still does not answer", err}}, nil
	}
	return u, nil, err
}

// Forget removes what this machine keeps for st.
func (s *Session) Forget(st *clusterstate.State) { st.Forget(s.settings.Env) }
