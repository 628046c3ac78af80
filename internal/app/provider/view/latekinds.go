package view

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// lateGroup is no group of any cluster's.
const lateGroup = "late.kubemint.invalid"

// WithLateKinds lets a chart use a named kind that the cluster does not serve yet, while .Capabilities stays true.
//
// helm maps a kind by its group's name and version, but fills .Capabilities from the groupVersion beside them. The older
// form of discovery has both, so a late kind is listed under its own name and version, and under a groupVersion in lateGroup.
// The chart's write then reaches the endpoint, which holds it until the kind is served.
func WithLateKinds(next http.RoundTripper, kinds apischema.Kinds) http.RoundTripper {
	return &lateKinds{next: next, kinds: kinds}
}

type lateKinds struct {
	next   http.RoundTripper
	kinds  apischema.Kinds
	served sync.Map // the indexes of the kinds that the cluster has been seen to serve
}

func lateGroupVersion(i int) string { return fmt.Sprintf("%s/v%d", lateGroup, i+1) }

func (l *lateKinds) RoundTrip(req *http.Request) (*http.Response, error) {
	if !endpoint.HelmProvider.Sent(req) || !endpoint.IsSchema(req) {
		return l.next.RoundTrip(req)
	}
	for i, kind := range l.kinds {
		if req.URL.Path == endpoint.GroupsPath+"/"+lateGroupVersion(i) {
			return endpoint.JSON(req, resourceList(lateGroupVersion(i), apischema.Kinds{kind}.Resources(kind.GroupVersion())))
		}
	}
	if req.URL.Path != endpoint.GroupsPath {
		return l.next.RoundTrip(req)
	}
	late := l.lateGroups(req)
	if len(late) == 0 {
		return l.next.RoundTrip(req)
	}
	groups, err := endpoint.Fetch[metav1.APIGroupList](l.next, endpoint.Ask(req, endpoint.GroupsPath))
	if err != nil {
		return nil, err
	}
	groups.Groups = append(groups.Groups, late...)
	return endpoint.JSON(req, groups)
}

// lateGroups returns a group for each named kind that the cluster lacks.
func (l *lateKinds) lateGroups(req *http.Request) []metav1.APIGroup {
	groups := make([]metav1.APIGroup, len(l.kinds))
	var asking sync.WaitGroup
	for i, kind := range l.kinds {
		if _, served := l.served.Load(i); served {
			continue
		}
		asking.Go(func() {
			if !lacks(l.next, req, endpoint.Target{GroupVersionResource: kind.GroupVersion().WithResource(kind.Plural)}) {
				l.served.Store(i, true)
				return
			}
			version := metav1.GroupVersionForDiscovery{GroupVersion: lateGroupVersion(i), Version: kind.Version}
			groups[i] = metav1.APIGroup{Name: kind.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(groups, func(group metav1.APIGroup) bool { return group.Name == "" })
}
