package manifest

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
)

const (
	widgets   = "/apis/example.com/v1/namespaces/apps/widgets"
	configMap = "/api/v1/namespaces/apps/configmaps/one"
)

func fixtures(t *testing.T) (*apischema.Document, apischema.CRDs) {
	document, errDocument := apischema.Embedded()
	crds, errCRDs := apischema.CRDs{}.Add(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
		"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
		"versions": [{"name": "v1", "served": true, "schema": {"openAPIV3Schema": {}}}]}}`)
	if err := errors.Join(errDocument, errCRDs); err != nil {
		t.Fatal(err)
	}
	return document, crds
}

func TestTheStubKnowsSchemasAndNoObjects(t *testing.T) {
	document, crds := fixtures(t)
	proxytest.Expect(t, Stub{Document: document, CRDs: crds, Reason: errors.New("not yet")},
		proxytest.Gets("GET /version", 200, `"gitVersion":"v`+document.Info.Version+`.0"`),
		proxytest.Gets("GET /api", 200, `["v1"]`),
		proxytest.Gets("GET /api/v1", 200, `"configmaps"`),
		proxytest.Gets("GET /apis", 200, `"example.com/v1"`),
		proxytest.Gets("GET /apis/example.com/v1", 200, `"widgets"`),
		proxytest.Gets("GET /openapi/v2", 200, "io.k8s.api.apps.v1.Deployment"),
		proxytest.Gets("GET "+crdsPath, 200, `"Widget"`),
		proxytest.Gets("PATCH "+widgets+"/one?dryRun=All", 200, proxytest.Object),
		proxytest.Gets("PATCH "+widgets+"/one", 503, "not yet"),
		proxytest.Gets("GET "+widgets, 503, "not yet"),
		proxytest.Gets("GET "+configMap, 503, "not yet"),
		proxytest.Gets("GET "+crdsPath+"?labelSelector=a", 503, "not yet"),
		proxytest.Gets("GET /apis/other.com/v1", 503, "not yet"),
		proxytest.Gets("GET /", 503, "not yet"),
	)
}

func TestAGoneClusterIsEmptyAndTakesNoWrites(t *testing.T) {
	document, crds := fixtures(t)
	proxytest.Expect(t, Stub{Document: document, CRDs: crds, Reason: errors.New("gone"), Empty: true},
		proxytest.Gets("GET "+configMap, 404, `"NotFound"`),
		proxytest.Gets("GET /api/v1/namespaces/apps", 404, `"NotFound"`),
		proxytest.Gets("GET /api/v1/namespaces/apps/secrets?labelSelector=a", 200, `"kind":"SecretList"`),
		proxytest.Gets("DELETE "+configMap, 503, "gone"),
		proxytest.Gets("POST "+widgets, 503, "gone"),
	)
}

const (
	groups = `{"kind": "APIGroupList", "groups": [{"name": "apps"}]}`
	gears  = `{"kind": "APIResourceList", "groupVersion": "example.com/v1", "resources": [{"name": "gears"}]}`
)

func TestNamedKindsJoinTheClustersOwn(t *testing.T) {
	_, crds := fixtures(t)
	handler := WithKinds(proxytest.Serving(t, map[string]string{"/apis": groups, "/apis/example.com/v1": gears}), crds.Kinds())
	proxytest.Expect(t, handler,
		proxytest.Gets("GET /apis", 200, `"apps"`),
		proxytest.Gets("GET /apis", 200, `"example.com/v1"`),
		proxytest.Gets("GET /apis/example.com/v1", 200, `"gears"`),
		proxytest.Gets("GET /apis/example.com/v1", 200, `"widgets"`),
		proxytest.Gets("PATCH "+widgets+"/one?dryRun=All", 200, proxytest.Object),
		proxytest.Gets("GET "+widgets+"/one", 404, ""),
	)
	proxytest.Expect(t, WithKinds(proxytest.Serving(t, map[string]string{"/apis": groups}), crds.Kinds()),
		proxytest.Gets("GET /apis/example.com/v1", 200, `"widgets"`))
}

func TestDiscoveryStaysAggregated(t *testing.T) {
	_, crds := fixtures(t)
	handler := WithKinds(proxytest.Serving(t, map[string]string{"/apis": `{"kind": "APIGroupDiscoveryList",
		"items": [{"metadata": {"name": "metrics"},
		"versions": [{"version": "v1", "resources": [{"resource": "pods", "shortNames": ["p"]}], "freshness": "Stale"}]}]}`}), crds.Kinds())
	proxytest.Expect(t, handler,
		proxytest.Gets("GET /apis", 200, `"shortNames":["p"]}],"freshness":"Stale"`),
		proxytest.Gets("GET /apis", 200,
			`{"resource":"widgets","responseKind":{"group":"example.com","version":"v1","kind":"Widget"},"scope":"Namespaced"`))
}

func schemaBodies() map[string]string {
	const schema = `{"description": "prose", "properties": {"description": {"type": "string", "description": "prose"}}}`
	return map[string]string{
		"/openapi/v2": `{"paths": {"/a": {"get": "prose"}}, "definitions": {
			"io.k8s.metrics.Pod": ` + schema + `, "com.example.v1.Gear": {}, "io.k8s.api.apps.v1.Deployment": {"type": "newer"}}}`,
		crdsPath: `{"apiVersion": "v1", "kind": "List", "items": [{"status": "prose", "spec": {"group": "example.com", "names": {"kind": "Gear"},
			"versions": [{"name": "v1", "schema": {"openAPIV3Schema": ` + schema + `}}]}}]}`,
	}
}

func TestTheSchemasAreFiltered(t *testing.T) {
	planned, crds := fixtures(t)
	bodies := schemaBodies()
	handler := &Adapter{Next: proxytest.Serving(t, bodies), CRDs: crds, Planned: planned}
	const field = `{"properties":{"description":{"type":"string"}}}`
	_, document := proxytest.Send(handler, proxytest.NewRequest(t, "GET /openapi/v2", ""))
	_, list := proxytest.Send(handler, proxytest.NewRequest(t, "GET "+crdsPath, ""))
	if !strings.Contains(document, `"io.k8s.metrics.Pod":`+field) ||
		strings.Contains(document, "Gear") || strings.Contains(document, "newer") {
		t.Errorf("got the document %.300s", document)
	}
	if !strings.Contains(list, field) || strings.Index(list, "Widget") > strings.Index(list, "Gear") ||
		strings.Contains(document+list, "prose") {
		t.Errorf("got the list %s", list)
	}
	// Version 2 of the provider lists the CRDs again for each object.
	proxytest.Expect(t, handler, proxytest.Gets("GET "+crdsPath, 200, list))
}

func TestTheHintIsOnlyForAProviderThatStoppedAtDiscovery(t *testing.T) {
	bodies := schemaBodies()
	bodies["/apis"] = groups
	handler := &Adapter{Next: proxytest.Serving(t, bodies)}
	for _, step := range []struct {
		line, userAgent string
		hints           bool
	}{
		{"GET /apis", "Go-http-client/1.1", false}, // its check of the credential
		{"GET /apis", "terraform-provider-kubernetes", true},
		{"GET /openapi/v2", "Go-http-client/1.1", false},
	} {
		req := proxytest.NewRequest(t, step.line, "")
		req.Header.Set("User-Agent", step.userAgent)
		proxytest.Send(handler, req)
		if hint := handler.Hint(); (hint != nil) != step.hints {
			t.Errorf("after %s from %s, the hint is %v", step.line, step.userAgent, hint)
		}
	}
}

func TestADataSourceGetsTheClustersOwnListOfCRDs(t *testing.T) {
	document, crds := fixtures(t)
	bodies := schemaBodies()
	bodies["/apis"] = groups
	handler := &Adapter{Next: proxytest.Serving(t, bodies), CRDs: crds, ListsCRDs: true}
	proxytest.Expect(t, handler,
		proxytest.Gets("GET /openapi/v2", 200, "definitions"),
		proxytest.Gets("GET /apis", 200, `"groups":[{"name":"apiextensions.k8s.io","versions":[{"groupVersion":"apiextensions.k8s.io/v999"`),
		proxytest.Gets("GET /apis/apiextensions.k8s.io/v999", 200, "customresourcedefinitions"),
		proxytest.Gets("GET "+schemaVersionPath, 200, "Widget"),
		proxytest.Gets("GET "+crdsPath, 200, bodies[crdsPath]))
	bodies[crdsPath] = "403"
	proxytest.Expect(t, handler, proxytest.Gets("GET "+crdsPath, 403, "the cause"))

	proxytest.Expect(t, Stub{Document: document, CRDs: crds, Reason: errors.New("not yet"), Lookups: new(atomic.Int32)},
		proxytest.Gets("GET "+schemaVersionPath, 200, `"items":[]`),
		proxytest.Gets("GET "+crdsPath, 200, "Widget"),
		proxytest.Gets("GET "+crdsPath, 503, "not yet"))
}

func TestAnObjectAtAVersionThatIsNoLongerServedIsNotAbsent(t *testing.T) {
	_, crds := fixtures(t)
	handler := WithKinds(proxytest.Serving(t, map[string]string{
		"/apis": groups, "/apis/example.com": `{"kind": "APIGroup", "versions": [{"groupVersion": "example.com/v2", "version": "v2"}]}`,
		"/apis/example.com/v2/namespaces/apps/widgets/one": `{"apiVersion": "example.com/v2", "kind": "Widget"}`,
	}), crds.Kinds())
	proxytest.Expect(t, handler,
		proxytest.Gets("GET "+widgets+"/one", 503, "serves it as v2 and not as v1"),
		proxytest.Gets("DELETE "+widgets+"/one", 503, "serves it as v2 and not as v1"),
		proxytest.Gets("GET "+widgets+"/two", 404, ""))
}

// crdListAt is the list of schemaBodies, with another generation and kind for its CRD.
func crdListAt(generation, kind string) string {
	changes := strings.NewReplacer("Gear", kind, `"status": "prose"`, `"metadata": {"generation": `+generation+`}`)
	return changes.Replace(schemaBodies()[crdsPath])
}

func TestAKeptListIsUsedOnlyWhileNoCRDHasChanged(t *testing.T) {
	bodies := schemaBodies()
	upstream := proxytest.Serving(t, bodies)
	kind := func(generation, name string) string {
		bodies[crdsPath] = crdListAt(generation, name)
		return string(Prefetch(t.Context(), upstream)().crds.Items[0])
	}
	got := kind("1", "First") + kind("1", "Unseen") + kind("2", "Second")
	if strings.Count(got, "First") != 2 || !strings.Contains(got, "Second") {
		t.Errorf("got %s", got)
	}
}

func TestAPreloadedListIsCheckedWhenItIsUsed(t *testing.T) {
	bodies := schemaBodies()
	upstream := proxytest.Serving(t, bodies)
	Preload(t.Context(), upstream)
	kindAt := func(generation string) string {
		bodies[crdsPath] = crdListAt(generation, "Changed")
		Preload(t.Context(), upstream)
		handler := &Adapter{Next: upstream}
		proxytest.Send(handler, proxytest.NewRequest(t, "GET /openapi/v2", ""))
		_, list := proxytest.Send(handler, proxytest.NewRequest(t, "GET "+crdsPath, ""))
		return list
	}
	if list := kindAt("0"); !strings.Contains(list, "Gear") {
		t.Errorf("the list was not preloaded: %s", list)
	}
	if list := kindAt("1"); !strings.Contains(list, "Changed") {
		t.Errorf("the list is outdated: %s", list)
	}
}

func TestATenantGetsCustomKindsFromOpenAPI(t *testing.T) {
	_, crds := fixtures(t)
	bodies := schemaBodies()
	bodies[crdsPath] = "403"
	proxytest.Expect(t, &Adapter{Next: proxytest.Serving(t, bodies), CRDs: crds},
		proxytest.Gets("GET /openapi/v2", 200, "com.example.v1.Gear"),
		proxytest.Gets("GET "+crdsPath, 200, `"Widget"`))
}

func TestTheAdapterPassesFailuresOn(t *testing.T) {
	_, crds := fixtures(t)
	handler := WithKinds(&Adapter{Next: proxytest.Serving(t, map[string]string{"*": "503"}), CRDs: crds}, crds.Kinds())
	for _, request := range []string{"GET /apis", "GET /apis/example.com/v1", "GET /openapi/v2", "GET " + crdsPath,
		"PATCH " + widgets + "/one?dryRun=All"} {
		proxytest.Expect(t, handler, proxytest.Gets(request, 503, "the cause"))
	}
}
