// Package discovery describes the kinds that a cluster serves, in both forms of the API server's discovery documents.
package discovery

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// A Kind is one version of one type of object.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
}

// Kinds is a table from which discovery can be answered.
type Kinds []Kind

// Find returns the kind behind a resource in a URL.
func (kinds Kinds) Find(resource schema.GroupVersionResource) (Kind, bool) {
	for _, kind := range kinds {
		if kind.GroupVersion().WithResource(kind.Plural) == resource {
			return kind, true
		}
	}
	return Kind{}, false
}

// AddGroups adds the groups and versions that list lacks. A group that is listed already keeps its preferred version.
func (kinds Kinds) AddGroups(list *metav1.APIGroupList) {
	for _, kind := range kinds.newestFirst() {
		if kind.Group == "" {
			continue
		}
		entry := metav1.GroupVersionForDiscovery{GroupVersion: kind.GroupVersion().String(), Version: kind.Version}
		i := slices.IndexFunc(list.Groups, func(group metav1.APIGroup) bool { return group.Name == kind.Group })
		if i < 0 {
			i = len(list.Groups)
			list.Groups = append(list.Groups, metav1.APIGroup{Name: kind.Group, PreferredVersion: entry})
		}
		if !slices.Contains(list.Groups[i].Versions, entry) {
			list.Groups[i].Versions = append(list.Groups[i].Versions, entry)
		}
	}
}

// Resources returns the discovery entries of one group version.
func (kinds Kinds) Resources(groupVersion schema.GroupVersion) []metav1.APIResource {
	var resources []metav1.APIResource
	for _, kind := range kinds {
		if kind.GroupVersion() == groupVersion {
			resources = append(resources, metav1.APIResource{
				Name:       kind.Plural,
				Kind:       kind.Kind,
				Namespaced: kind.Namespaced,
				Verbs:      verbs(),
			})
		}
	}
	return resources
}

func (kinds Kinds) newestFirst() Kinds {
	return slices.SortedStableFunc(slices.Values(kinds), func(a, b Kind) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
}

func verbs() []string { return []string{"create", "delete", "get", "list", "patch", "update", "watch"} }

// List returns the older form's document for one group version.
func (kinds Kinds) List(groupVersion schema.GroupVersion) metav1.APIResourceList {
	return metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: groupVersion.String(),
		APIResources: kinds.Resources(groupVersion),
	}
}
