// Package manifest is all that the provider's endpoint does for kubernetes_manifest and the generic data sources, which are
// one half of the kubernetes provider. It is tested with that provider's versions 2.37 and 3.1.
//
//	manifest.go    which schemas the provider gets
//	schemas.go     how they are fetched and filtered
//	namedkinds.go  the kinds of the CRDs that are still to be installed
//	stub.go        the answers while there is no cluster
package manifest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

const (
	crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	// No cluster has this version of the CRDs. To find a schema, the provider lists every version
	// that discovery shows, in order, and takes the first match. A data source lists only the one that it names.
	schemaVersion     = "v999"
	schemaVersionPath = "/apis/apiextensions.k8s.io/" + schemaVersion + "/customresourcedefinitions"
)

func schemaVersionKind() discovery.Kinds {
	kind := schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: schemaVersion, Kind: "CustomResourceDefinition"}
	return discovery.Kinds{{GroupVersionKind: kind, Plural: "customresourcedefinitions"}}
}

// An Adapter hands kubernetes_manifest the schemas that it types objects by, and no more of them than it reads.
//
// The provider finds a custom kind's schema in the list of all CRDs. A kubernetes_resources data source may
// send the very same request, so only the configuration can show that the list is safe to change.
type Adapter struct {
	Next proxy.Handler
	CRDs apischema.CRDs
	// ListsCRDs says that a data source may list the CRDs. That list is then the cluster's own, and CRDs has one to itself.
	ListsCRDs bool
	// Planned, if set, holds the built-in kinds as the plan saw them. Were a field
	// added or removed since, kubernetes_manifest would contradict its own plan.
	Planned *apischema.Document
	// Early, if set, gives schemas whose fetch began before the provider asked. That suits a plan, which changes no CRD.
	Early func() Schemas

	// ready is the filtered list that the latest document was made with. The provider asks for the list right after the document.
	ready atomic.Pointer[proxy.List]
	// The provider finds a manifest's kind in discovery, and only then asks for the document.
	askedForKinds, askedForDocument atomic.Bool
}

// IsForSchemas reports whether req is one that the provider makes to type a manifest, as against one for objects.
func IsForSchemas(req proxy.Request) bool {
	t := req.Target()
	return req.IsSchema() || t.Resource == "customresourcedefinitions" && t.Name == ""
}

// isCRDList reports whether req asks for all CRDs at a path, as kubernetes_manifest does to find a kind's schema.
func isCRDList(req proxy.Request, path string) bool {
	query := req.URL.Query()
	query.Del("timeout")
	return req.Method == http.MethodGet && req.URL.Path == path && len(query) == 0
}

// isOpenAPI reports whether req asks for the OpenAPI document as JSON. helm and kubectl ask for protobuf.
func isOpenAPI(req proxy.Request) bool {
	return req.Method == http.MethodGet && req.URL.Path == proxy.OpenAPIPath && !strings.Contains(req.Header.Get("Accept"), "protobuf")
}

// Do passes on every request but those for schemas.
func (a *Adapter) Do(req proxy.Request) (*http.Response, error) {
	if req.IsGroupList() && !req.IsAnonymous() {
		a.askedForKinds.Store(true)
	}
	switch {
	case isOpenAPI(req):
		a.askedForDocument.Store(true)
		return a.document(req)
	case isCRDList(req, crdsPath) && !a.ListsCRDs:
		return a.list(req)
	case isCRDList(req, schemaVersionPath):
		return proxy.JSON(req, withCRDs(noCRDs(), a.CRDs))
	case !a.ListsCRDs || len(a.CRDs) == 0 || !req.IsSchema():
	case req.URL.Path == proxy.GroupsPath:
		return a.groups(req)
	case req.Target().GroupVersion() == schemaVersionKind()[0].GroupVersion():
		return proxy.JSON(req, schemaVersionKind().List(req.Target().GroupVersion()))
	}
	return a.Next.Do(req)
}

// Hint returns a note for a run that has failed, if the provider has looked for a kind and not gone on to type it.
func (a *Adapter) Hint() error {
	if !a.askedForKinds.Load() || a.askedForDocument.Load() {
		return nil
	}
	return diagnose.Failure("kubernetes_manifest may have failed because the cluster lacks a manifest's kind").
		Fix("Give the kubemint provider that kind's CRD in `crds`. That also lets you destroy objects whose CRD has gone before them.")
}

// groups puts schemaVersion first.
func (a *Adapter) groups(req proxy.Request) (*http.Response, error) {
	older := func(list *metav1.APIGroupList) {
		var first metav1.APIGroupList
		schemaVersionKind().AddGroups(&first)
		list.Groups = slices.Concat(first.Groups, list.Groups)
	}
	aggregated := func(list *discovery.Aggregated) {
		var first discovery.Aggregated
		first.Add(schemaVersionKind())
		list.Groups = slices.Concat(first.Groups, list.Groups)
	}
	return amendGroups(a.Next, req, older, aggregated)
}

func (a *Adapter) document(req proxy.Request) (*http.Response, error) {
	var fetched Schemas
	if a.Early != nil {
		fetched = a.Early()
	}
	if fetched.openAPI == nil {
		fetched = fetchSchemas(a.Next, req, true)
	}
	if fetched.err != nil {
		return nil, fetched.err
	}
	a.ready.Store(fetched.crds)
	// Without the list, as for a tenant, the document keeps the custom kinds and the provider finds them there.
	document, err := apischema.Definitions(fetched.openAPI, cmp.Or(fetched.crds, &proxy.List{}).Items, a.Planned)
	if err != nil {
		return nil, err
	}
	return proxy.Reply(req, http.StatusOK, "application/json", document), nil
}

func (a *Adapter) list(req proxy.Request) (*http.Response, error) {
	if ready := a.ready.Swap(nil); ready != nil {
		return proxy.JSON(req, withCRDs(*ready, a.CRDs))
	}
	list, err := filteredCRDs(a.Next, req, true)
	if kube.Code(err) == http.StatusForbidden && kube.Known(err) && !kube.MintFailed(err) {
		list, err = noCRDs(), nil
	}
	if err != nil {
		return nil, err
	}
	return proxy.JSON(req, withCRDs(list, a.CRDs))
}
