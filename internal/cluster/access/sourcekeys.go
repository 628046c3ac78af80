package access

import (
	"maps"
	"slices"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// SourceSchema holds `source`, and the keys of every source.
func SourceSchema() spec.Schema {
	schema := spec.Schema{{Keys: []spec.Key{sourceKey}}}
	for _, kind := range sources {
		schema = append(schema, spec.Group{Keys: kind.Keys})
	}
	return schema
}

// WithoutSource returns a copy of s that lacks those keys.
func WithoutSource(s spec.Spec) spec.Spec {
	names, rest := append(SourceKeys(s), sourceKey.Name), s.With(nil)
	maps.DeleteFunc(rest, func(name, _ string) bool { return slices.Contains(names, name) })
	return rest
}

// MintOptions returns the keys of s that say how any source mints, and that choose no account.
func MintOptions(s spec.Spec) spec.Spec {
	return spec.Schema{{Keys: []spec.Key{plugin.TimeoutKey, cachekey.EnvKey, cachekey.FilesKey, minTTLKey, NamespaceKey}}}.Only(s)
}

// HasFixedCredential reports whether a's source only reads a token or a certificate, and mints nothing.
func (a *Access) HasFixedCredential() bool { return !a.identity.Minted && !a.identity.Anonymous }
