package access

import (
	"encoding/json"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
)

// ClusterKey tells clusters apart.
func (a *Access) ClusterKey() string { return a.identity.Cluster.Key() }

// AddressIn returns the keys that lead to the server of a ClusterKey. The key holds neither a bastion nor a proxy's login.
func AddressIn(clusterKey string) spec.Spec {
	var parts [5]string // in the order of cachekey.Cluster
	_ = json.NewDecoder(strings.NewReader(clusterKey)).Decode(&parts)
	s := spec.Spec{HostKey.Name: parts[0], serverNameKey.Name: parts[1], caKey.Name: parts[2], proxyKey.Name: parts[3]}
	if parts[4] != "" {
		s[insecureKey.Name] = "true"
	}
	return RecipeSchema.Only(s)
}

// CacheKey changes whenever the account may have.
func (a *Access) CacheKey() string { return a.identity.Key().Entry(a.request.run.id) }

// Fingerprint is the same for two accesses only if they name one identity on one
// cluster, and renew it from the same places.
func (a *Access) Fingerprint() string {
	r := a.request
	s := RecipeSchema.Only(r.Spec)
	for _, key := range RecipeSchema.Keys() {
		if key.Type.Name == spec.Path.Name && key.Name != plugin.CommandKey.Name && s.Has(key) {
			s[key.Name] = r.Env.Abs(s.Get(key))
		}
	}
	return text.Digest(ImpersonationID(a.identity.As), a.identity.Key().Settings(), a.ClusterKey(), r.Pin.Context, s.Hash())
}

// StableKey tells accesses apart by all but their secrets, so it survives rotation.
// Terraform's state holds paths and ports that derive from it, so it must not change.
func (a *Access) StableKey() string {
	s := a.request.Spec
	public := RecipeSchema.Masked(s)
	delete(public, static.CertificateKey.Name) // it rotates with its key
	if s.Has(PathKey) {
		public[ContextKey.Name] = a.request.Pin.Context
	}
	return text.Digest(s.Get(spec.NameKey), public.Hash(), a.ClusterKey())
}
