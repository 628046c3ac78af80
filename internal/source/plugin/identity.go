package plugin

import "github.com/kubemint/kubemint/internal/cachekey"

func (p *plugin) key() cachekey.Key {
	return cachekey.Plugin{Path: p.path, Args: p.Args, Own: p.Env, Env: p.in.Env}.Key().With(cachekey.New(cachekey.Cluster(p.in.Cluster)))
}
