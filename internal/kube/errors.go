package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/claims"
	"github.com/kubemint/kubemint/internal/diagnose"
)

// A StatusError is an answer other than success.
type StatusError struct {
	Code    int
	Message string
	server  string
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.server, e.Code, http.StatusText(e.Code))
	if e.Message != "" && e.Message != http.StatusText(e.Code) {
		text += ": " + e.Message
	}
	return text
}

type unreachableError struct {
	server string
	err    error
}

func (e *unreachableError) Error() string { return fmt.Sprintf("cannot reach %s: %v", e.server, e.err) }
func (e *unreachableError) Unwrap() error { return e.err }

// Unreachable marks err as a failure of the way to the server.
func (c *Client) Unreachable(err error) error { return &unreachableError{c.cluster.Server, err} }

// Rejected turns a response into an error and closes it. After a 401, the next
// request gets a new credential.
func (c *Client) Rejected(ctx context.Context, s *Session, resp *http.Response) error {
	defer resp.Body.Close()
	// Only a Status is quoted: a proxy's error page may repeat our headers.
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&status)
	if token := s.credential.Token; token != "" {
		status.Message = strings.ReplaceAll(status.Message, token, "[redacted]")
	}
	if resp.StatusCode == http.StatusUnauthorized && !s.refused.Swap(true) {
		since := time.Now().Add(-remintPause)
		if since.Before(c.started) {
			since = c.started
		}
		c.source.Refuse(ctx, s.credential, since)
	}
	err := &StatusError{Code: resp.StatusCode, Message: fmt.Sprintf("%.600s", status.Message), server: c.cluster.Server}
	switch {
	case err.Code == http.StatusUnauthorized:
		skew, _ := ahead(resp)
		why := diagnose.Explain(claims.WhyRefused(s.credential, skew))
		return diagnose.Failure("%w: %s", err, why.Cause).Fix("%s", why.Remedy)
	case err.Code == http.StatusForbidden && Known(err):
		return diagnose.Failure("%w", err).Fix("The credential is good, or this would be a 401: what is missing is a role for this user.")
	}
	return err
}

// Known reports whether a 403 names a user, and so comes from a cluster that knows who we are.
func Known(err error) bool {
	return strings.Contains(err.Error(), `User "`) && !strings.Contains(err.Error(), `"system:anonymous"`)
}

// Code returns the HTTP status behind err, or 0.
func Code(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code
	}
	return 0
}

// Transient reports whether err is one that a starting cluster gives.
func Transient(err error) bool {
	if code := Code(err); code != 0 {
		return code == http.StatusUnauthorized || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		// A certificate issued a moment ago, by a clock ahead of ours.
		early := time.Until(invalid.Cert.NotBefore)
		return invalid.Reason == x509.Expired && early > 0 && early < 5*time.Minute
	}
	untrusted, notTLS := diagnose.Has[*tls.CertificateVerificationError](err), diagnose.Has[tls.RecordHeaderError](err)
	return diagnose.Has[*unreachableError](err) && !untrusted && !notTLS
}
