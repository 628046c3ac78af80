package kube

import (
	"errors"
	"net/http"
	"strings"

	"k8s.io/client-go/transport"
)

// An Impersonation is another user to act as. The zero value is nobody.
type Impersonation = transport.ImpersonationConfig

// ErrOwnImpersonation refuses a request that would replace, or add groups to, the user whom the spec names.
var ErrOwnImpersonation = errors.New("this identity already acts as another user, so a request may not have Impersonate headers of its own")

// Impersonates reports whether a request asks to act as another user.
func Impersonates(header http.Header) bool {
	for name := range header {
		if strings.HasPrefix(http.CanonicalHeaderKey(name), "Impersonate-") {
			return true
		}
	}
	return false
}

// A RoundTripperFunc adapts a function to http.RoundTripper.
type RoundTripperFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// impersonating returns send with the headers that ask to act as another user.
func impersonating(as Impersonation, send SendFunc) SendFunc {
	if as.UserName == "" {
		return send
	}
	return func(base *http.Transport, req *http.Request) (*http.Response, error) {
		next := RoundTripperFunc(func(req *http.Request) (*http.Response, error) { return send(base, req) })
		return transport.NewImpersonatingRoundTripper(as, next).RoundTrip(req)
	}
}
