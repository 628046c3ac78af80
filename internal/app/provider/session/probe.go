package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// A probeResult is what a plan has found out about its cluster.
type probeResult struct {
	found    finding
	upstream *upstream // nil if the settings were not opened
	cause    error     // nil if the expected cluster has answered
	err      error     // the cause, with its remedies
}

// probe opens the settings and contacts their cluster, unless the mode does not depend on that.
func (s *Session) probe(ctx context.Context, st *clusterstate.State, settings settingsKind, state stateKind) probeResult {
	switch {
	case settings == settingsKnown:
		return s.probeKnown(ctx, st, state)
	case settings == settingsUnknown && (state == stateCluster || state == stateOff):
		return s.probeRecorded(ctx, st)
	}
	return probeResult{found: notProbed}
}

func (s *Session) probeKnown(ctx context.Context, st *clusterstate.State, state stateKind) probeResult {
	a, err := s.openLive(ctx, st)
	if err != nil {
		p := s.unopened(err)
		if state != stateNothing && (state != stateCluster || p.found == foundNoLookup) {
			p.err = errUnopened(st, err)
		}
		return p
	}
	u := s.expecting(a, st)
	if state != stateGone {
		return u.result(u.probe(ctx))
	}
	// The user's word counts only once the cluster has had the whole wait to answer. A gateway gives
	// the same 404 or 403 for a cluster that was deleted and for one that is away for a moment.
	u.pastGateway = true
	err = u.await(ctx)
	p := u.result(err)
	if s.running.Err() != nil && p.found != foundExpected {
		p.found = foundRejected // an interrupt has ended the wait early
	}
	return p
}

func (s *Session) probeRecorded(ctx context.Context, st *clusterstate.State) probeResult {
	u, err := s.openRecorded(ctx, st, s.effective())
	var p probeResult
	if err == nil {
		u.silence = errUnreadable(st)
		p = u.result(u.probe(ctx))
	} else {
		p = s.unopened(err)
	}
	if p.cause != nil {
		p.err = errUnreadable(st)(p.cause)
	}
	return p
}

// unopened classifies a failure to open the settings.
func (s *Session) unopened(err error) probeResult {
	p := probeResult{found: foundNoLookup, cause: err, err: err}
	switch {
	case s.settings.Invalid != nil:
		p.found = foundPlaceholder
	case needsPerson(err):
		p.found = foundInvalid
	}
	return p
}

// result classifies what u.probe or u.await has returned.
func (u *upstream) result(err error) probeResult {
	if err == nil {
		err = u.err
	}
	p := probeResult{found: foundRejected, upstream: u, cause: err, err: err}
	switch {
	case err == nil:
		p.found = foundExpected
	case errors.Is(err, clusterstate.ErrUnidentified):
		p.found = foundUnidentified
	case errors.Is(err, errMismatch):
		p.found = foundAnother
	case needsPerson(err):
		p.found = foundNeedsUser
	case notAnswering(err):
		p.found, p.err = foundNoAnswer, u.silence(err)
	}
	return p
}

// openRecorded opens the block's settings, with their gaps filled from st. It contacts no cluster and runs no program.
func (s *Session) openRecorded(ctx context.Context, st *clusterstate.State, p clusterstate.Partial) (*upstream, error) {
	settings, err := st.Complete(ctx, s.settings.Env, p)
	if err = cmp.Or(s.settings.Invalid, err); err != nil {
		return nil, err
	}
	unapproved, err := settings.Unapproved(ctx)
	if err != nil {
		return nil, withFileRemedy(settings.Spec, err)
	}
	if len(unapproved) > 0 {
		return nil, clusterstate.ErrUnapproved(unapproved[0])
	}
	a, err := s.open(ctx, settings.Request)
	if err != nil {
		return nil, err
	}
	return s.expecting(a, st), nil
}

// expecting returns an upstream that must be st's cluster, if st records one.
func (s *Session) expecting(a *access.Access, st *clusterstate.State) *upstream {
	u := s.newUpstream(a, st.Fingerprint())
	if st.HasCluster() {
		u.mismatch, u.silence = errOtherCluster(st), errSilent(st)
	}
	return u
}
