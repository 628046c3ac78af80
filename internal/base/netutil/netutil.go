// Package netutil says which addresses may be sent a secret.
package netutil

import (
	"net"
	"net/url"
)

// Private reports whether nobody on the way can read a request to u.
func Private(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" && Loopback(u) }

// Loopback reports whether u is on this machine.
func Loopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}
