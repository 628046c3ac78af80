package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// choose decides, once, what this plan reads. docs/provider.md has the table. The caller holds mu.
func (s *Session) choose(ctx context.Context, m *memory.Memory) (*Connection, error) {
	if s.chosen != nil {
		return s.chosen, nil
	}
	c, err := s.decide(ctx, m)
	if err != nil {
		return nil, err
	}
	slog.Debug("the plan's mode", "mode", c.Mode, "unknown", s.settings.Unknown, "remembers", m.Fingerprint().Host, "because", c.Reason)
	s.tellOfSilence(c)
	c.Planning = true
	s.chosen = c
	return c, nil
}

func (s *Session) decide(ctx context.Context, m *memory.Memory) (*Connection, error) {
	known := !s.settings.Unknown && !s.isEmpty()
	switch {
	case known && !m.HasCluster():
		return s.chooseFirst(ctx)
	case known && s.isGone(m):
		return s.chooseUnlessGone(ctx, m)
	case known:
		return s.chooseLive(ctx, m)
	case !m.HasCluster() && s.settings.Unknown:
		return s.without(StandIn, errUnknown()), nil
	case !m.HasCluster():
		return s.without(StandIn, errEmpty()), nil
	case s.isGone(m):
		return s.without(Gone, errGone()), s.checkPlugin()
	case s.settings.Unknown:
		return s.chooseRemembered(ctx, m)
	}
	return s.connectOff(ctx, m), nil
}

// chooseFirst is for known settings and no memory. They may be placeholders, or name a cluster that this apply brings up.
func (s *Session) chooseFirst(ctx context.Context) (*Connection, error) {
	a, err := s.openLive(ctx, nil)
	if err == nil {
		u := s.newUpstream(a, memory.Fingerprint{})
		err = u.probe(ctx)
		if err == nil {
			return s.through(Live, u), u.err
		}
	}
	if needsPerson(err) && s.settings.Invalid == nil || ctx.Err() != nil {
		return nil, err
	}
	c := s.without(StandIn, diagnose.Failure("the kubemint provider's settings lead to no cluster yet: %w", err).Fix(afterRemedy))
	c.warnings = []Warning{{"This plan has no cluster to read",
		diagnose.Failure("%w", err).Fix("The apply waits up to %s for the cluster.", s.wait())}}
	return c, nil
}

func (s *Session) chooseLive(ctx context.Context, m *memory.Memory) (*Connection, error) {
	a, err := s.openLive(ctx, m)
	if err != nil && (needsPerson(err) && !m.Off || ctx.Err() != nil) {
		return nil, err
	}
	if err != nil {
		// A look-up has failed, which matters only to a plan that asks for an object.
		err = errUnopened(m, err)
		return s.unlessOff(m, s.without(Live, err), err), nil
	}
	u := s.newUpstream(a, m.Fingerprint())
	u.mismatch, u.silence = errOtherCluster(m), errSilent(m)
	err = u.probe(ctx)
	switch {
	case needsPerson(err), ctx.Err() != nil:
		return nil, cmp.Or(err, ctx.Err())
	case err != nil:
		c := s.through(Live, u)
		c.Reason = err
		return s.unlessOff(m, c, u.silence(err)), nil
	case u.err != nil && m.Off:
		return s.unlessOff(m, nil, u.err), nil
	}
	return s.through(Live, u), u.err
}

// unlessOff returns c, or a stand-in if m's cluster was turned off and may have a successor. Should any
// of its objects have been left in the state, the stand-in fails the plan with reason.
func (s *Session) unlessOff(m *memory.Memory, c *Connection, reason error) *Connection {
	if m.Off {
		return s.without(StandIn, reason)
	}
	return c
}

