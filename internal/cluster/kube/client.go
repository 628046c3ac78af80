package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubemint/kubemint/internal/base/retry"
)

const (
	// MaxReply is the largest answer that is read.
	MaxReply = 64 << 20

	requestTimeout = 15 * time.Second
	// throttleTimeout is how long a request is retried while the server answers 429.
	throttleTimeout = time.Minute
)

// A Client makes JSON requests through a Transport. client-go's typed clients
// would double the start-up of every call.
type Client struct {
	*Transport
	rest *rest.RESTClient
}

// NewClient makes no contact.
func NewClient(t *Transport) *Client {
	client, _ := rest.NewRESTClient(t.server, "", rest.ClientContentConfig{}, nil, &http.Client{Transport: successOnly{t}}) // it cannot fail
	return &Client{Transport: t, rest: client}
}

// successOnly turns every other answer into a StatusError. client-go's own errors
// quote a body that is no Status, and its http.Client would follow a redirect.
type successOnly struct{ *Transport }

func (t successOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, t.Rejected(resp)
	}
	if req.URL.Query().Get("watch") == "" {
		resp.Body = http.MaxBytesReader(nil, resp.Body, MaxReply)
	}
	return resp, nil
}

// Get decodes the object at path, which may have a query.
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
	var data []byte
	giveUp := time.Now().Add(throttleTimeout)
	throttled := func(err error) bool {
		status, ok := errors.AsType[*StatusError](err)
		return ok && status.Code == http.StatusTooManyRequests && status.retryAfter < time.Until(giveUp)
	}
	err = retry.Do(ctx, throttled, func() error {
		data, err = c.read(ctx, method, path, body)
		return err
	})
	if err != nil {
		return reply, err
	}
	if json.Unmarshal(data, &reply) != nil {
		return reply, fmt.Errorf("%s does not answer as a Kubernetes API server does; check host", c.target.Server)
	}
	return reply, nil
}

func (c *Client) read(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	if err := c.Authenticate(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := c.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	data, err := io.ReadAll(stream)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fmt.Errorf("the answer of %s is larger than %d MiB", c.target.Server, MaxReply>>20)
	}
	if err != nil {
		return nil, c.NetworkError(err)
	}
	return data, nil
}

// Stream returns the body of a watch, which stays open until ctx ends.
func (c *Client) Stream(ctx context.Context, path string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, path, nil)
}

func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	u, err := url.Parse(path)
	if err != nil {
		return nil, err
	}
	// Without client-go's own retries: the program has one backoff policy.
	req := c.rest.Verb(method).AbsPath(u.Path).MaxRetries(0).WarningHandlerWithContext(rest.NoWarnings{})
	req.SetHeader("Accept", "application/json")
	for name, values := range u.Query() {
		req.Param(name, values[0])
	}
	if body != nil {
		req.Body(body).SetHeader("Content-Type", "application/json")
	}
	if method == http.MethodPatch {
		req.SetHeader("Content-Type", "application/merge-patch+json")
	}
	stream, err := req.Stream(ctx)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err
	}
	if err != nil {
		return nil, c.NetworkError(err)
	}
	return stream, nil
}
