package session

import (
	"context"
	"slices"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/adapter/manifest"
)

// Plan chooses what this plan reads, and returns the ref that stands for it.
func (s *Session) Plan(ctx context.Context) (string, []Warning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.state
	c, err := s.choose(ctx, st)
	if err != nil {
		return "", nil, err
	}
	if c.Mode == Gone && !s.refreshed {
		return "", nil, errNotRefreshed()
	}
	r := s.refOf(ctx, c, st)
	s.connections[r.String()] = c
	c.listsCRDs = r.ListsCRDs
	c.prefetch()
	return r.String(), slices.Concat(c.warnings, c.warnUnconfirmed(), s.prepareMachine(ctx, c, st), s.warnUsedUp(st)), nil
}

func (s *Session) refOf(ctx context.Context, c *Connection, st *clusterstate.State) ref {
	r := ref{Format: refFormat, Mode: c.Mode, KubeconfigPath: st.Owner(), TokenOwner: s.renewal.Owner, ListsCRDs: s.settings.ListsCRDs}
	if st != nil {
		r.ID = st.ID
	}
	switch {
	case c.Mode == Stub, c.Mode == Gone:
		r.Document = s.settings.Document.Pack()
	case c.answered():
		r.Cluster = c.upstream.found.Keeping(c.upstream.expected)
	default:
		r.Cluster, r.Silent = st.Fingerprint(), true
	}
	if c.Mode == Recorded && c.answered() {
		// Without access to them, no kubernetes_manifest can be planned anyway.
		if document, err := manifest.BuiltIn(ctx, c.proxy()); err == nil {
			r.Document = document.Pack()
		}
	}
	if c.Mode == Off {
		r.Record = &st.Record
	} else if st != nil && st.HostKey != "" {
		r.Record = new(st.WithoutSecrets())
	}
	return r
}

// prepareMachine writes the kubeconfig, or removes one that may lead to another cluster than c's.
func (s *Session) prepareMachine(ctx context.Context, c *Connection, st *clusterstate.State) []Warning {
	u := c.upstream
	if c.answered() || u != nil && !u.isFinished() && u.access.ClusterKey() == u.expected.Key {
		return s.keep(ctx, st.Owner(), u.access)
	}
	// The helmfile provider plans without the file, but not with one that leads nowhere.
	st.Owner().RemoveKubeconfig(s.settings.Env)
	if c.Mode == Gone {
		return []Warning{warnGone(st)}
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

// warnUsedUp asks the user to remove a stale cluster_gone. If an older state were restored, it would apply again.
func (s *Session) warnUsedUp(st *clusterstate.State) []Warning {
	if s.settings.ClusterGone == "" || st != nil && st.ID == s.settings.ClusterGone {
		return nil
	}
	return []Warning{{"cluster_gone is used up",
		diagnose.Failure("cluster_gone names %s, which is not the recorded cluster.", s.settings.ClusterGone).
			Fix("Remove it. For a later replacement, set %s for one run.", GoneVar)}}
}
