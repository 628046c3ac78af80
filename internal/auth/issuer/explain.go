package issuer

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
)

// A StatusError is an answer other than success.
type StatusError struct {
	Status int
	Code   string // OAuth's, such as invalid_grant
	text   string
	wait   time.Duration
}

func (r *StatusError) Error() string { return r.text }

// RetryAfter is the pause that the service asked for, or 0.
func (r *StatusError) RetryAfter() time.Duration { return r.wait }

// Outage reports whether the service is failing or busy, which says nothing about the request.
func (r *StatusError) Outage() bool {
	return r.Status == http.StatusTooManyRequests || r.Status >= http.StatusInternalServerError
}

// Retryable reports an outage that may end soon enough to wait for it.
func (r *StatusError) Retryable() bool { return r.Outage() && r.wait <= maxPause }

// retryAfter reads the header in either of its forms: seconds, or a date.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	seconds, _ := strconv.ParseUint(header, 10, 31)
	return time.Duration(seconds) * time.Second
}

// NewStatusError takes the reason from the fields that services put it in. Nothing
// else is quoted: an error page may repeat the request.
func NewStatusError(address string, resp *http.Response, body []byte) *StatusError {
	var fields struct {
		Error       json.RawMessage
		Description string `json:"error_description"`
		Message     string
		Errors      []string
	}
	var nested struct{ Message string }
	r := &StatusError{Status: resp.StatusCode, wait: retryAfter(resp.Header.Get("Retry-After"))}
	_ = json.Unmarshal(body, &fields)
	_ = json.Unmarshal(fields.Error, &r.Code)
	_ = json.Unmarshal(fields.Error, &nested)
	parts := append([]string{fmt.Sprintf("%s answered %d %s", address, r.Status, http.StatusText(r.Status)),
		r.Code, fields.Description, fields.Message, nested.Message}, fields.Errors...)
	if wait := resp.Header.Get("Retry-After"); wait != "" {
		parts = append(parts, "retry after "+wait)
	}
	if to, err := resp.Location(); err == nil {
		parts = append(parts, "it points to "+to.Scheme+"://"+to.Host+", and no redirect is followed")
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	r.text = strings.Join(strings.Fields(strings.Join(parts, ": ")), " ")
	return r
}

// LastStatus returns the error status that the last call ended with, or the zero one.
func (c *Client) LastStatus() *StatusError {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r, ok := errors.AsType[*StatusError](c.failure); ok {
		return r
	}
	return &StatusError{}
}

// Explain turns the error of a call, or of the library that made it, into one
// that may be shown. The remedy is for a refusal.
func (c *Client) Explain(err error, remedy string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Explain(c.service, cmp.Or(c.failure, err), remedy, c.secrets)
}

// Explain is Client.Explain for a service that an SDK calls by itself.
func Explain(service string, err error, remedy string, secrets []string) error {
	// Libraries put whole answers on the lines after the first.
	text, _, _ := strings.Cut(err.Error(), "\n")
	class := diagnose.Issuer
	status, refused := errors.AsType[*StatusError](err)
	own, diagnosed := errors.AsType[*diagnose.Error](err)
	switch {
	case refused && status.Outage():
		class, remedy = diagnose.Outage, "The service is failing or busy. Try again later."
	case diagnose.Has[*tls.CertificateVerificationError](err):
		remedy = "Set issuer_ca_certificate to the CA that signed its certificate, and check the name in its address."
	case errors.Is(err, errUnreachable), diagnose.Unreachable(err):
		class, remedy = diagnose.Outage, "Check its address, this machine's network and HTTPS_PROXY."
	case diagnosed:
		remedy = cmp.Or(diagnose.Explain(own).Remedy, remedy)
	}
	// As text, so that no advice about the cluster's address is added.
	return class("%s: %.600s", service, redact.Scrub(text, secrets...)).Fix("%s", remedy)
}

// secretsIn returns what a service must not be quoted as repeating.
func secretsIn(req *http.Request, body []byte) (secrets []string) {
	note := func(name, value string) {
		if name == "code" || name == "device_code" || name == "code_verifier" || redact.LooksSecret(name, value) {
			secrets = append(secrets, value, url.QueryEscape(value), value[strings.IndexByte(value, ' ')+1:])
		}
	}
	for name := range req.Header {
		note(name, req.Header.Get(name))
	}
	if _, password, ok := req.BasicAuth(); ok {
		plain, _ := url.QueryUnescape(password)
		note("password", plain)
	}
	fields := map[string]string{}
	_ = json.Unmarshal(body, &fields)
	form, _ := url.ParseQuery(string(body))
	for name := range form {
		fields[name] = form.Get(name)
	}
	for name, value := range fields {
		note(name, value)
	}
	return secrets
}