// chooseUnlessGone takes the user's word only once the cluster has had the whole wait to answer.
func (s *Session) chooseUnlessGone(ctx context.Context, m *memory.Memory) (*Connection, error) {
	a, err := s.openLive(ctx, m)
	if err != nil {
		return nil, errUnopened(m, err)
	}
	u := s.newUpstream(a, m.Fingerprint())
	// A gateway gives the same 404 or 403 for a cluster that was deleted and for one that is away for a moment.
	u.pastGateway = true
	err = u.await(ctx)
	switch {
	case err == nil && m.Fingerprint().Same(u.found):
		c := s.through(Live, u)
		c.warnings = []Warning{{"The cluster is not gone",
			diagnose.Failure("%s has been declared gone, but it answers at %s, so this plan reads it.", m.ID, u.found.Host).
				Fix("Unset %s and cluster_gone.", GoneVar)}}
		return c, nil
	case ctx.Err() == nil && s.running.Err() == nil && (err == nil || notAnswering(err) && !errors.Is(err, memory.ErrUnidentified)):
		return s.without(Gone, errGone()), nil
	}
	return nil, cmp.Or(err, context.Canceled)
}

// checkPlugin is for a plan that signs in nowhere, and whose apply may destroy the old cluster before it first does.
func (s *Session) checkPlugin() error {
	command := s.settings.Spec.Get(plugin.CommandKey)
	// The apply may write a plugin that is given by its path, or get a token that comes before the plugin.
	if !s.settings.Unknown || command == "" || filepath.Base(command) != command || s.settings.Gaps.Has(static.Kind.Keys...) {
		return nil
	}
	if _, err := s.settings.Env.LookPath(command); err != nil {
		return diagnose.Usage("{command} %.100q is not on PATH, so the apply could not sign in to the new cluster", command).
			Fix("Install it, or give its path.")
	}
	return nil
}

func (s *Session) chooseRemembered(ctx context.Context, m *memory.Memory) (*Connection, error) {
	explain := func(cause error) error {
		remedy := targetRemedy
		if errors.Is(cause, memory.ErrWithheld) {
			remedy += "\nSo that later changes need no such step, set remember_secrets = true in that second apply."
		}
		return diagnose.Failure("the provider's settings are unknown, so this plan must read the recorded cluster at %s: %w",
			m.Host, withNetworkRemedy(cause)).Fix("%s\n%s", remedy, goneRemedy(m.ID))
	}
	u, err := s.openRecorded(ctx, m, memory.Partial{Known: s.settings.Spec, Gaps: s.settings.Gaps})
	if err != nil && !m.Off {
		return nil, explain(err)
	}
	if err == nil {
		u.silence = explain
		err = u.probe(ctx)
		err = cmp.Or(err, u.err)
	}
	if err != nil && m.Off {
		return s.without(StandIn, explain(err)), nil
	}
	c := s.through(Remembered, u)
	c.Reason = err
	return c, nil
}

// openRecorded opens the block's settings, with their gaps filled from m. It contacts no cluster and runs no program.
func (s *Session) openRecorded(ctx context.Context, m *memory.Memory, p memory.Partial) (*upstream, error) {
	settings, err := m.Complete(ctx, s.settings.Env, p)
	if err = cmp.Or(s.settings.Invalid, err); err != nil {
		return nil, err
	}
	a, err := s.open(ctx, settings.Request)
	if err != nil {
		return nil, err
	}
	if unapproved := settings.Unapproved(ctx, a); len(unapproved) > 0 {
		return nil, memory.ErrUnapproved(unapproved[0])
	}
	u := s.newUpstream(a, m.Fingerprint())
	u.mismatch, u.silence = errOtherCluster(m), errSilent(m)
	return u, nil
}

// connectOff leads to the recorded cluster for empty settings. It makes no contact, since that cluster is most often gone.
func (s *Session) connectOff(ctx context.Context, m *memory.Memory) *Connection {
	u, err := s.openRecorded(ctx, m, m.WhileOff(s.given()))
	if err != nil {
		return s.without(Off, diagnose.Failure("the provider's settings are empty, and the recorded cluster at %s cannot be opened: %w",
			m.Host, err).
			Fix("Remove its objects in an apply that still has the settings, and turn the cluster off in the next.\n%s", goneRemedy(m.ID)))
	}
	c := s.through(Off, u)
	c.Reason = errEmpty()
	return c
}
