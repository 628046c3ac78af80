package view

import (
	"errors"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// A StandIn answers for a cluster that cannot be asked. It knows the version and the schemas, and nothing of objects.
type StandIn struct {
	Document *apischema.Document
	CRDs     apischema.CRDs
	// Reason is the message of the 503 that every other request gets.
	Reason error
	// Empty makes every object read as absent, which only cluster_gone may ask for.
	Empty bool
}

// Handler returns the stand-in as a server.
func (s StandIn) Handler() http.Handler {
	kinds := append(s.Document.Kinds(), s.CRDs.Kinds()...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t := targetOf(r)
		kind, known := kinds.Find(t.GroupVersionResource)
		switch {
		case known && isDryRun(r):
			echo(w, r)
		case r.Method != http.MethodGet || r.URL.Query().Has("watch"):
			endpoint.WriteStatus(w, http.StatusServiceUnavailable, s.Reason)
		case r.URL.Path == versionPath:
			writeJSON(w, versionOf(s.Document))
		case r.URL.Path == "/api":
			writeJSON(w, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
		case r.URL.Path == groupsPath:
			groups := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
			kinds.AddGroups(&groups)
			writeJSON(w, groups)
		case t.isDiscovery() && len(kinds.Resources(t.GroupVersion())) > 0:
			writeJSON(w, resourceList(t, kinds.Resources(t.GroupVersion())))
		case isOpenAPI(r):
			writeJSON(w, s.Document)
		case isCRDList(r):
			writeJSON(w, withCRDs(emptyList(apischema.CRDVersion, "CustomResourceDefinition"), s.CRDs))
		case s.Empty && known && t.name == "":
			writeJSON(w, emptyList(kind.GroupVersion().String(), kind.Kind))
		case s.Empty && t.Resource != "":
			endpoint.WriteStatus(w, http.StatusNotFound, errors.New("cluster_gone says that this cluster holds nothing"))
		default:
			endpoint.WriteStatus(w, http.StatusServiceUnavailable, s.Reason)
		}
	})
}

func versionOf(document *apischema.Document) version.Info {
	parsed, err := utilversion.ParseGeneric(document.Info.Version)
	if err != nil {
		// The document in Kubernetes' own repository says "unversioned".
		parsed = utilversion.MajorMinor(1, 0)
	}
	return version.Info{
		Major:      strconv.FormatUint(uint64(parsed.Major()), 10),
		Minor:      strconv.FormatUint(uint64(parsed.Minor()), 10),
		GitVersion: "v" + parsed.WithPatch(parsed.Patch()).String(),
	}
}

func resourceList(t target, resources []metav1.APIResource) metav1.APIResourceList {
	return metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: t.GroupVersion().String(),
		APIResources: resources,
	}
}
