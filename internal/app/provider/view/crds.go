package view

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// WithKinds shows the kinds of the named CRDs in discovery, as if they were installed. kubernetes_manifest keeps
// discovery for the life of its process, so this must hold during the apply too. helm has a view of its own.
func WithKinds(next http.RoundTripper, kinds discovery.Kinds) http.RoundTripper {
	return namedKinds{next: next, kinds: kinds}
}

type namedKinds struct {
	next  http.RoundTripper
	kinds discovery.Kinds
}

func (n namedKinds) RoundTrip(req *http.Request) (*http.Response, error) {
	t := endpoint.TargetOf(req)
	_, named := n.kinds.Find(t.GroupVersionResource)
	switch {
	case endpoint.HelmProvider.Sent(req):
	case endpoint.IsSchema(req) && req.URL.Path == endpoint.GroupsPath && len(n.kinds) > 0:
		return amendGroups(n.next, req, n.kinds.AddGroups, func(list *discovery.Aggregated) { list.Add(n.kinds) })
	case endpoint.IsSchema(req) && t.IsDiscovery() && len(n.kinds.Resources(t.GroupVersion())) > 0:
		return n.resources(req, t)
	case named && endpoint.IsDryRun(req):
		return n.dryRun(req, t)
	case named && t.Name != "" && (req.Method == http.MethodGet || req.Method == http.MethodDelete):
		return n.object(req, t)
	}
	return n.next.RoundTrip(req)
}

// amendGroups returns the list of groups with a change, in whichever form the cluster gives it.
func amendGroups(
	next http.RoundTripper, req *http.Request, older func(*metav1.APIGroupList), aggregated func(*discovery.Aggregated),
) (*http.Response, error) {
	ask := endpoint.Ask(req, req.URL.RequestURI())
	if accept := req.Header.Get("Accept"); strings.HasPrefix(accept, "application/json") {
		ask.Header.Set("Accept", accept) // it may choose aggregated discovery
	}
	resp, err := next.RoundTrip(ask)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	if discovery.IsAggregated(resp.Header) {
		return endpoint.Amend(req, resp, aggregated)
	}
	return endpoint.Amend(req, resp, older)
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
	return endpoint.Amend(req, resp, func(list *metav1.APIResourceList) {
		for _, resource := range named {
			if !lists(*list, resource.Name) {
				list.APIResources = append(list.APIResources, resource)
			}
		}
	})
}

// serves asks the cluster's discovery for a resource.
func serves(next http.RoundTripper, req *http.Request, resource schema.GroupVersionResource) (bool, error) {
	path := endpoint.Target{GroupVersionResource: resource}.DiscoveryPath()
	list, err := endpoint.Fetch[metav1.APIResourceList](next, endpoint.Ask(req, path))
	if endpoint.IsNotFound(err) {
		return false, nil
	}
	return lists(list, resource.Resource), err
}

// dryRun answers for a kind that the cluster does not serve yet.
func (n namedKinds) dryRun(req *http.Request, t endpoint.Target) (*http.Response, error) {
	served, err := serves(n.next, req, t.GroupVersionResource)
	if err != nil {
		return nil, err
	}
	if served {
		return n.next.RoundTrip(req)
	}
	return echo(req)
}

// object passes on a 404 only if the object is absent. The client has been shown a version that the cluster may
// no longer serve, and the cluster's 404 for that version looks to it like one for the object.
func (n namedKinds) object(req *http.Request, t endpoint.Target) (*http.Response, error) {
	resp, err := n.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusNotFound || endpoint.NamesObject(resp) {
		return resp, err
	}
	group, err := endpoint.Fetch[metav1.APIGroup](n.next, endpoint.Ask(req, endpoint.GroupsPath+"/"+t.Group))
	for _, other := range group.Versions {
		path := strings.Replace(req.URL.Path, t.GroupVersion().String(), other.GroupVersion, 1)
		_, err = endpoint.FetchRaw(n.next, endpoint.Ask(req, path))
		if err == nil {
			err = diagnose.Failure("%s %s exists, but the cluster serves it as %s and not as %s, which `crds` names",
				t.GroupResource(), t.Name, other.Version, t.Version).
				Fix("Give `crds` the CRD that the cluster has, and change the object's apiVersion to %s.", other.GroupVersion)
		}
		if !endpoint.IsNotFound(err) {
			break
		}
	}
	if err != nil && !endpoint.IsNotFound(err) {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

func lists(list metav1.APIResourceList, plural string) bool {
	return slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == plural })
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
