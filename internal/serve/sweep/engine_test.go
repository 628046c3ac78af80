//go:build !race

package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

type wiring string

const (
	direct   wiring = "direct"
	provider wiring = "provider" // an endpoint for the plan, and another for the apply
	runProxy wiring = "run --proxy"
)

// A run is one `terraform apply` of one resource.
type run struct {
	t         *testing.T
	client    client
	operation operation
	wiring    wiring
	cluster   *kubetest.Server
	gateway   *gateway
	shared    *served // under run --proxy

	original *kubetest.Object // the client's anchor before the run
	state    string
	values   []string // all that have been in a plan that passed, or in the state
	requests int
	err      error
}

func execute(t *testing.T, c client, op operation, w wiring, g *gateway) *run {
	r := &run{t: t, client: c, operation: op, wiring: direct, cluster: &kubetest.Server{}}
	if op.from != "" {
		r.gateway = &gateway{cluster: r.cluster}
		if err := r.apply(operation{to: op.from}); err != nil {
			t.Fatal(err)
		}
	}
	g.cluster = r.cluster
	r.gateway, r.wiring, r.original = g, w, r.cluster.Get(c.anchor)
	if w == runProxy {
		r.shared = serveEndpoint(g, false)
	}
	r.err = r.apply(op)
	if w == runProxy {
		r.err = cmp.Or(r.err, r.shared.err())
		r.shared.close()
	}
	g.deliverLate()
	return r
}

func (r *run) apply(op operation) error {
	planned := r.state
	var values []string
	err := r.phase(false, func(p *process) (err error) {
		found := false
		if planned != "" {
			planned, found, err = r.client.read(p)
		}
		if found {
			planned = cmp.Or(planned, "a blank")
			values = append(values, planned)
		}
		if err == nil && op.to != "" && r.client.plan != nil {
			err = r.client.plan(p)
		}
		return err
	})
	if err != nil {
		return err
	}
	r.state, r.values = planned, append(r.values, values...)
	return r.phase(true, func(p *process) error {
		if r.state != "" && (op.to == "" || op.replace) {
			if err := r.client.remove(p); err != nil {
				return err
			}
			r.state = ""
		}
		var err error
		switch r.state {
		case op.to:
		case "":
			err = r.client.create(p, op.to)
		default:
			err = r.client.update(p, op.to)
		}
		if err == nil {
			r.state = op.to
		}
		return err
	})
}

// phase runs a plan or an apply, each with a process of its own. As in the engines, only one that passes closes its endpoint.
func (r *run) phase(applying bool, work func(*process) error) error {
	p := &process{run: r, address: fmt.Sprint("applying: ", applying), endpoint: r.shared}
	if r.wiring == provider {
		p.endpoint = serveEndpoint(r.gateway, applying)
		defer p.endpoint.close()
	}
	err := work(p)
	if p.endpoint != nil {
		p.endpoint.disconnect(p.address)
	}
	if err == nil && r.wiring == provider {
		return p.endpoint.err()
	}
	return err
}

// A process is a provider's. It sends requests as client-go does.
type process struct {
	*run
	address  string
	endpoint *served // nil if it is wired directly
}

type rawRequest struct{ method, uri, body string }

func (raw rawRequest) as(userAgent, id string) *http.Request {
	req, _ := http.NewRequest(raw.method, raw.uri, strings.NewReader(raw.body)) // the tests' URLs are valid
	req.Header = http.Header{"User-Agent": {userAgent}, "Accept": {"application/json"}, kubetest.RequestHeader: {id}}
	contentType := types.PatchType("application/json")
	switch {
	case raw.method != http.MethodPatch:
	case strings.HasPrefix(raw.body, "["):
		contentType = types.JSONPatchType
	case req.URL.Query().Has("force"):
		contentType = types.ApplyYAMLPatchType
	default:
		contentType = types.MergePatchType
	}
	req.Header.Set("Content-Type", string(contentType))
	return req
}

var errNotFound = errors.New("404")

func (p *process) send(userAgent string, raw rawRequest) ([]byte, error) {
	p.requests++
	ctx := p.t.Context()
	if strings.Contains(raw.uri, "timeout=32s") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 32*time.Second)
		defer cancel()
	}
	resp, err := p.roundTrip(raw.as(userAgent, fmt.Sprint(p.requests)).WithContext(ctx))
	// client-go retries a read whose connection broke.
	for tries := 0; err != nil && raw.method == http.MethodGet && tries < 10 && ctx.Err() == nil; tries++ {
		time.Sleep(time.Second)
		resp, err = p.roundTrip(raw.as(userAgent, fmt.Sprint(p.requests)).WithContext(ctx))
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return nil, errNotFound
	case resp.StatusCode >= http.StatusMultipleChoices, !json.Valid(body) && raw.method != http.MethodDelete:
		return nil, fmt.Errorf("%s %s: %d %s", raw.method, raw.uri, resp.StatusCode, body)
	}
	return body, nil
}

func (p *process) roundTrip(req *http.Request) (*http.Response, error) {
	if p.endpoint == nil {
		return p.gateway.RoundTrip(req)
	}
	req.RemoteAddr = p.address
	return serve(p.endpoint, req), nil
}

// all sends requests until one fails.
func (p *process) all(userAgent string, requests ...rawRequest) error {
	for _, raw := range requests {
		if _, err := p.send(userAgent, raw); err != nil {
			return err
		}
	}
	return nil
}

func get(uri string) rawRequest { return rawRequest{method: http.MethodGet, uri: uri} }

func decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

func object(name, value string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q}, "data": {"value": %q}}`, name, value)
}

func unlessNotFound(err error) error {
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}
