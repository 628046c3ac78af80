// Package kube makes plain JSON requests to an API server on credentials
// that renew. client-go's typed clients would double the start-up of every
// call, and its transport cannot tell a broker that a credential was refused.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
)

const (
	requestTimeout = 15 * time.Second
	// MaxReply is the largest answer that is read.
	MaxReply = 64 << 20
	// A credential younger than this is not minted again when it is refused.
	remintPause = 10 * time.Second
)

// Credentials is a source that can be told of a refusal, as a broker can.
type Credentials interface {
	credential.Source
	Refuse(ctx context.Context, c credential.Credential, since time.Time)
}

// Fixed is a credential that is never replaced.
type Fixed credential.Credential

// Credential returns f.
func (f Fixed) Credential(context.Context) (credential.Credential, error) {
	return credential.Credential(f), nil
}

// Refuse does nothing.
func (Fixed) Refuse(context.Context, credential.Credential, time.Time) {}

// A Client talks to one cluster as one identity. It is safe for concurrent use.
type Client struct {
	cluster credential.Cluster
	source  Credentials
	started time.Time

	turn    chan struct{} // guards session; a channel, so that waiting can end
	session *Session
}

// New makes no contact.
func New(cluster credential.Cluster, source Credentials) *Client {
	return &Client{cluster: cluster, source: source, started: time.Now(), turn: make(chan struct{}, 1)}
}

// URL is the address of an API path.
func (c *Client) URL(path string) string { return strings.TrimRight(c.cluster.Server, "/") + path }

// Get decodes the object at path into reply.
func Get[Reply any](ctx context.Context, c *Client, path string) (Reply, error) {
	return exchange[Reply](ctx, c, http.MethodGet, path, nil)
}

// Post creates an object and returns the server's version of it.
func Post[Object any](ctx context.Context, c *Client, path string, object Object) (Object, error) {
	return Send[Object](ctx, c, http.MethodPost, path, object)
}

// Send makes a request with a JSON body. A PATCH is a merge patch.
func Send[Reply, Body any](ctx context.Context, c *Client, method, path string, body Body) (reply Reply, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	return exchange[Reply](ctx, c, method, path, data)
}

// Delete removes the object at path.
func Delete(ctx context.Context, c *Client, path string) error {
	_, err := exchange[struct{}](ctx, c, http.MethodDelete, path, nil)
	return err
}

func exchange[Reply any](ctx context.Context, c *Client, method, path string, body []byte) (reply Reply, err error) {
	// Minting has its own deadline, so the request's starts afterwards.
	session, err := c.Session(ctx)
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := c.send(ctx, session, method, path, body)
	if err != nil {
		return reply, err
	}
	defer stream.Close()
	data, err := io.ReadAll(io.LimitReader(stream, MaxReply+1))
	if err != nil {
		return reply, c.Unreachable(err)
	}
	if len(data) > MaxReply {
		return reply, fmt.Errorf("the answer of %s is larger than %d MiB", c.cluster.Server, MaxReply>>20)
	}
	if json.Unmarshal(data, &reply) != nil {
		return reply, fmt.Errorf("%s does not answer as a Kubernetes API server does; check host", c.cluster.Server)
	}
	return reply, nil
}

// Stream returns the body at path, which stays open until ctx ends.
func (c *Client) Stream(ctx context.Context, path string) (io.ReadCloser, error) {
	session, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, session, http.MethodGet, path, nil)
}

func (c *Client) send(ctx context.Context, s *Session, method, path string, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL(path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = s.Header()
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	// No http.Client: a redirect must not carry the credential elsewhere.
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return nil, c.Unreachable(err)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, c.Rejected(ctx, s, resp)
	}
	return resp.Body, nil
}
