package claims

import (
	"fmt"
	"time"

	"github.com/kubemint/kubemint/credential"
)

// Lifetime says in plain words how f stands at now.
func (f Info) Lifetime(now time.Time) string {
	switch {
	case f.Expired(now):
		return "expired " + Span(now.Sub(f.ExpiresAt)) + " ago"
	case f.NotBefore.After(now):
		return "not valid for another " + Span(f.NotBefore.Sub(now))
	case !f.ExpiresAt.IsZero():
		return "expires in " + Span(f.ExpiresAt.Sub(now))
	case f.Type == Opaque:
		return "unknown"
	}
	return "never expires"
}

// Expired reports whether f has ended by now.
func (f Info) Expired(now time.Time) bool { return !f.ExpiresAt.IsZero() && !f.ExpiresAt.After(now) }

// Span gives the length of d as a person would, to one or two units.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = d.Abs(); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d%time.Hour < time.Minute:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
}

// An ExpiredError is a source's credential that had ended, by this machine's clock, when it came.
type ExpiredError struct{ Credential credential.Credential }

func (e *ExpiredError) Error() string {
	end := e.Credential.End()
	return fmt.Sprintf("the credential expired at %s, %s ago", end.Format(time.RFC3339), Span(time.Since(end)))
}
