package session

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/provider/renew"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// RenewSettings are the value of `renew`.
type RenewSettings struct {
	clusterstate.Partial
	// Invalid says which value is wrong. That must not fail a run that the token alone can finish.
	Invalid error
}

// A renewal is what a session has found out about its token.
type renewal struct {
	renew.Verdict
	// proven says that the source is the token's account, and active that it is in use.
	proven, active bool
}

// effective returns the block's settings, with the source in the token's place once the session has switched. The caller holds mu.
func (s *Session) effective() clusterstate.Partial {
	if !s.renewal.active {
		return clusterstate.Partial{Known: s.settings.Spec, Gaps: s.settings.Gaps}
	}
	source := s.settings.Renew
	return clusterstate.Partial{
		Known: access.WithoutSource(s.settings.Spec).With(source.Known),
		Gaps:  access.WithoutSource(s.settings.Gaps).With(source.Gaps),
	}
}

// renewAtPlan compares the accounts now, while the token is fresh.
func (s *Session) renewAtPlan(ctx context.Context, st *clusterstate.State) {
	if s.settings.Renew == nil {
		return
	}
	if s.settings.Gaps.Has(static.TokenKey) {
		// There is no token to compare until apply. The state records the source only if the last run switched to it.
		kind, err := access.Choose(s.settings.Renew.Known.With(s.settings.Renew.Gaps))
		if st.HasCluster() && err == nil {
			recorded, _ := access.Choose(st.Spec)
			// A fixed token is of the same kind as a source that reads a file or a variable.
			keptToken := slices.ContainsFunc(s.settings.Gaps.Given(static.TokenKey), func(name string) bool { return st.Spec[name] != "" })
			s.renewal.active = recorded.Name == kind.Name && !keptToken && s.settings.Renew.Invalid == nil
		}
		return
	}
	s.compareAccounts(ctx, st, renew.Owner{})
	s.useSource(s.renewal.proven)
	if s.settings.Unknown && s.renewal.Owner.Account == "" {
		s.renewal.Doubt = nil // the apply can still ask the cluster
	}
}

// renewForSave is for kubemint_cluster, which the engine applies before it shows this process what the plan has recorded.
// So if the token has expired, and another machine made the plan, the source identifies the cluster. renewAtApply decides on all else.
func (s *Session) renewForSave(ctx context.Context, previous *clusterstate.State) {
	s.compareAccounts(ctx, previous, renew.Owner{})
	s.useSource(s.renewal.proven || s.renewal.OnlySourceWorks)
}

// toRecord returns what the state and the kubeconfig are to hold for a, which has identified the cluster.
// That is the token until the source is proven, since --stack and later plans sign in with it.
func (s *Session) toRecord(ctx context.Context, a *access.Access) (*access.Access, error) {
	if !s.renewal.active || s.renewal.proven {
		return a, nil
	}
	return s.open(ctx, access.Request{Spec: s.settings.Spec, Env: s.settings.Env, HostKey: cmp.Or(a.HostKey(), a.Request().HostKey)})
}

// renewAtApply compares the source with the account that the plan has recorded.
func (s *Session) renewAtApply(ctx context.Context, r ref) error {
	if s.renewal.proven {
		return nil
	}
	s.compareAccounts(ctx, r.state(), cmp.Or(s.renewal.Owner, r.TokenOwner))
	if !s.useSource(s.renewal.proven) || s.saved == nil {
		return nil
	}
	// The saved cluster was reached with the other credential.
	a, err := s.openLive(ctx, r.state())
	if err != nil {
		return err
	}
	found := s.saved.found
	s.saved = s.newUpstream(a, found)
	s.saved.mismatch = func(now clusterstate.Fingerprint) error { return checkPlanned(ref{Cluster: found}, now) }
	return s.saved.await(ctx)
}

func (s *Session) useSource(active bool) (changed bool) {
	changed = active != s.renewal.active
	if changed {
		s.renewal.active, s.live = active, nil
	}
	return changed
}

// compareAccounts does nothing unless the settings have a known token, a known source and a cluster that is not turned off.
func (s *Session) compareAccounts(ctx context.Context, st *clusterstate.State, earlier renew.Owner) {
	source, block := s.settings.Renew, s.settings.Spec
	token, _ := s.settings.Env.Read(block, static.TokenKey) // opening the settings reports a failure
	if source == nil || len(source.Gaps) > 0 || token == "" || block.Has(static.CertificateKey) || s.isEmpty() {
		return
	}
	pair := renew.Pair{Token: token, Source: access.Request{Spec: access.MintOptions(block).With(source.Known), Env: s.settings.Env}}
	if !s.settings.Unknown {
		if a, err := s.openLive(ctx, st); err == nil {
			pair.Cluster = new(a.Target())
		}
	}
	s.renewal.Verdict = renew.Verdict{Doubt: cmp.Or(source.Invalid, s.checkNoLookUp())}
	if s.renewal.Doubt == nil {
		s.renewal.Verdict = pair.Compare(ctx, earlier)
	}
	s.renewal.proven = s.renewal.Doubt == nil
	slog.Debug("compared the token with renew", "account", s.renewal.Owner.Account, "same", s.renewal.proven)
}

// checkNoLookUp keeps a switch from changing the CA: given only a host, some sources ask their service for the rest of the cluster.
func (s *Session) checkNoLookUp() error {
	kind, err := access.Choose(s.settings.Renew.Known)
	block := s.settings.Spec.With(s.settings.Gaps)
	described := block["cluster_ca_certificate"] != "" || block["insecure"] == "true" || block.Has(access.KubeconfigKey, access.PathKey)
	if err == nil && kind.LookUp != nil && !described {
		return diagnose.Usage("source %s can renew a token only beside {cluster_ca_certificate} or a kubeconfig", kind.Name)
	}
	return err
}

// RenewWarnings says, once, why the token is used as it is.
func (s *Session) RenewWarnings() []Warning {
	s.mu.Lock()
	defer s.mu.Unlock()
	doubt := s.renewal.Doubt
	if doubt == nil {
		return nil
	}
	s.renewal.Doubt = nil
	return []Warning{{"The token is not renewed", doubt}}
}
