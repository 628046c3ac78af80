package lab

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
"rules": [{"level": "None", "users": ["system:apiserver", "lab"]}, {"level": "Metadata"}]}`

// Do makes a request as the lab's administrator. A PATCH is a merge patch.
func (c *Cluster) Do(ctx context.Context, method, path, body string) ([]byte, error) {
	admin, err := c.Admin.TLS()
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA.Certificate))
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{admin}},
	}}
	req, err := http.NewRequestWithContext(ctx, method, c.Host()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, reply)
	}
	return reply, err
}

// A Request is one line of the API server's audit log.
type Request struct {
	Verb           string
	RequestURI     string
	UserAgent      string
	User           struct{ Username string }
	ResponseStatus struct{ Code int }
}

// Audit returns the requests of everyone but the lab and the server itself.
func (c *Cluster) Audit() ([]Request, error) {
	data, err := os.ReadFile(c.path("audit.log"))
	var requests []Request
	for line := range bytes.Lines(data) {
		var r Request
		if json.Unmarshal(line, &r) == nil {
			requests = append(requests, r)
		}
	}
	return requests, err
}
