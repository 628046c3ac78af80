package view

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	widgets   = "/apis/example.com/v1/namespaces/apps/widgets"
	configMap = "/api/v1/namespaces/apps/configmaps/one"
	object    = `{"kind":"Sent"}`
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

// An exchange is a request such as "GET /api", and the code and part of the body that it must get. An error counts as 503.
type exchange struct {
	request string
	code    int
	part    string
}

const manifests = endpoint.ManifestProvider

func expect(t *testing.T, view http.RoundTripper, client endpoint.Client, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		code, body := ask(t, view, client, e.request, object)
		if code != e.code || !strings.Contains(body, e.part) {
			t.Errorf("%s: got %d %.500s, want %d with %s", e.request, code, body, e.code, e.part)
		}
	}
}

func ask(t *testing.T, view http.RoundTripper, client endpoint.Client, request, body string) (int, string) {
	method, uri, _ := strings.Cut(request, " ")
	req := testutil.Must(http.NewRequest(method, uri, strings.NewReader(body)))(t)
	req.Header.Set("User-Agent", string(client)+"_v3")
	resp, err := view.RoundTrip(req)
	if err != nil {
		return http.StatusServiceUnavailable, diagnose.Explain(err).String()
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(testutil.Must(io.ReadAll(resp.Body))(t))
}

// serving returns a chain to a cluster that answers the given paths with JSON, or with the code that a body starts with.
func serving(t *testing.T, bodies map[string]string) http.RoundTripper {
	return endpoint.New(endpoint.Config{Transport: kubetest.Client(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := bodies[r.URL.Path]
		if !ok {
			body, ok = bodies["*"]
		}
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if strings.Contains(body, "APIGroupDiscoveryList") {
			w.Header().Set("Content-Type", "application/json;as=APIGroupDiscoveryList")
		}
		var code int
		if _, err := fmt.Sscan(body, &code); err == nil {
			w.WriteHeader(code)
			body = `{"kind": "Status", "message": "the cause: User \"ci\" cannot"}`
		}
		_, _ = io.WriteString(w, body)
	})).Transport})
}

func TestTheStandInKnowsSchemasAndNoObjects(t *testing.T) {
	document, crds := fixtures(t)
	expect(t, StandIn{Document: document, CRDs: crds, Reason: errors.New("not yet")}, manifests,
		exchange{"GET /version", 200, `"gitVersion":"v` + document.Info.Version + `.0"`},
		exchange{"GET /api", 200, `["v1"]`},
		exchange{"GET /api/v1", 200, `"configmaps"`},
		exchange{"GET /apis", 200, `"example.com/v1"`},
		exchange{"GET /apis/example.com/v1", 200, `"widgets"`},
		exchange{"GET /openapi/v2", 200, "io.k8s.api.apps.v1.Deployment"},
		exchange{"GET " + crdsPath, 200, `"Widget"`},
		exchange{"PATCH " + widgets + "/one?dryRun=All", 200, object},
		exchange{"PATCH " + widgets + "/one", 503, "not yet"},
		exchange{"GET " + widgets, 503, "not yet"},
		exchange{"GET " + configMap, 503, "not yet"},
		exchange{"GET " + crdsPath + "?labelSelector=a", 503, "not yet"},
		exchange{"GET /apis/other.com/v1", 503, "not yet"},
		exchange{"GET /", 503, "not yet"},
	)
}

func TestAGoneClusterIsEmptyAndTakesNoWrites(t *testing.T) {
	document, crds := fixtures(t)
	expect(t, StandIn{Document: document, CRDs: crds, Reason: errors.New("gone"), Empty: true}, manifests,
		exchange{"GET " + configMap, 404, `"NotFound"`},
		exchange{"GET /api/v1/namespaces/apps", 404, `"NotFound"`},
		exchange{"GET /api/v1/namespaces/apps/secrets?labelSelector=a", 200, `"kind":"SecretList"`},
		exchange{"DELETE " + configMap, 503, "gone"},
		exchange{"POST " + widgets, 503, "gone"},
	)
}

