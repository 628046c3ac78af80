// Package kubemint gives a Go program access to a Kubernetes cluster that renews
// itself, from any of kubemint's sources. It needs no kubemint binary.
package kubemint

import (
	"cmp"
	"context"
	"io"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// The kinds of failure, for errors.Is. They are also found in the errors of a client that uses RESTConfig.
var (
	// ErrBadSpec means that a key, or a file that it names, is wrong or missing.
	ErrBadSpec = diagnose.ErrUsage
	// ErrSignInNeeded means that nothing will work until a person signs in. Remedy has the command.
	ErrSignInNeeded = diagnose.ErrSignIn
	// ErrIssuer means that the service or plugin that issues credentials failed or refused.
	ErrIssuer = diagnose.ErrIssuer
)

// Remedy returns what a person should do about one of this package's errors, or "".
func Remedy(err error) string {
	if err == nil {
		return ""
	}
	return diagnose.Explain(err).Remedy
}

// An Option changes how a spec is read.
type Option func(*options)

type options struct {
	dir      string
	vars     []string
	messages io.Writer
}

// WithDir makes the spec's relative paths start at dir, and its plugin run there.
// The default is the current folder at the time of Open.
func WithDir(dir string) Option { return func(o *options) { o.dir = dir } }

// WithEnv adds variables, as NAME=value, to the process's own for this access alone.
func WithEnv(vars ...string) Option { return func(o *options) { o.vars = append(o.vars, vars...) } }

// WithMessages sends warnings, and what a plugin says on stderr, to w, which must be safe for concurrent use.
func WithMessages(w io.Writer) Option { return func(o *options) { o.messages = w } }

// An Access is one identity on one cluster. It is safe for concurrent use, and a
// program may hold several.
type Access struct {
	access *access.Access
	proxy  *proxy.Proxy
}

var _ credential.Source = (*Access)(nil)

// Open checks a spec, which has the keys of a Terraform query, and reads the files that it
// names. It contacts nothing, except a source's service if that has to say where the cluster
// is. It never prompts, and never turns to KUBECONFIG or KUBEMINT_SPEC for what the spec leaves out.
func Open(ctx context.Context, spec map[string]string, opts ...Option) (*Access, error) {
	var o options
	for _, apply := range opts {
		apply(&o)
	}
	parsed, err := access.Schema.Parse(spec)
	if err != nil {
		return nil, err
	}
	env, err := environ.FromOS()
	if err != nil {
		return nil, err
	}
	env.Vars = slices.Concat(env.Vars, o.vars)
	env.Dir = env.Abs(cmp.Or(o.dir, "."))
	a, err := access.Open(ctx, access.Request{Spec: parsed, Env: env, Stderr: o.messages})
	if err != nil {
		return nil, err
	}
	return &Access{access: a, proxy: proxy.New(endpoint.ConfigFor(a))}, nil
}

// RESTConfig returns a new client-go configuration. Its clients always have a current
// credential, and their requests outlast transient faults for as long as the key `wait` says.
//
// The TLS settings are inside its Transport, so leave TLSClientConfig empty. client-go's dialers
// for exec and port-forward do not use a Transport; give those the EndpointConfig instead.
func (a *Access) RESTConfig() *rest.Config {
	return &rest.Config{Host: a.access.Cluster.Server, Transport: a.proxy}
}

// EndpointConfig starts an endpoint, which is an authenticating proxy on loopback, and returns a
// configuration for it that holds only a host, a CA and a token. Call stop when you are done with it.
func (a *Access) EndpointConfig() (config *rest.Config, stop func(), err error) {
	e, err := endpoint.Start(endpoint.Upstreams{Default: a.proxy}, endpoint.Options{})
	if err != nil {
		return nil, nil, err
	}
	return &rest.Config{Host: e.URL, BearerToken: e.Token, TLSClientConfig: rest.TLSClientConfig{CAData: e.CA}}, e.Close, nil
}

// Credential returns a token or client certificate that is not yet due for renewal.
// It fails if the spec impersonates another user, which only RESTConfig can carry.
func (a *Access) Credential(ctx context.Context) (credential.Credential, error) {
	return a.access.Reread(ctx)
}

// Cluster returns the API server's address and TLS settings.
func (a *Access) Cluster() credential.Cluster { return a.access.Cluster }

// Namespace returns the namespace of the spec or its context, or "default".
func (a *Access) Namespace() string { return a.access.Namespace }

// Wait returns once the cluster accepts the credential. It waits as long as the key `wait` says.
func (a *Access) Wait(ctx context.Context) error { return a.access.Wait(ctx) }

// Close releases the connections that carry no request.
func (a *Access) Close() { a.access.Close() }
