package spec

import (
	"net"
	"net/url"
)

// PrivateURL reports whether nobody on the way can read a request to u.
func PrivateURL(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" && LoopbackURL(u) }

// LoopbackURL reports whether u is on this machine.
func LoopbackURL(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}
