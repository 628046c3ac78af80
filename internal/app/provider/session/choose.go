package session

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/auth/source/builtin"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// choose returns what this plan reads. It probes once, and carries out what decide makes of that. The caller holds mu.
func (s *Session) choose(ctx context.Context, st *clusterstate.State) (*Connection, error) {
	if s.chosen != nil {
		return s.chosen, nil
	}
	s.renewAtPlan(ctx, st)
	settings, state := s.settingsKind(), s.stateKind(st)
	p := s.probe(ctx, st, settings, state)
	if ctx.Err() != nil {
		return nil, cmp.Or(p.err, ctx.Err())
	}
	c, err := s.carryOut(ctx, st, decide(settings, state, p.found), p)
	if err != nil {
		return nil, err
	}
	slog.Debug("the plan's mode", "mode", c.Mode, "unknown", s.settings.Unknown, "records", st.Fingerprint().Host, "because", c.Reason)
	s.tellOfSilence(c)
	c.Planning = true
	s.chosen = c
	return c, nil
}

func (s *Session) settingsKind() settingsKind {
	switch {
	case s.settings.Unknown:
		return settingsUnknown
	case s.isEmpty():
		return settingsEmpty
	}
	return settingsKnown
}

func (s *Session) stateKind(st *clusterstate.State) stateKind {
	switch {
	case !st.HasCluster():
		return stateNothing
	case s.isGone(st):
		return stateGone
	case st.Off:
		return stateOff
	}
	return stateCluster
}

// carryOut returns the connection for a mode.
func (s *Session) carryOut(ctx context.Context, st *clusterstate.State, mode Mode, p probeResult) (*Connection, error) {
	switch {
	case mode == noMode:
		return nil, p.err
	case mode == Off:
		return s.connectOff(ctx, st), nil
	case mode == Gone:
		return s.without(Gone, errGone()), s.checkPlugin()
	case mode == Stub:
		return s.stub(st, p), nil
	case p.upstream == nil:
		// A lookup has failed, which matters only to a plan that asks for an object.
		return s.without(mode, p.err), nil
	}
	c := s.through(mode, p.upstream)
	c.Reason = p.cause
	if s.isGone(st) {
		c.warnings = []Warning{warnNotGone(st, p.upstream.found)}
	}
	return c, nil
}

// stub returns a connection to no cluster, whose reason fails each request for an object.
func (s *Session) stub(st *clusterstate.State, p probeResult) *Connection {
	switch {
	case st.HasCluster():
		// It was turned off, and may have a successor. Any object that is left in the state must not be looked for there.
		return s.without(Stub, p.err)
	case s.settings.Unknown:
		return s.without(Stub, errUnknown())
	case s.isEmpty():
		return s.without(Stub, errEmpty())
	}
	// The settings may be placeholders, or name a cluster that this apply brings up.
	c := s.without(Stub, diagnose.Failure("the kubemint provider's settings lead to no cluster yet: %w", p.err).Fix(afterRemedy))
	c.warnings = []Warning{{"This plan has no cluster to read",
		diagnose.Failure("%w", p.err).Fix("The apply waits up to %s for the cluster.", s.wait())}}
	return c
}

// checkPlugin is for a plan that signs in nowhere, and whose apply may destroy the old cluster before it first does.
func (s *Session) checkPlugin() error {
	command := s.settings.Spec.Get(plugin.CommandKey)
	// The apply may write a plugin that is given by its path, or get a token that comes before the plugin.
	if !s.settings.Unknown || command == "" || filepath.Base(command) != command || s.settings.Gaps.Has(static.Kind.Keys...) {
		return nil
	}
	if _, err := s.settings.Env.LookPath(command); err != nil && !builtin.Replaces(command) {
		return diagnose.Usage("{command} %.100q is not on PATH, so the apply could not sign in to the new cluster", command).
			Fix("Install it, or give its path.")
	}
	return nil
}

// connectOff leads to the recorded cluster for empty settings. It makes no contact, since that cluster is most often gone.
func (s *Session) connectOff(ctx context.Context, st *clusterstate.State) *Connection {
	u, err := s.openRecorded(ctx, st, st.WhileOff(s.given()))
	if err != nil {
		return s.without(Off, diagnose.Failure("the provider's settings are empty, and the recorded cluster at %s cannot be opened: %w",
			st.Host, err).
			Fix("Remove its objects in an apply that still has the settings, and turn the cluster off in the next.\n%s", goneRemedy(st.ID)))
	}
	c := s.through(Off, u)
	c.Reason = errEmpty()
	return c
}
