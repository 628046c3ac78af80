package helm

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

const (
	// lateGroup is no group of any cluster's.
	lateGroup        = "late.kubemint.invalid"
	openAPIIndexPath = "/openapi/v3"
)

// lateKinds lets a chart use a named kind that the cluster does not serve yet, while .Capabilities stays true.
//
// helm maps a kind by its group's name and version, but fills .Capabilities from the groupVersion beside them. The older
// form of discovery has both, so a late kind is listed under its own name and version, and under a groupVersion in lateGroup.
// The chart's write then reaches the endpoint, which retries it until the kind is served.
type lateKinds struct {
	next   proxy.Handler
	kinds  discovery.Kinds
	served sync.Map // the indexes of the kinds that the cluster has been seen to serve
}

func lateGroupVersion(i int) string { return fmt.Sprintf("%s/v%d", lateGroup, i+1) }

func (l *lateKinds) Do(req proxy.Request) (*http.Response, error) {
	if !req.IsSchema() {
		return l.next.Do(req)
	}
	for i, kind := range l.kinds {
		if req.URL.Path == proxy.GroupsPath+"/"+lateGroupVersion(i) {
			list := discovery.Kinds{kind}.List(kind.GroupVersion())
			list.GroupVersion = lateGroupVersion(i)
			return proxy.JSON(req, list)
		}
	}
	switch req.URL.Path {
	case proxy.GroupsPath:
		return l.groups(req)
	case openAPIIndexPath:
		return l.openAPIIndex(req)
	case openAPIIndexPath + "/" + lateGroup:
		return proxy.JSON(req, l.openAPI())
	}
	return l.next.Do(req)
}

// openAPIIndex gives each named group version a document. Without one, helm fetches
// all of /openapi/v2 and lists the CRDs, which a tenant may not, to learn that it cannot validate the kind.
func (l *lateKinds) openAPIIndex(req proxy.Request) (*http.Response, error) {
	type entry struct {
		URL string `json:"serverRelativeURL"`
	}
	type index struct {
		Paths map[string]entry `json:"paths"`
	}
	resp, err := l.next.Do(req.Get(req.URL.RequestURI()))
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	return proxy.Amend(req, resp, func(index *index) {
		for _, kind := range l.kinds {
			key := "apis/" + kind.GroupVersion().String()
			if _, listed := index.Paths[key]; !listed && index.Paths != nil {
				index.Paths[key] = entry{URL: openAPIIndexPath + "/" + lateGroup}
			}
		}
	})
}

// openAPI says that the server validates the named kinds' fields, as it does for every CRD.
func (l *lateKinds) openAPI() patchDocument {
	document := patchDocument{OpenAPI: "3.0.0", Paths: map[string]pathItem{}}
	for i, kind := range l.kinds {
		document.Paths["/"+lateGroupVersion(i)] = pathItem{Patch: &patchOperation{
			Kind:       new(metav1.GroupVersionKind(kind.GroupVersionKind)),
			Parameters: []parameter{{Name: "fieldValidation", In: "query"}},
		}}
	}
	return document
}

func (l *lateKinds) groups(req proxy.Request) (*http.Response, error) {
	late, err := l.lateGroups(req)
	if err != nil {
		return nil, err
	}
	if len(late) == 0 {
		return l.next.Do(req)
	}
	groups, err := proxy.Fetch[metav1.APIGroupList](l.next, req.Get(proxy.GroupsPath))
	if err != nil {
		return nil, err
	}
	// client-go fetches resources by a group's name and version, so lateGroup must be listed in its own right too.
	own := metav1.APIGroup{Name: lateGroup}
	for _, group := range late {
		groupVersion := group.PreferredVersion.GroupVersion
		own.Versions = append(own.Versions, metav1.GroupVersionForDiscovery{GroupVersion: groupVersion, Version: path.Base(groupVersion)})
	}
	groups.Groups = slices.Concat(groups.Groups, late, []metav1.APIGroup{own})
	return proxy.JSON(req, groups)
}

// lateGroups returns a group for each named kind that the cluster lacks.
func (l *lateKinds) lateGroups(req proxy.Request) ([]metav1.APIGroup, error) {
	groups := make([]metav1.APIGroup, len(l.kinds))
	var asking errgroup.Group
	for i, kind := range l.kinds {
		if _, served := l.served.Load(i); served {
			continue
		}
		asking.Go(func() error {
			served, err := proxy.Serves(l.next, req, kind.GroupVersion().WithResource(kind.Plural))
			if served {
				l.served.Store(i, true)
			}
			if served || err != nil {
				return err
			}
			version := metav1.GroupVersionForDiscovery{GroupVersion: lateGroupVersion(i), Version: kind.Version}
			groups[i] = metav1.APIGroup{Name: kind.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version}
			return nil
		})
	}
	err := asking.Wait()
	return slices.DeleteFunc(groups, func(group metav1.APIGroup) bool { return group.Name == "" }), err
}
