// Package view holds the links of the endpoint's chain that only the provider has. They decide what
// Terraform's other providers see: the cluster, the cluster with the CRDs to come, a part of it, or a stand-in.
package view

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// A StandIn answers for a cluster that cannot be asked. It knows the version and the schemas, and nothing of objects.
type StandIn struct {
	Document *apischema.Document
	CRDs     apischema.CRDs
	// Reason is the failure of every other request.
	Reason error
	// Empty makes every object read as absent, which only cluster_gone may ask for.
	Empty bool
	// Lookups is set if a data source may list the CRDs. It counts the provider's own lists that are still to come, each of which
	// follows a request for schemaVersion. A list beyond those fails, so a plan with that data source does not pass on made-up CRDs.
	Lookups *atomic.Int32
}

// RoundTrip answers at once.
func (s StandIn) RoundTrip(req *http.Request) (*http.Response, error) {
	t, kinds := endpoint.TargetOf(req), append(s.Document.Kinds(), s.CRDs.Kinds()...)
	if s.Lookups != nil {
		kinds = append(kinds, schemaVersionKind()...)
	}
	kind, known := kinds.Find(t.GroupVersionResource)
	switch {
	case endpoint.SDKProvider.Sent(req) && !s.Empty:
		// The kubectl provider drops an object whose kind discovery lacks, and a data source would report our version.
		return nil, s.Reason
	case endpoint.HelmProvider.Sent(req) && endpoint.IsSchema(req):
		return nil, diagnose.Failure("%s", s.Reason.Error()).Fix("With experiments.manifest, helm needs the cluster to plan a release. " +
			"Add an entry to the release's `set` whose value is unknown until the cluster exists, such as its ID, and helm waits for the apply.")
	case known && endpoint.IsDryRun(req):
		return echo(req)
	case req.Method != http.MethodGet || endpoint.IsWatch(req):
		return nil, s.Reason
	case req.URL.Path == endpoint.VersionPath:
		return endpoint.JSON(req, versionOf(s.Document))
	case req.URL.Path == endpoint.CorePath:
		return endpoint.JSON(req, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case req.URL.Path == endpoint.GroupsPath:
		groups := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
		kinds.AddGroups(&groups)
		return endpoint.JSON(req, groups)
	case t.IsDiscovery() && len(kinds.Resources(t.GroupVersion())) > 0:
		return endpoint.JSON(req, resourceList(t.GroupVersion().String(), kinds.Resources(t.GroupVersion())))
	case isOpenAPI(req):
		return endpoint.JSON(req, s.Document)
	case isCRDList(req, schemaVersionPath) && s.Lookups != nil:
		s.Lookups.Add(1)
		return endpoint.JSON(req, noCRDs())
	case isCRDList(req, crdsPath) && s.isLookup():
		return endpoint.JSON(req, withCRDs(noCRDs(), s.CRDs))
	case s.Empty && known && t.Name == "":
		return endpoint.JSON(req, endpoint.NewList(kind.GroupVersion().String(), kind.Kind))
	case s.Empty && t.Resource != "":
		return endpoint.Failure(req, http.StatusNotFound, errors.New("this cluster has been declared gone, so it holds nothing")), nil
	}
	return nil, s.Reason
}

func (s StandIn) isLookup() bool {
	if s.Lookups == nil || s.Lookups.Add(-1) >= 0 {
		return true
	}
	s.Lookups.Add(1)
	return false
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

func resourceList(groupVersion string, resources []metav1.APIResource) metav1.APIResourceList {
	return metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: groupVersion,
		APIResources: resources,
	}
}

// echo answers a dry run with the object that it sent.
func echo(req *http.Request) (*http.Response, error) {
	object, err := endpoint.ReadBody(req)
	if err != nil || !json.Valid(object) {
		return nil, errors.New("until the cluster serves this kind, a dry run must be one JSON object")
	}
	return endpoint.JSON(req, json.RawMessage(object))
}
