package manifest

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// A Stub answers for a cluster that cannot be asked. It knows the version and the schemas, and nothing of objects.
type Stub struct {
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

// Do answers at once.
func (s Stub) Do(req proxy.Request) (*http.Response, error) {
	t, kinds := req.Target(), append(s.Document.Kinds(), s.CRDs.Kinds()...)
	if s.Lookups != nil {
		kinds = append(kinds, schemaVersionKind()...)
	}
	kind, known := kinds.Find(t.GroupVersionResource)
	switch {
	case known && req.IsDryRun():
		return echo(req)
	case req.Method != http.MethodGet || req.IsWatch():
		return nil, s.Reason
	case req.URL.Path == proxy.VersionPath:
		return proxy.JSON(req, versionOf(s.Document))
	case req.URL.Path == proxy.CorePath:
		return proxy.JSON(req, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case req.URL.Path == proxy.GroupsPath:
		groups := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
		kinds.AddGroups(&groups)
		return proxy.JSON(req, groups)
	case t.IsDiscovery() && len(kinds.Resources(t.GroupVersion())) > 0:
		return proxy.JSON(req, kinds.List(t.GroupVersion()))
	case isOpenAPI(req):
		return proxy.JSON(req, s.Document)
	case isCRDList(req, schemaVersionPath) && s.Lookups != nil:
		s.Lookups.Add(1)
		return proxy.JSON(req, noCRDs())
	case isCRDList(req, crdsPath) && s.isLookup():
		return proxy.JSON(req, withCRDs(noCRDs(), s.CRDs))
	case s.Empty && known && t.Name == "":
		return proxy.JSON(req, proxy.NewList(kind.GroupVersion().String(), kind.Kind))
	case s.Empty && t.Resource != "":
		return proxy.Failure(req, http.StatusNotFound, errors.New("this cluster has been declared gone, so it holds nothing")), nil
	}
	return nil, s.Reason
}

func (s Stub) isLookup() bool {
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

// echo answers a dry run with the object that it sent.
func echo(req proxy.Request) (*http.Response, error) {
	object := req.ReadBody()
	if !json.Valid(object) {
		return nil, errors.New("until the cluster serves this kind, a dry run must be one JSON object")
	}
	return proxy.JSON(req, json.RawMessage(object))
}
