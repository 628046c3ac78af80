package view

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// WithKinds shows the kinds of the named CRDs in discovery, as if they were installed. kubernetes_manifest keeps
// discovery for the life of its process, so this must hold during the apply too. helm has a view of its own.
func WithKinds(next http.RoundTripper, kinds apischema.Kinds) http.RoundTripper {
	return namedKinds{next: next, kinds: kinds}
}

type namedKinds struct {
	next  http.RoundTripper
	kinds apischema.Kinds
}

func (n namedKinds) RoundTrip(req *http.Request) (*http.Response, error) {
	t := endpoint.TargetOf(req)
	_, named := n.kinds.Find(t.GroupVersionResource)
	switch {
	case endpoint.HelmProvider.Sent(req):
	case endpoint.IsSchema(req) && req.URL.Path == endpoint.GroupsPath && (len(n.kinds) > 0 || endpoint.SDKProvider.Sent(req)):
		return n.groups(req)
	case endpoint.IsSchema(req) && t.IsDiscovery() && len(n.kinds.Resources(t.GroupVersion())) > 0:
		return n.resources(req, t)
	case named && endpoint.IsDryRun(req) && lacks(n.next, req, t):
		return echo(req)
	}
	return n.next.RoundTrip(req)
}

func (n namedKinds) groups(req *http.Request) (*http.Response, error) {
	ask := endpoint.Ask(req, req.URL.RequestURI())
	if accept := req.Header.Get("Accept"); strings.HasPrefix(accept, "application/json") {
		ask.Header.Set("Accept", accept) // it may choose aggregated discovery
	}
	resp, err := n.next.RoundTrip(ask)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	contentType := resp.Header.Get("Content-Type")
	if !strings.Contains(contentType, "APIGroupDiscoveryList") {
		return amend(req, resp, n.kinds.AddGroups)
	}
	resp, err = amend(req, resp, func(list *apischema.Discovery) {
		if endpoint.SDKProvider.Sent(req) {
			// Shown the kinds of an API that is down, the kubectl provider fails to read their objects, and does not drop them.
			list.KeepStale()
		}
		list.Add(n.kinds)
	})
	if err == nil {
		resp.Header.Set("Content-Type", contentType)
	}
	return resp, err
}

func (n namedKinds) resources(req *http.Request, t endpoint.Target) (*http.Response, error) {
	named := n.kinds.Resources(t.GroupVersion())
	resp, err := n.next.RoundTrip(endpoint.Ask(req, t.DiscoveryPath()))
	if err != nil || resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound {
		return resp, err
	}
	if resp.StatusCode == http.StatusNotFound {
		_ = resp.Body.Close()
		return endpoint.JSON(req, resourceList(t.GroupVersion().String(), named))
	}
	return amend(req, resp, func(list *metav1.APIResourceList) {
		for _, resource := range named {
			if !lists(*list, resource.Name) {
				list.APIResources = append(list.APIResources, resource)
			}
		}
	})
}

// lacks reports whether the cluster says that it does not serve t's resource.
func lacks(next http.RoundTripper, req *http.Request, t endpoint.Target) bool {
	list, err := endpoint.Fetch[metav1.APIResourceList](next, endpoint.Ask(req, t.DiscoveryPath()))
	if err != nil {
		return kube.Code(err) == http.StatusNotFound && !kube.MintFailed(err)
	}
	return !lists(list, t.Resource)
}

func lists(list metav1.APIResourceList, plural string) bool {
	return slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == plural })
}

// amend returns the cluster's answer with a change.
func amend[T any](req *http.Request, resp *http.Response, change func(*T)) (*http.Response, error) {
	value, err := endpoint.Decode[T](resp)
	if err != nil {
		return nil, err
	}
	change(&value)
	return endpoint.JSON(req, value)
}

func noCRDs() endpoint.List {
	return endpoint.NewList(apischema.CRDVersion, "CustomResourceDefinition")
}

// withCRDs puts crds first, since kubernetes_manifest takes the first match.
func withCRDs(list endpoint.List, crds apischema.CRDs) endpoint.List {
	var named []json.RawMessage
	for _, crd := range crds {
		named = append(named, crd.JSON)
	}
	list.Items = slices.Insert(list.Items, 0, named...)
	return list
}
