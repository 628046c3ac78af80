package helm

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
)

func TestHelmCanMapALateKindAndHasNoCapabilityForIt(t *testing.T) {
	const groups = `{"kind": "APIGroupList", "groups": [{"name": "apps"}]}`
	widget := discovery.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, Plural: "widgets"}
	bodies := map[string]string{"/apis": groups, "/openapi/v3": `{"paths": {}}`}
	handler := New(proxytest.Serving(t, bodies), Options{LateKinds: discovery.Kinds{widget}})
	proxytest.Expect(t, handler,
		proxytest.Gets("GET /apis", 200, `{"name":"example.com","versions":[{"groupVersion":"late.kubemint.invalid/v1","version":"v1"}]`),
		proxytest.Gets("GET /openapi/v3", 200, `"apis/example.com/v1":{"serverRelativeURL":"/openapi/v3/late.kubemint.invalid"}`),
		proxytest.Gets("GET /openapi/v3/late.kubemint.invalid", 200, `"kind":"Widget"},"parameters":[{"name":"fieldValidation"`),
		proxytest.Gets("GET /apis/late.kubemint.invalid/v1", 200, `"kind":"Widget"`))
	bodies["/apis/example.com/v1"] = "503"
	proxytest.Expect(t, handler, proxytest.Gets("GET /apis", 503, "the cause"))
	delete(bodies, "/apis/example.com/v1")
	proxytest.Expect(t, handler, proxytest.Gets("GET /apis", 200, lateGroup))
	bodies["/apis/example.com/v1"] = `{"kind": "APIResourceList", "resources": [{"name": "widgets"}]}`
	proxytest.Expect(t, handler, proxytest.Gets("GET /apis", 200, groups))
}

func TestHelmGetsOnlyThePatchesOfASchema(t *testing.T) {
	adapter := New(proxytest.Serving(t, map[string]string{"*": `{"components": {}, "paths": {"/a": {"get": {}},
		"/b": {"patch": {"description": "long", "parameters": [{"name": "fieldValidation", "in": "query"}]}}}}`}), Options{})
	proxytest.Expect(t, adapter, proxytest.Gets("GET /openapi/v3/api/v1?hash=A", 200,
		`{"openapi":"","paths":{"/b":{"patch":{"parameters":[{"name":"fieldValidation","in":"query"}]}}}}`))
}

func TestAStubShowsHelmNoKinds(t *testing.T) {
	stub := proxytest.Serving(t, map[string]string{"*": `{"kind": "Any"}`})
	proxytest.Expect(t, WithoutCluster(stub, errors.New("not yet")),
		proxytest.Gets("GET /api", 503, "experiments.manifest"),
		proxytest.Gets("GET /version", 200, "Any"))
}
