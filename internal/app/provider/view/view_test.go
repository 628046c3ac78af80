package view

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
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

// An exchange is a request such as "GET /api", and the code and part of the body that it must get.
type exchange struct {
	request string
	code    int
	part    string
}

func expect(t *testing.T, handler http.Handler, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		method, uri, _ := strings.Cut(e.request, " ")
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, uri, strings.NewReader(object)))
		if w.Code != e.code || !strings.Contains(w.Body.String(), e.part) {
			t.Errorf("%s: got %d %.300s, want %d with %s", e.request, w.Code, w.Body, e.code, e.part)
		}
	}
}

// serving answers the given paths with JSON, and all others with 404.
func serving(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, ok := bodies[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}
}

func failing(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"message": "the cause"}`, code) }
}

func TestTheStandInKnowsSchemasAndNoObjects(t *testing.T) {
	document, crds := fixtures(t)
	expect(t, StandIn{Document: document, CRDs: crds, Reason: errors.New("not yet")}.Handler(),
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
	expect(t, StandIn{Document: document, CRDs: crds, Reason: errors.New("gone"), Empty: true}.Handler(),
		exchange{"GET " + configMap, 404, `"NotFound"`},
		exchange{"GET /api/v1/namespaces/apps", 404, `"NotFound"`},
		exchange{"GET /api/v1/namespaces/apps/secrets?labelSelector=a", 200, `"kind":"SecretList"`},
		exchange{"DELETE " + configMap, 503, "gone"},
		exchange{"POST " + widgets, 503, "gone"},
	)
}

func TestNamedCRDsComeBeforeTheClustersOwn(t *testing.T) {
	_, crds := fixtures(t)
	expect(t, WithCRDs(serving(map[string]string{
		"/apis":                `{"groups": [{"name": "apps"}]}`,
		"/apis/example.com/v1": `{"resources": [{"name": "gears"}]}`,
		crdsPath:               `{"items": [{"own": true}]}`,
	}), crds),
		exchange{"GET /apis", 200, `"apps"`},
		exchange{"GET /apis", 200, `"example.com/v1"`},
		exchange{"GET /apis/example.com/v1", 200, `"gears"`},
		exchange{"GET /apis/example.com/v1", 200, `"widgets"`},
		exchange{"GET " + crdsPath, 200, `}}}]}},{"own":true}]`},
		exchange{"PATCH " + widgets + "/one?dryRun=All", 200, object},
		exchange{"GET " + widgets + "/one", 404, ""},
	)
	expect(t, WithCRDs(serving(nil), crds), exchange{"GET /apis/example.com/v1", 200, `"widgets"`})
}

func TestOverlaysPassFailuresOn(t *testing.T) {
	document, crds := fixtures(t)
	for _, request := range []string{"GET /apis", "GET /apis/example.com/v1", "GET " + crdsPath, "GET /openapi/v2",
		"PATCH " + widgets + "/one?dryRun=All"} {
		expect(t, WithDocument(WithCRDs(failing(403), crds), document), exchange{request, 403, "the cause"})
	}
}

func TestAWriteWaitsForItsCRD(t *testing.T) {
	_, crds := fixtures(t)
	synctest.Test(t, func(t *testing.T) {
		established := time.Now().Add(5 * time.Second)
		cluster := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if time.Now().Before(established) {
				http.NotFound(w, r)
				return
			}
			serving(map[string]string{"/apis/example.com/v1": `{"resources": [{"name": "widgets"}]}`, widgets + "/one": "made"})(w, r)
		})
		expect(t, WithCRDs(cluster, crds), exchange{"PATCH " + widgets + "/one", 200, "made"})
		expect(t, WithCRDs(serving(nil), crds), exchange{"PATCH " + widgets + "/one", 404, ""})
	})
}

func TestReadOnly(t *testing.T) {
	const pod = "/api/v1/namespaces/apps/pods/one"
	handler := ReadOnly(failing(http.StatusTeapot))
	for _, request := range []string{"GET " + configMap, "GET " + pod + "/log", "GET /api/v1/namespaces/apps/configmaps/proxy",
		"PATCH " + configMap + "?dryRun=All", "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews"} {
		expect(t, handler, exchange{request, http.StatusTeapot, ""})
	}
	for _, request := range []string{"POST " + widgets, "PUT " + configMap, "PATCH " + configMap + "?dryRun=", "DELETE " + configMap,
		"DELETE " + configMap + "?dryRun=All", "GET " + pod + "/exec", "POST " + pod + "/proxy/x?dryRun=All", "GET /api/v1/nodes/one/proxy"} {
		expect(t, handler, exchange{request, 403, "remembered cluster"})
	}
	upgrade, w := httptest.NewRequest(http.MethodGet, "/apis/example.com/v1/machines/one/console", nil), httptest.NewRecorder()
	upgrade.Header.Set("Upgrade", "websocket")
	handler.ServeHTTP(w, upgrade)
	if w.Code != http.StatusForbidden {
		t.Errorf("an upgrade got %d", w.Code)
	}
}
