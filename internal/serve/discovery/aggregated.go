package discovery

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Aggregated is the newer form of /apis, which has every group's resources.
type Aggregated struct {
	metav1.TypeMeta
	Groups []discoveryGroup `json:"items"`
}

type discoveryGroup struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Versions []discoveryVersion `json:"versions,omitempty"`
}

type discoveryVersion struct {
	Version   string              `json:"version"`
	Resources []discoveryResource `json:"resources,omitempty"`
	Freshness string              `json:"freshness,omitempty"`
}

type discoveryResource struct {
	Resource     string                   `json:"resource"`
	ResponseKind *metav1.GroupVersionKind `json:"responseKind,omitempty"`
	Scope        string                   `json:"scope"`
	Singular     string                   `json:"singularResource"`
	Verbs        []string                 `json:"verbs"`
	ShortNames   []string                 `json:"shortNames,omitempty"`
	Categories   []string                 `json:"categories,omitempty"`
	Subresources json.RawMessage          `json:"subresources,omitempty"`
}

// IsAggregated reports whether an answer with this header holds an Aggregated.
func IsAggregated(header http.Header) bool {
	return strings.Contains(header.Get("Content-Type"), "APIGroupDiscoveryList")
}

// MayStoreObjects is false for the metrics APIs, which take no writes and are down for weeks on many clusters.
func MayStoreObjects(group string) bool { return !strings.HasSuffix(group, "metrics.k8s.io") }

// KeepStale makes clients list the last known resources of an aggregated API that is down.
// It returns the group versions that may store objects, and of which the server knows no resources.
func (d *Aggregated) KeepStale() (unknown []string) {
	for _, group := range d.Groups {
		for i, version := range group.Versions {
			if len(version.Resources) > 0 {
				group.Versions[i].Freshness = ""
			} else if version.Freshness == "Stale" && MayStoreObjects(group.Metadata.Name) {
				unknown = append(unknown, group.Metadata.Name+"/"+version.Version)
			}
		}
	}
	return unknown
}

// Add adds the kinds that d lacks. A group that is listed already keeps its preferred version, which is its first.
func (d *Aggregated) Add(kinds Kinds) {
	for _, kind := range kinds.newestFirst() {
		version := d.group(kind.Group).version(kind.Version)
		if slices.ContainsFunc(version.Resources, func(r discoveryResource) bool { return r.Resource == kind.Plural }) {
			continue
		}
		scope := "Cluster"
		if kind.Namespaced {
			scope = "Namespaced"
		}
		version.Resources = append(version.Resources, discoveryResource{
			Resource: kind.Plural, ResponseKind: new(metav1.GroupVersionKind(kind.GroupVersionKind)),
			Scope: scope, Singular: strings.ToLower(kind.Kind), Verbs: verbs(),
		})
	}
}

func (d *Aggregated) group(name string) *discoveryGroup {
	i := slices.IndexFunc(d.Groups, func(group discoveryGroup) bool { return group.Metadata.Name == name })
	if i < 0 {
		i = len(d.Groups)
		d.Groups = append(d.Groups, discoveryGroup{})
		d.Groups[i].Metadata.Name = name
	}
	return &d.Groups[i]
}

func (g *discoveryGroup) version(name string) *discoveryVersion {
	i := slices.IndexFunc(g.Versions, func(version discoveryVersion) bool { return version.Version == name })
	if i < 0 {
		i = len(g.Versions)
		g.Versions = append(g.Versions, discoveryVersion{Version: name})
	}
	return &g.Versions[i]
}
