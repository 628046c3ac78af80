package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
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
		return s.without(Gone, errGone()), nil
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

func (s *Session) chooseRemembered(ctx context.Context, m *memory.Memory) (*Connection, error) {
	explain := func(cause error) error {
		remedy := targetRemedy
		if len(m.Withheld) > 0 && !notAnswering(cause) {
			remedy += "\nSo that later changes need no such step, set remember_secrets = true in that second apply."
		}
		return diagnose.Failure("the provider's settings are unknown, so this plan must read the remembered cluster at %s: %w", m.Host, cause).
			Fix("%s\n%s", remedy, goneRemedy(m.ID))
	}
	u, err := s.recall(ctx, m)
	if u == nil && !m.Off {
		return nil, explain(err)
	}
	if u != nil {
		u.silence = explain
		err = cmp.Or(err, u.err)
	}
	if err != nil && m.Off {
		return s.without(StandIn, explain(err)), nil
	}
	c := s.through(Remembered, u)
	c.Reason = err
	return c, nil
}

// recall opens the remembered settings and probes their cluster. It returns no upstream if they cannot be opened.
// What the state withholds comes from this machine's store. If that lacks it or the cluster refuses it, it comes from the block.
func (s *Session) recall(ctx context.Context, m *memory.Memory) (*upstream, error) {
	r, err := m.Request(ctx, s.settings.Env)
	var u *upstream
	if err == nil {
		u, err = s.probeRemembered(ctx, m, r)
	}
	refused := u == nil || kube.MintFailed(err) || kube.Code(err) == http.StatusUnauthorized
	fromBlock, unknown := m.RequestWith(s.settings.Spec, s.settings.Env)
	if !refused || unknown != nil || len(m.Withheld) == 0 {
		return u, err
	}
	return s.probeRemembered(ctx, m, fromBlock)
}

func (s *Session) probeRemembered(ctx context.Context, m *memory.Memory, r access.Request) (*upstream, error) {
	u, err := s.openRemembered(ctx, m, r)
	if err != nil {
		return nil, err
	}
	return u, u.probe(ctx)
}

func (s *Session) openRemembered(ctx context.Context, m *memory.Memory, r access.Request) (*upstream, error) {
	a, err := s.open(ctx, r)
	if err != nil {
		return nil, err
	}
	u := s.newUpstream(a, m.Fingerprint())
	u.mismatch, u.silence = errOtherCluster(m), errSilent(m)
	return u, nil
}

// connectOff leads to the remembered cluster for empty settings. It makes no contact, since that cluster is most often gone.
func (s *Session) connectOff(ctx context.Context, m *memory.Memory) *Connection {
	r, err := m.Request(ctx, s.settings.Env)
	if err != nil {
		r, _ = m.RequestWith(s.settings.Spec, s.settings.Env)
	}
	var u *upstream
	if r.Spec != nil {
		u, err = s.openRemembered(ctx, m, r)
	}
	if err != nil {
		return s.without(Off, diagnose.Failure("the provider's settings are empty, and the remembered cluster at %s cannot be opened: %w",
			m.Host, err).
			Fix("Remove its objects in an apply that still has the settings, and turn the cluster off in the next.\n%s", goneRemedy(m.ID)))
	}
	c := s.through(Off, u)
	c.Reason = errEmpty()
	return c
}
