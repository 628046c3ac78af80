package helm

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// A chartObject is one of the objects that a chart was rendered to.
type chartObject struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name, Namespace string }
}

// objectsIn returns those of a record, in the order in which helm applies them. It leaves out the hooks, and stops at what it cannot parse.
func objectsIn(r record) (objects []chartObject) {
	var release struct{ Manifest string }
	data, _ := r.release()
	_ = json.Unmarshal(data, &release)
	decoder := yaml.NewDecoder(strings.NewReader(release.Manifest))
	for {
		var object chartObject
		if decoder.Decode(&object) != nil {
			return objects
		}
		if object.Metadata.Name != "" && !strings.ContainsAny(object.APIVersion+object.Metadata.Name+object.Metadata.Namespace, "?#%") {
			objects = append(objects, object)
		}
	}
}

// findObjects gives op the path of each object whose kind the cluster serves.
func (op *operation) findObjects(r record) {
	objects := objectsIn(r)
	resources := map[string]*metav1.APIResourceList{} // by the path of their discovery
	var fetching sync.WaitGroup
	discoveryPath := func(o chartObject) string {
		groupVersion, _ := schema.ParseGroupVersion(o.APIVersion)
		return proxy.Target{GroupVersionResource: groupVersion.WithResource("")}.DiscoveryPath()
	}
	for _, o := range objects {
		if at := discoveryPath(o); resources[at] == nil {
			list := &metav1.APIResourceList{}
			resources[at] = list
			fetching.Go(func() {
				*list, _ = proxy.Fetch[metav1.APIResourceList](op.record.next, op.record.get.Get(at).AsOptional())
			})
		}
	}
	fetching.Wait()
	var paths []string
	for _, o := range objects {
		at := discoveryPath(o)
		for _, resource := range resources[at].APIResources {
			if resource.Kind != o.Kind || strings.Contains(resource.Name, "/") {
				continue
			}
			if resource.Namespaced {
				at += "/namespaces/" + cmp.Or(o.Metadata.Namespace, op.id.namespace)
			}
			paths = append(paths, path.Join(at, resource.Name, o.Metadata.Name))
		}
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	op.objects = paths
}

// indexOf returns -1 for a path that is not known to be one of the chart's objects.
func (op *operation) indexOf(objectPath string) int {
	op.mu.Lock()
	defer op.mu.Unlock()
	return slices.Index(op.objects, objectPath)
}
