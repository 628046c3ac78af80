package manifest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// WithKinds shows the kinds of the named CRDs in discovery, as if they were installed. kubernetes_manifest keeps
// discovery for the life of its process, so this must hold during the apply too.
func WithKinds(next proxy.Handler, kinds discovery.Kinds) proxy.Handler {
	return namedKinds{next: next, kinds: kinds}
}

type namedKinds struct {
	next  proxy.Handler
	kinds discovery.Kinds
}

func (n namedKinds) Do(req proxy.Request) (*http.Response, error) {
	t := req.Target()
	_, named := n.kinds.Find(t.GroupVersionResource)
	switch {
	case req.IsSchema() && req.URL.Path == proxy.GroupsPath && len(n.kinds) > 0:
		return amendGroups(n.next, req, n.kinds.AddGroups, func(list *discovery.Aggregated) { list.Add(n.kinds) })
	case req.IsSchema() && t.IsDiscovery() && len(n.kinds.Resources(t.GroupVersion())) > 0:
		return n.resources(req, t)
	case named && req.IsDryRun():
		return n.dryRun(req, t)
	case named && t.Name != "" && (req.Method == http.MethodGet || req.Method == http.MethodDelete):
		return n.object(req, t)
	}
	return n.next.Do(req)
}

// amendGroups returns the list of groups with a change, in whichever form the cluster gives it.
func amendGroups(
	next proxy.Handler, req proxy.Request, older func(*metav1.APIGroupList), aggregated func(*discovery.Aggregated),
) (*http.Response, error) {
	resp, err := next.Do(req.Again())
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	if discovery.IsAggregated(resp.Header) {
		return proxy.Amend(req, resp, aggregated)
	}
	return proxy.Amend(req, resp, older)
}

func (n namedKinds) resources(req proxy.Request, t proxy.Target) (*http.Response, error) {
	named := n.kinds.Resources(t.GroupVersion())
	resp, err := n.next.Do(req.Get(t.DiscoveryPath()))
	if err != nil || resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound {
		return resp, err
	}
	if resp.StatusCode == http.StatusNotFound {
		_ = resp.Body.Close()
		return proxy.JSON(req, n.kinds.List(t.GroupVersion()))
	}
	return proxy.Amend(req, resp, func(list *metav1.APIResourceList) {
		for _, resource := range named {
			if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Name }) {
				list.APIResources = append(list.APIResources, resource)
			}
		}
	})
}

// dryRun answers for a kind that the cluster does not serve yet.
func (n namedKinds) dryRun(req proxy.Request, t proxy.Target) (*http.Response, error) {
	served, err := proxy.Serves(n.next, req, t.GroupVersionResource)
	if err != nil {
		return nil, err
	}
	if served {
		return n.next.Do(req)
	}
	return echo(req)
}

// object passes on a 404 only if the object is absent. The client has been shown a version that the cluster may
// no longer serve, and the cluster's 404 for that version looks to it like one for the object.
func (n namedKinds) object(req proxy.Request, t proxy.Target) (*http.Response, error) {
	resp, err := n.next.Do(req)
	if err != nil || resp.StatusCode != http.StatusNotFound || proxy.NamesObject(resp) {
		return resp, err
	}
	group, err := proxy.Fetch[metav1.APIGroup](n.next, req.Get(proxy.GroupsPath+"/"+t.Group))
	for _, other := range group.Versions {
		path := strings.Replace(req.URL.Path, t.GroupVersion().String(), other.GroupVersion, 1)
		_, err = proxy.FetchRaw(n.next, req.Get(path))
		if err == nil {
			err = diagnose.Failure("%s %s exists, but the cluster serves it as %s and not as %s, which `crds` names",
				t.GroupResource(), t.Name, other.Version, t.Version).
				Fix("Give `crds` the CRD that the cluster has, and change the object's apiVersion to %s.", other.GroupVersion)
		}
		if !proxy.IsNotFound(err) {
			break
		}
	}
	if err != nil && !proxy.IsNotFound(err) {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

func noCRDs() proxy.List {
	return proxy.NewList(apischema.CRDVersion, "CustomResourceDefinition")
}

// withCRDs puts crds first, since kubernetes_manifest takes the first match.
func withCRDs(list proxy.List, crds apischema.CRDs) proxy.List {
	var named []json.RawMessage
	for _, crd := range crds {
		named = append(named, crd.JSON)
	}
	list.Items = slices.Insert(list.Items, 0, named...)
	return list
}
