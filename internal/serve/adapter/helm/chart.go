package helm

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// A chart has the objects that helm is working on for one release.
type chart struct {
	next proxy.Handler
	// get is a read on helm's behalf, from which ours are made.
	get proxy.Request

	mu      sync.Mutex
	objects []chartObject  // in the order in which helm installs them; empty until they are known
	index   map[string]int // by path
}

type chartObject struct {
	path      string
	readAhead time.Time
	reached   bool // by helm
}

// newChart returns at once, and finds the objects of a record in the background.
func newChart(next proxy.Handler, get proxy.Request, r record) *chart {
	c := &chart{next: next, get: get, index: map[string]int{}}
	go func() {
		paths := c.pathsOf(documentsIn(r), get.Target().Namespace)
		c.mu.Lock()
		defer c.mu.Unlock()
		for i, path := range paths {
			c.objects = append(c.objects, chartObject{path: path})
			c.index[path] = i
		}
	}()
	return c
}

// has reports whether a path is known to be that of one of the chart's objects.
func (c *chart) has(objectPath string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, found := c.index[objectPath]
	return found
}

// isApplied reports whether a path is one of the chart's, and helm has got to the last of them. After that it only waits.
func (c *chart) isApplied(objectPath string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, found := c.index[objectPath]
	return found && c.objects[len(c.objects)-1].reached
}

// A document is one of the objects that a chart was rendered to.
type document struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name, Namespace string }
}

// documentsIn returns those of a record, in the order in which helm applies them.
// It leaves out the hooks, and stops at what it cannot parse.
func documentsIn(r record) (objects []document) {
	var release struct{ Manifest string }
	data, _ := r.release()
	_ = json.Unmarshal(data, &release)
	decoder := yaml.NewDecoder(strings.NewReader(release.Manifest))
	for {
		var object document
		if decoder.Decode(&object) != nil {
			return objects
		}
		if object.Metadata.Name != "" && !strings.ContainsAny(object.APIVersion+object.Metadata.Name+object.Metadata.Namespace, "?#%") {
			objects = append(objects, object)
		}
	}
}

// pathsOf returns the path of each object whose kind the cluster serves.
func (c *chart) pathsOf(objects []document, namespace string) (paths []string) {
	resources := map[string]*metav1.APIResourceList{} // by the path of their discovery
	var fetching sync.WaitGroup
	discoveryPath := func(o document) string {
		groupVersion, _ := schema.ParseGroupVersion(o.APIVersion)
		return proxy.Target{GroupVersionResource: groupVersion.WithResource("")}.DiscoveryPath()
	}
	for _, o := range objects {
		if at := discoveryPath(o); resources[at] == nil {
			list := &metav1.APIResourceList{}
			resources[at] = list
			fetching.Go(func() {
				*list, _ = proxy.Fetch[metav1.APIResourceList](c.next, c.get.Get(at).AsOptional())
			})
		}
	}
	fetching.Wait()
	for _, o := range objects {
		at := discoveryPath(o)
		for _, resource := range resources[at].APIResources {
			if resource.Kind != o.Kind || strings.Contains(resource.Name, "/") {
				continue
			}
			if resource.Namespaced {
				at += "/namespaces/" + cmp.Or(o.Metadata.Namespace, namespace)
			}
			paths = append(paths, path.Join(at, resource.Name, o.Metadata.Name))
		}
	}
	return paths
}
