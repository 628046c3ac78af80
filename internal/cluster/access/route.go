package access

import (
	"net/url"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

// A Route is the part of the way to a server that a kubeconfig of ours cannot hold.
type Route struct {
	// Hop, if set, makes the connections: to the server, or to its proxy if it has one.
	Hop *hop.Dialer
	// proxyLogin is a secret, so it is kept out of ProxyURL.
	proxyLogin *url.Userinfo
}

// NeedsRelay reports whether other programs can take this route only through kubemint.
func (r Route) NeedsRelay() bool { return r.Hop != nil || r.proxyLogin != nil }

// ID tells apart the routes on which one address may be different servers. It is empty for a route that adds nothing.
func (r Route) ID() string {
	if !r.NeedsRelay() {
		return ""
	}
	var bastion string
	if r.Hop != nil {
		bastion = r.Hop.ID()
	}
	// A proxy may choose a network by its user.
	return text.Digest(bastion, r.proxyLogin.Username())
}

// Fingerprint is the same for two routes only if they also log in alike.
func (r Route) Fingerprint() string {
	var bastion string
	if r.Hop != nil {
		bastion = r.Hop.Fingerprint()
	}
	return text.Digest(bastion, r.proxyLogin.String())
}

// NamesRoute is NeedsRelay for a spec that could not be resolved, and a cluster of its kubeconfig.
func NamesRoute(s spec.Spec, c credential.Cluster) bool {
	return s.Has(hop.HostKey) || hasLogin(s.Get(proxyKey)) || hasLogin(c.ProxyURL)
}

// hasLogin is for a proxy's URL that may be malformed.
func hasLogin(proxy string) bool { return strings.Contains(proxy, "@") }

// cutLogin returns a proxy's URL, which has passed checkProxy, and its login apart.
func cutLogin(proxy string) (string, *url.Userinfo) {
	u, err := url.Parse(proxy)
	if err != nil || u.User == nil {
		return proxy, nil
	}
	login := u.User
	u.User = nil
	return u.String(), login
}

func withLogin(proxy string, login *url.Userinfo) string {
	u, err := url.Parse(proxy)
	if err != nil || login == nil {
		return proxy
	}
	u.User = login
	return u.String()
}
