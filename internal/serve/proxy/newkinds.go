package proxy

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/serve/discovery"
)

// Discovery follows a change to a CRD with a short delay. A list of groups from this soon after one is reused only if it shows the change.
const discoveryDelay = time.Second

func changesKinds(t Target) bool {
	return t.Name != "" && (t.Resource == "customresourcedefinitions" || t.Resource == "apiservices")
}

// newKinds are the resources that discovery may still lack.
type newKinds struct {
	mu sync.Mutex
	// since has the zero resource, which no list shows, for a change whose effect we do not know.
	since map[schema.GroupVersionResource]time.Time
}

// expect takes a CRD that was just created or polled, or else nil.
func (n *newKinds) expect(crd []byte) {
	var parsed struct {
		Spec struct {
			Group    string
			Names    struct{ Plural string }
			Versions []struct {
				Name   string
				Served bool
			}
		}
	}
	_ = json.Unmarshal(crd, &parsed) // anything else has no versions
	n.mu.Lock()
	defer n.mu.Unlock()
	spec := parsed.Spec
	if len(spec.Versions) == 0 {
		n.since[schema.GroupVersionResource{}] = time.Now()
	}
	for _, version := range spec.Versions {
		if version.Served {
			n.since[schema.GroupVersionResource{Group: spec.Group, Version: version.Name, Resource: spec.Names.Plural}] = time.Now()
		}
	}
}

// areIn reports whether a list of groups has each resource that was new when it was asked for. Only aggregated discovery names resources.
func (n *newKinds) areIn(list []byte, asked time.Time) bool {
	n.mu.Lock()
	maps.DeleteFunc(n.since, func(_ schema.GroupVersionResource, since time.Time) bool {
		return time.Since(since) > discoveryDelay+MaxAge
	})
	missing := maps.Clone(n.since)
	n.mu.Unlock()
	maps.DeleteFunc(missing, func(_ schema.GroupVersionResource, since time.Time) bool { return asked.Sub(since) >= discoveryDelay })
	if len(missing) == 0 {
		return true
	}
	var aggregated discovery.Aggregated
	_ = json.Unmarshal(list, &aggregated) // anything else has no resources
	for _, group := range aggregated.Groups {
		for _, version := range group.Versions {
			for _, resource := range version.Resources {
				delete(missing, schema.GroupVersionResource{Group: group.Metadata.Name, Version: version.Version, Resource: resource.Resource})
			}
		}
	}
	return len(missing) == 0
}