func TestTheStandInShowsTheKubectlProviderAndHelmNoKinds(t *testing.T) {
	document, _ := fixtures(t)
	standIn := StandIn{Document: document, Reason: errors.New("not yet")}
	expect(t, standIn, endpoint.SDKProvider, exchange{"GET /api", 503, "not yet"}, exchange{"GET /version", 503, "not yet"})
	expect(t, standIn, endpoint.HelmProvider, exchange{"GET /api", 503, "experiments.manifest"}, exchange{"GET /version", 200, "gitVersion"})
}

const (
	groups = `{"kind": "APIGroupList", "groups": [{"name": "apps"}]}`
	gears  = `{"kind": "APIResourceList", "groupVersion": "example.com/v1", "resources": [{"name": "gears"}]}`
)

func TestNamedKindsJoinTheClustersOwn(t *testing.T) {
	_, crds := fixtures(t)
	view := WithKinds(serving(t, map[string]string{"/apis": groups, "/apis/example.com/v1": gears}), crds.Kinds())
	expect(t, view, manifests,
		exchange{"GET /apis", 200, `"apps"`},
		exchange{"GET /apis", 200, `"example.com/v1"`},
		exchange{"GET /apis/example.com/v1", 200, `"gears"`},
		exchange{"GET /apis/example.com/v1", 200, `"widgets"`},
		exchange{"PATCH " + widgets + "/one?dryRun=All", 200, object},
		exchange{"GET " + widgets + "/one", 404, ""},
	)
	expect(t, view, endpoint.HelmProvider, exchange{"GET /apis", 200, groups})
	expect(t, WithKinds(serving(t, map[string]string{"/apis": groups}), crds.Kinds()), manifests,
		exchange{"GET /apis/example.com/v1", 200, `"widgets"`})
}

func TestDiscoveryStaysAggregated(t *testing.T) {
	_, crds := fixtures(t)
	view := WithKinds(serving(t, map[string]string{"/apis": `{"kind": "APIGroupDiscoveryList", "items": [{"metadata": {"name": "metrics"},
		"versions": [{"version": "v1", "resources": [{"resource": "pods", "shortNames": ["p"]}], "freshness": "Stale"}]}]}`}), crds.Kinds())
	expect(t, view, manifests,
		exchange{"GET /apis", 200, `"shortNames":["p"]}],"freshness":"Stale"`},
		exchange{"GET /apis", 200,
			`{"resource":"widgets","responseKind":{"group":"example.com","version":"v1","kind":"Widget"},"scope":"Namespaced"`})
}

