package session

import (
	"context"
	"slices"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/adapter/manifest"
)

// Plan chooses what this plan reads, and returns the ref that stands for it.
func (s *Session) Plan(ctx context.Context) (string, []Warning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.memory
	c, err := s.choose(ctx, m)
	if err != nil {
		return "", nil, err
	}
	if c.Mode == Gone && !s.refreshed {
		return "", nil, errNotRefreshed()
	}
	r := s.refOf(ctx, c, m)
	s.connections[r.String()] = c
	c.listsCRDs = r.ListsCRDs
	c.prefetch()
	return r.String(), slices.Concat(c.warnings, c.warnUnconfirmed(), s.prepareMachine(ctx, c, m), s.warnUsedUp(m)), nil
}

func (s *Session) refOf(ctx context.Context, c *Connection, m *memory.Memory) ref {
	r := ref{Format: refFormat, Mode: c.Mode, KubeconfigPath: m.Owner(), TokenOwner: s.renewal.Owner, ListsCRDs: s.settings.ListsCRDs}
	if m != nil {
		r.ID = m.ID
	}
	switch {
	case c.Mode == StandIn, c.Mode == Gone:
		r.Document = s.settings.Document.Pack()
	case c.answered():
		r.Cluster = c.upstream.found.Keeping(c.upstream.expected)
	default:
		r.Cluster, r.Silent = m.Fingerprint(), true
	}
	if c.Mode == Remembered && c.answered() {
		// Without access to them, no kubernetes_manifest can be planned anyway.
		if document, err := manifest.BuiltIn(ctx, c.proxy()); err == nil {
			r.Document = document.Pack()
		}
	}
	if c.Mode == Off {
		r.Record = &m.Record
	} else if m != nil && m.HostKey != "" {
		r.Record = new(m.WithoutSecrets())
	}
	return r
}

// prepareMachine writes the kubeconfig, or removes one that may lead to another cluster than c's.
func (s *Session) prepareMachine(ctx context.Context, c *Connection, m *memory.Memory) []Warning {
	u := c.upstream
	if c.answered() || u != nil && !u.isFinished() && u.access.ClusterKey() == u.expected.Key {
		return s.keep(ctx, m.Owner(), u.access)
	}
	// The helmfile provider plans without the file, but not with one that leads nowhere.
	m.Owner().RemoveKubeconfig(s.settings.Env)
	if c.Mode == Gone {
		return []Warning{warnGone(m)}
	}
	return nil
}

// warnUnconfirmed says if the cluster's recorded UID could not be checked.
func (c *Connection) warnUnconfirmed() []Warning {
	if !c.answered() {
		return nil
	}
	if doubt := c.upstream.expected.Unconfirmed(c.upstream.found); doubt != nil {
		return []Warning{{"Cannot confirm which cluster this is", doubt}}
	}
	return nil
}

// tellOfSilence names the cause at once, since a request for an object now waits for the cluster before it fails.
func (s *Session) tellOfSilence(c *Connection) {
	if s.settings.Tell == nil || c.upstream == nil || !notAnswering(c.Reason) {
		return
	}
	note := diagnose.Failure("this plan waits up to %s for the cluster: %w", s.wait(), withNetworkRemedy(c.Reason))
	s.settings.Tell(diagnose.Wording{Key: terraform.VariableName}.Explain(note).String())
}

// warnUsedUp asks for the line to go, since an older state that is restored would match it again.
func (s *Session) warnUsedUp(m *memory.Memory) []Warning {
	if s.settings.ClusterGone == "" || m != nil && m.ID == s.settings.ClusterGone {
		return nil
	}
	return []Warning{{"cluster_gone is used up",
		diagnose.Failure("cluster_gone names %s, which is not the remembered cluster.", s.settings.ClusterGone).
			Fix("Remove it. For a later replacement, set %s for one run.", GoneVar)}}
}
