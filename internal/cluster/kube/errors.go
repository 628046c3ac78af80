package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// A StatusError is an answer other than success.
type StatusError struct {
	Code int
	// Status is the server's, or empty if the answer held none.
	Status     metav1.Status
	server     string
	retryAfter time.Duration
}

// NewStatusError returns the error for an answer of server, which is its URL or some words for it.
func NewStatusError(server string, code int, status metav1.Status) *StatusError {
	return &StatusError{Code: code, Status: status, server: server}
}

// RetryAfter is the pause that the server asked for, or 0.
func (e *StatusError) RetryAfter() time.Duration { return e.retryAfter }

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.server, e.Code, http.StatusText(e.Code))
	if message := e.Status.Message; message != "" && message != http.StatusText(e.Code) {
		text += fmt.Sprintf(": %.600s", message)
	}
	return text
}

type unreachableError struct {
	server string
	err    error
	sent   bool
}

func (e *unreachableError) Error() string { return fmt.Sprintf("cannot reach %s: %v", e.server, e.err) }
func (e *unreachableError) Unwrap() error { return e.err }

// NetworkError marks err as a failure of the way to the server, which may have got the request.
func (t *Transport) NetworkError(err error) error {
	return &unreachableError{server: t.target.Server, err: err, sent: true}
}

// Sent reports whether the request that a Transport failed with err may have reached the server.
func Sent(err error) bool {
	if diagnose.Has[mintError](err) {
		return false // whatever became of the mint's own requests
	}
	unreachable, ok := errors.AsType[*unreachableError](err)
	return ok && unreachable.sent
}

type mintError struct{ error }

func (e mintError) Unwrap() error { return e.error }

// MintFailed reports whether a Transport had no credential to send.
func MintFailed(err error) bool { return diagnose.Has[mintError](err) }

// Unreachable reports whether err is a failure of the way to an API server, as against a refusal or a failed mint.
func Unreachable(err error) bool { return diagnose.Has[*unreachableError](err) && !Refused(err) }

type refusalError struct{ error }

func (e refusalError) Unwrap() error { return e.error }

// Refusal marks err as the refusal of a bastion or a proxy, or as ours to use it.
// It says nothing about the server, and waiting does not fix it.
func Refusal(err error) error { return refusalError{err} }

// Refused reports whether err is such a refusal.
func Refused(err error) bool { return diagnose.Has[refusalError](err) }

// Rejected turns a response of t's into an error, and closes it.
func (t *Transport) Rejected(resp *http.Response) error {
	defer resp.Body.Close()
	// Only a Status is quoted: a proxy's error page may repeat our headers.
	var status metav1.Status
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxErrorPage)).Decode(&status)
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	err := &StatusError{
		Code: resp.StatusCode, Status: status,
		server: t.target.Server, retryAfter: time.Duration(seconds) * time.Second,
	}
	switch {
	case err.Code == http.StatusUnauthorized:
		cause, remedy, _ := strings.Cut(status.Message, "\n")
		err.Status.Message = cause
		return diagnose.Failure("%w", err).Fix("%s", remedy)
	case err.Code == http.StatusForbidden && Known(err):
		return diagnose.Failure("%w", err).Fix("The credential is good, or this would be a 401: what is missing is a role for this user.")
	}
	return err
}

// Known reports whether a 403 names a user, and so comes from a cluster that knows who we are.
func Known(err error) bool {
	message := StatusOf(err).Message
	return strings.Contains(message, `User "`) && !strings.Contains(message, `"system:anonymous"`)
}

// StatusOf returns the server's Status behind err, or an empty one.
func StatusOf(err error) metav1.Status {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status
	}
	return metav1.Status{}
}

// Code returns the HTTP status behind err, or 0.
func Code(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code
	}
	return 0
}

// Transient reports whether err may pass by itself. A 401 counts, since a cluster that is starting refuses good credentials.
func Transient(err error) bool {
	if code := Code(err); code != 0 {
		return code == http.StatusUnauthorized || code == http.StatusTooManyRequests ||
			code >= http.StatusInternalServerError && code != http.StatusNotImplemented && code != http.StatusInsufficientStorage
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		// A certificate issued a moment ago, by a clock ahead of ours.
		early := time.Until(invalid.Cert.NotBefore)
		return invalid.Reason == x509.Expired && early > 0 && early < 5*time.Minute
	}
	untrusted, notTLS := diagnose.Has[*tls.CertificateVerificationError](err), diagnose.Has[tls.RecordHeaderError](err)
	return Unreachable(err) && !untrusted && !notTLS
}
