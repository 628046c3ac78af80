package kube

import "time"

// Expiry returns when the credential that t last used ends. It is zero if that is unknown.
func (t *Transport) Expiry() time.Time {
	s := t.session.Load()
	if s == nil {
		return time.Time{}
	}
	return s.credential.End()
}
