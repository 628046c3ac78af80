package access

import (
	"context"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/cluster/hop"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A Cluster is what a spec comes down to. Its Server is empty if the spec names none.
type Cluster struct {
	credential.Cluster
	Route
	Namespace string        // of the context or the pod, if there is one
	User      *api.AuthInfo // of the context, if there is one
	UserName  string
	// Pin records the context and the server that were found. A later read fails if it finds others.
	Pin recipe.Pin
}

// Plain reports whether server is reached without TLS.
func Plain(server string) bool { return strings.HasPrefix(strings.ToLower(server), "http://") }

// Key tells clusters apart.
func (c Cluster) Key() string { return cachekey.Cluster(c.Cluster) + c.ID() }

// Target returns the server with the way to dial it. Its ProxyURL may hold a secret.
func (c Cluster) Target() kube.Target {
	target := kube.Target{Cluster: c.Cluster}
	target.ProxyURL = withLogin(c.ProxyURL, c.proxyLogin)
	if c.Hop != nil {
		target.Dial = c.Hop.DialContext
	}
	return target
}

// findCluster reads the files that the spec names, and fails if they no longer agree with the pin.
// It contacts nothing, except the source's service to look up a cluster that is needed.
func (l layer) findCluster(ctx context.Context, r Request, needed bool) (Cluster, error) {
	in, pin := l.input, r.Pin
	bastion, err := hop.FromSpec(in.Spec, in.Env)
	if err != nil {
		return Cluster{}, err
	}
	c, err := l.foundCluster(ctx, r, needed)
	if bastion != nil {
		bastion.RecordedKey = r.HostKey
		c.Hop = r.hops.Dialer(bastion)
	}
	if err != nil || c.Server == "" && c.User == nil && !in.Spec.Has(HostKey) {
		return c, err
	}
	c.Pin.Server = c.Server
	c.Cluster, err = override(c.Cluster, in.Spec)
	if err != nil {
		return c, err
	}
	c.ProxyURL, c.proxyLogin = cutLogin(c.ProxyURL)
	if pin.Server != "" && pin.Server != c.Pin.Server {
		return c, errMoved(pin.Server, c.Pin.Server)
	}
	if asked := in.Client.Cluster; asked != nil && strings.TrimRight(asked.Server, "/") != strings.TrimRight(c.Server, "/") {
		return c, errMoved(c.Server, asked.Server)
	}
	return c, nil
}

// foundCluster returns the cluster before the spec's own keys are applied to it.
func (l layer) foundCluster(ctx context.Context, r Request, needed bool) (Cluster, error) {
	kind, in, s := l.kind, l.input, l.input.Spec
	switch {
	case s.Has(KubeconfigKey, PathKey):
		return fromKubeconfig(r)
	case s.Has(ContextKey, ContextClusterKey, contextUserKey):
		return Cluster{}, diagnose.Usage("%s is set without {kubeconfig} or {config_path}",
			diagnose.Key(s.Given(ContextKey, ContextClusterKey, contextUserKey)[0]))
	case kind.LookUp != nil:
		found, err := lookUp(ctx, kind, in, r.Pin, needed)
		return Cluster{Cluster: found, Pin: recipe.Pin{CA: found.CA}}, err
	case s.Has(HostKey):
		return Cluster{}, nil
	case kind.Cluster != nil:
		found, namespace, err := kind.Cluster(in.Env)
		return Cluster{Cluster: found, Namespace: namespace}, err
	case in.Client.Cluster != nil:
		return Cluster{Cluster: *in.Client.Cluster}, nil
	}
	return Cluster{}, nil
}

// lookUp asks the source's service, unless the spec, the recipe or the client has said it already.
func lookUp(ctx context.Context, kind source.Kind, in source.Input, pin recipe.Pin, needed bool) (credential.Cluster, error) {
	s := in.Spec
	switch {
	case s.Has(HostKey) && (s.Has(caKey) || s.Bool(insecureKey)):
		return credential.Cluster{}, nil
	case pin.Server != "":
		return credential.Cluster{Server: pin.Server, CA: pin.CA}, nil
	case in.Client.Cluster != nil:
		return *in.Client.Cluster, nil
	case !needed:
		return credential.Cluster{}, nil
	}
	return kind.LookUp(ctx, in)
}

func errMoved(was, now string) error {
	return diagnose.Failure("this recipe was made for %s, but the server is now %s", was, now).
		Fix("Put the kubeconfig back as it was, or write the recipe again.").FixInTerraform("In Terraform, plan again.")
}
