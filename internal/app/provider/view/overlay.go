package view

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// establishTimeout is how long a write waits for the cluster to serve a CRD that was installed a moment ago.
const establishTimeout = 30 * time.Second

// WithCRDs shows the named CRDs as installed, ahead of the cluster's own. kubernetes_manifest
// caches schemas for the life of its process, so this must hold during the apply too.
func WithCRDs(next http.Handler, crds apischema.CRDs) http.Handler {
	if len(crds) == 0 {
		return next
	}
	return crdOverlay{next: next, crds: crds, kinds: crds.Kinds()}
}

type crdOverlay struct {
	next  http.Handler
	crds  apischema.CRDs
	kinds apischema.Kinds
}

func (o crdOverlay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := targetOf(r)
	_, named := o.kinds.Find(t.GroupVersionResource)
	switch {
	case r.Method == http.MethodGet && r.URL.Path == groupsPath:
		amend(w, get(r, o.next, groupsPath), o.kinds.AddGroups)
	case r.Method == http.MethodGet && t.isDiscovery() && len(o.kinds.Resources(t.GroupVersion())) > 0:
		o.serveResources(w, r, t)
	case isCRDList(r):
		amend(w, get(r, o.next, crdsPath), func(list *objectList) { *list = withCRDs(*list, o.crds) })
	case named && isDryRun(r) && o.clusterLacks(r, t):
		echo(w, r)
	case named && (r.Method == http.MethodPost || r.Method == http.MethodPatch):
		// If the CRD never comes, the cluster's own answer says so.
		_ = wait.PollUntilContextTimeout(r.Context(), 250*time.Millisecond, establishTimeout, true, func(ctx context.Context) (bool, error) {
			return !o.clusterLacks(r.WithContext(ctx), t), nil
		})
		o.next.ServeHTTP(w, r)
	default:
		o.next.ServeHTTP(w, r)
	}
}

func (o crdOverlay) serveResources(w http.ResponseWriter, r *http.Request, t target) {
	named := o.kinds.Resources(t.GroupVersion())
	live := get(r, o.next, r.URL.EscapedPath())
	if live.code == http.StatusNotFound {
		writeJSON(w, resourceList(t, named))
		return
	}
	amend(w, live, func(list *metav1.APIResourceList) {
		for _, resource := range named {
			if !lists(*list, resource.Name) {
				list.APIResources = append(list.APIResources, resource)
			}
		}
	})
}

// clusterLacks reports whether the cluster says that it does not serve t's resource.
func (o crdOverlay) clusterLacks(r *http.Request, t target) bool {
	live := get(r, o.next, groupsPath+"/"+t.GroupVersion().String())
	if live.code != http.StatusOK {
		return live.code == http.StatusNotFound
	}
	var list metav1.APIResourceList
	return json.Unmarshal(live.body.Bytes(), &list) == nil && !lists(list, t.Resource)
}

func lists(list metav1.APIResourceList, plural string) bool {
	return slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == plural })
}

// withCRDs puts crds first, since kubernetes_manifest takes the first match.
func withCRDs(list objectList, crds apischema.CRDs) objectList {
	for _, crd := range crds {
		list.Items = slices.Insert(list.Items, 0, crd.JSON)
	}
	return list
}

// amend sends the cluster's reply with a change. A failure is sent as it is.
func amend[T any](w http.ResponseWriter, live *reply, change func(*T)) {
	if live.code != http.StatusOK {
		live.send(w)
		return
	}
	var value T
	err := json.Unmarshal(live.body.Bytes(), &value)
	if err != nil {
		endpoint.WriteStatus(w, http.StatusBadGateway, fmt.Errorf("the cluster's answer is not a Kubernetes object: %w", err))
		return
	}
	change(&value)
	writeJSON(w, value)
}

// WithDocument serves the built-in kinds as the plan saw them. Were a field
// added or removed since, kubernetes_manifest would contradict its own plan.
func WithDocument(next http.Handler, planned *apischema.Document) http.Handler {
	if planned == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isOpenAPI(r) {
			next.ServeHTTP(w, r)
			return
		}
		live := get(r, next, openAPIPath)
		if live.code != http.StatusOK {
			live.send(w)
			return
		}
		merged, err := planned.Over(live.body.Bytes())
		if err != nil {
			endpoint.WriteStatus(w, http.StatusBadGateway, err)
			return
		}
		writeJSON(w, json.RawMessage(merged))
	})
}
