package restrict

import (
	"net/http"
	"testing"

	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
)

const (
	widgets   = "/apis/example.com/v1/namespaces/apps/widgets"
	configMap = "/api/v1/namespaces/apps/configmaps/one"
)

func TestReadOnly(t *testing.T) {
	const pod = "/api/v1/namespaces/apps/pods/one"
	handler := ReadOnly(proxytest.Serving(t, map[string]string{"*": "418"}))
	for _, request := range []string{"GET " + configMap, "GET " + pod + "/log", "GET /api/v1/namespaces/apps/configmaps/proxy",
		"PATCH " + configMap + "?dryRun=All", "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews"} {
		proxytest.Expect(t, handler, proxytest.Gets(request, http.StatusTeapot, ""))
	}
	for _, request := range []string{"POST " + widgets, "PUT " + configMap, "PATCH " + configMap + "?dryRun=", "DELETE " + configMap,
		"DELETE " + configMap + "?dryRun=All", "GET " + pod + "/exec", "POST " + pod + "/proxy/x?dryRun=All", "GET /api/v1/nodes/one/proxy"} {
		proxytest.Expect(t, handler, proxytest.Gets(request, 403, "recorded cluster"))
	}
	upgrade := proxytest.NewRequest(t, "GET /apis/example.com/v1/machines/one/console", "")
	upgrade.Header.Set("Upgrade", "websocket")
	if code, _ := proxytest.Send(handler, upgrade); code != http.StatusForbidden {
		t.Errorf("an upgrade got %d", code)
	}
}

func TestDeleteOnly(t *testing.T) {
	const record = "/api/v1/namespaces/apps/secrets/sh.helm.release.v1.web.v1"
	handler := DeleteOnly(proxytest.Serving(t, map[string]string{"*": "418"}))
	for _, request := range []string{"GET " + configMap, "DELETE " + configMap, "PUT " + record} {
		proxytest.Expect(t, handler, proxytest.Gets(request, http.StatusTeapot, ""))
	}
	for _, request := range []string{"POST " + widgets, "PUT " + configMap, "PATCH " + record} {
		proxytest.Expect(t, handler, proxytest.Gets(request, 403, "may only delete"))
	}
	for hook, want := range map[string]int{"pre-delete": http.StatusTeapot, "pre-install": http.StatusForbidden} {
		create := proxytest.NewRequest(t, "POST "+widgets, `{"metadata": {"annotations": {"helm.sh/hook": "`+hook+`"}}}`)
		if code, _ := proxytest.Send(handler, create); code != want {
			t.Errorf("a %s hook got %d", hook, code)
		}
	}
}