func TestHelmCanMapALateKindAndHasNoCapabilityForIt(t *testing.T) {
	_, crds := fixtures(t)
	bodies := map[string]string{"/apis": groups, "/openapi/v3": `{"paths": {}}`}
	view := WithLateKinds(serving(t, bodies), crds.Kinds())
	expect(t, view, endpoint.HelmProvider,
		exchange{"GET /apis", 200, `{"name":"example.com","versions":[{"groupVersion":"late.kubemint.invalid/v1","version":"v1"}]`},
		exchange{"GET /openapi/v3", 200, `"apis/example.com/v1":{"serverRelativeURL":"/openapi/v3/late.kubemint.invalid"}`},
		exchange{"GET /openapi/v3/late.kubemint.invalid", 200, `"kind":"Widget"},"parameters":[{"name":"fieldValidation"`},
		exchange{"GET /apis/late.kubemint.invalid/v1", 200, `"kind":"Widget"`})
	bodies["/apis/example.com/v1"] = "503"
	expect(t, view, endpoint.HelmProvider, exchange{"GET /apis", 503, "the cause"})
	delete(bodies, "/apis/example.com/v1")
	expect(t, view, endpoint.HelmProvider, exchange{"GET /apis", 200, lateGroup})
	bodies["/apis/example.com/v1"] = strings.Replace(gears, "gears", "widgets", 1)
	expect(t, view, endpoint.HelmProvider, exchange{"GET /apis", 200, groups})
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

func TestOnlyTheProvidersOwnRequestsForSchemasAreCut(t *testing.T) {
	planned, crds := fixtures(t)
	bodies := schemaBodies()
	view := &Manifests{Next: serving(t, bodies), CRDs: crds, Planned: planned}
	expect(t, view, "kubectl", exchange{"GET /openapi/v2", 200, bodies["/openapi/v2"]}, exchange{"GET " + crdsPath, 200, bodies[crdsPath]})
	const field = `{"properties":{"description":{"type":"string"}}}`
	_, document := ask(t, view, manifests, "GET /openapi/v2", "")
	_, list := ask(t, view, manifests, "GET "+crdsPath, "")
	if !strings.Contains(document, `"io.k8s.metrics.Pod":`+field) ||
		strings.Contains(document, "Gear") || strings.Contains(document, "newer") {
		t.Errorf("got the document %.300s", document)
	}
	if !strings.Contains(list, field) || strings.Index(list, "Widget") > strings.Index(list, "Gear") ||
		strings.Contains(document+list, "prose") {
		t.Errorf("got the list %s", list)
	}
	// Version 2 of the provider lists the CRDs again for each object.
	expect(t, view, manifests, exchange{"GET " + crdsPath, 200, list})
}

func TestADataSourceGetsTheClustersOwnListOfCRDs(t *testing.T) {
	document, crds := fixtures(t)
	bodies := schemaBodies()
	bodies["/apis"] = groups
	view := &Manifests{Next: serving(t, bodies), CRDs: crds, ListsCRDs: true}
	expect(t, view, manifests,
		exchange{"GET /openapi/v2", 200, "definitions"},
		exchange{"GET /apis", 200, `"groups":[{"name":"apiextensions.k8s.io","versions":[{"groupVersion":"apiextensions.k8s.io/v999"`},
		exchange{"GET /apis/apiextensions.k8s.io/v999", 200, "customresourcedefinitions"},
		exchange{"GET " + schemaVersionPath, 200, "Widget"},
		exchange{"GET " + crdsPath, 200, bodies[crdsPath]})
	bodies[crdsPath] = "403"
	expect(t, view, manifests, exchange{"GET " + crdsPath, 403, "the cause"})

	expect(t, StandIn{Document: document, CRDs: crds, Reason: errors.New("not yet"), Lookups: new(atomic.Int32)}, manifests,
		exchange{"GET " + schemaVersionPath, 200, `"items":[]`},
		exchange{"GET " + crdsPath, 200, "Widget"},
		exchange{"GET " + crdsPath, 503, "not yet"})
}

func TestAnObjectAtAVersionThatIsNoLongerServedIsNotAbsent(t *testing.T) {
	_, crds := fixtures(t)
	view := WithKinds(serving(t, map[string]string{
		"/apis": groups, "/apis/example.com": `{"kind": "APIGroup", "versions": [{"groupVersion": "example.com/v2", "version": "v2"}]}`,
		"/apis/example.com/v2/namespaces/apps/widgets/one": `{"apiVersion": "example.com/v2", "kind": "Widget"}`,
	}), crds.Kinds())
	expect(t, view, manifests,
		exchange{"GET " + widgets + "/one", 503, "serves it as v2 and not as v1"},
		exchange{"DELETE " + widgets + "/one", 503, "serves it as v2 and not as v1"},
		exchange{"GET " + widgets + "/two", 404, ""})
}

// crdListAt is the list of schemaBodies, with another generation and kind for its CRD.
func crdListAt(generation, kind string) string {
	changes := strings.NewReplacer("Gear", kind, `"status": "prose"`, `"metadata": {"generation": `+generation+`}`)
	return changes.Replace(schemaBodies()[crdsPath])
}

func TestAKeptListIsUsedOnlyWhileNoCRDHasChanged(t *testing.T) {
	bodies := schemaBodies()
	chain := serving(t, bodies)
	kind := func(generation, name string) string {
		bodies[crdsPath] = crdListAt(generation, name)
		return string(Prefetch(t.Context(), chain)().crds.Items[0])
	}
	got := kind("1", "First") + kind("1", "Unseen") + kind("2", "Second")
	if strings.Count(got, "First") != 2 || !strings.Contains(got, "Second") {
		t.Errorf("got %s", got)
	}
}

func TestAPreloadedListIsCheckedWhenItIsUsed(t *testing.T) {
	bodies := schemaBodies()
	chain := serving(t, bodies)
	Preload(t.Context(), chain)
	kindAt := func(generation string) string {
		bodies[crdsPath] = crdListAt(generation, "Changed")
		Preload(t.Context(), chain)
		view := &Manifests{Next: chain}
		ask(t, view, manifests, "GET /openapi/v2", "")
		_, list := ask(t, view, manifests, "GET "+crdsPath, "")
		return list
	}
	if list := kindAt("0"); !strings.Contains(list, "Gear") {
		t.Errorf("the list was not preloaded: %s", list)
	}
	if list := kindAt("1"); !strings.Contains(list, "Changed") {
		t.Errorf("the list is outdated: %s", list)
	}
}

func TestKubernetesManifestIsKnownWithoutItsName(t *testing.T) {
	view := &Manifests{Next: serving(t, schemaBodies())}
	for accept, isCut := range map[string]bool{"application/json, */*": true, "": false} {
		req := testutil.Must(http.NewRequest(http.MethodGet, "/openapi/v2?timeout=30s", nil))(t)
		req.Header = http.Header{"User-Agent": {"Go-http-client/1.1"}, "Accept": {accept}}
		if document := testutil.Must(endpoint.FetchRaw(view, req))(t); strings.Contains(string(document), "prose") == isCut {
			t.Errorf("for Accept: %s, got %s", accept, document)
		}
	}
}

func TestATenantGetsCustomKindsFromOpenAPI(t *testing.T) {
	_, crds := fixtures(t)
	bodies := schemaBodies()
	bodies[crdsPath] = "403"
	expect(t, &Manifests{Next: serving(t, bodies), CRDs: crds}, manifests,
		exchange{"GET /openapi/v2", 200, "com.example.v1.Gear"},
		exchange{"GET " + crdsPath, 200, `"Widget"`})
}

func TestViewsPassFailuresOn(t *testing.T) {
	_, crds := fixtures(t)
	view := WithKinds(&Manifests{Next: serving(t, map[string]string{"*": "503"}), CRDs: crds}, crds.Kinds())
	for _, request := range []string{"GET /apis", "GET /apis/example.com/v1", "GET /openapi/v2", "GET " + crdsPath,
		"PATCH " + widgets + "/one?dryRun=All"} {
		expect(t, view, manifests, exchange{request, 503, "the cause"})
	}
}

func TestReadOnly(t *testing.T) {
	const pod = "/api/v1/namespaces/apps/pods/one"
	view := ReadOnly(serving(t, map[string]string{"*": "418"}))
	for _, request := range []string{"GET " + configMap, "GET " + pod + "/log", "GET /api/v1/namespaces/apps/configmaps/proxy",
		"PATCH " + configMap + "?dryRun=All", "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews"} {
		expect(t, view, manifests, exchange{request, http.StatusTeapot, ""})
	}
	for _, request := range []string{"POST " + widgets, "PUT " + configMap, "PATCH " + configMap + "?dryRun=", "DELETE " + configMap,
		"DELETE " + configMap + "?dryRun=All", "GET " + pod + "/exec", "POST " + pod + "/proxy/x?dryRun=All", "GET /api/v1/nodes/one/proxy"} {
		expect(t, view, manifests, exchange{request, 403, "remembered cluster"})
	}
	upgrade := testutil.Must(http.NewRequest(http.MethodGet, "/apis/example.com/v1/machines/one/console", nil))(t)
	upgrade.Header.Set("Upgrade", "websocket")
	resp := testutil.Must(view.RoundTrip(upgrade))(t) //nolint:bodyclose // it is in memory
	if resp.StatusCode != http.StatusForbidden {
		t.Errorf("an upgrade got %d", resp.StatusCode)
	}
}

func TestDeleteOnly(t *testing.T) {
	const record = "/api/v1/namespaces/apps/secrets/" + endpoint.HelmRecordPrefix + "web.v1"
	view := DeleteOnly(serving(t, map[string]string{"*": "418"}))
	for _, request := range []string{"GET " + configMap, "DELETE " + configMap, "PUT " + record} {
		expect(t, view, manifests, exchange{request, http.StatusTeapot, ""})
	}
	for _, request := range []string{"POST " + widgets, "PUT " + configMap, "PATCH " + record} {
		expect(t, view, manifests, exchange{request, 403, "may only delete"})
	}
	for hook, want := range map[string]int{"pre-delete": http.StatusTeapot, "pre-install": http.StatusForbidden} {
		if code, _ := ask(t, view, manifests, "POST "+widgets, `{"metadata": {"annotations": {"helm.sh/hook": "`+hook+`"}}}`); code != want {
			t.Errorf("a %s hook got %d", hook, code)
		}
	}
}
