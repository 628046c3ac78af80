package endpoint

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestEachClientIsIdentified(t *testing.T) {
	named := func(name string) proxy.Handler {
		return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
			return proxy.Reply(req, 200, "text/plain", []byte(name)), nil
		})
	}
	to := Upstreams{Default: named("other"), Helm: named("helm"), Kubectl: named("kubectl"), Manifest: named("manifest")}
	router := NewRouter(to, Options{})
	const anonymous, bare = "Go-http-client/1.1", "application/json, */*"
	for _, c := range []struct{ connection, userAgent, accept, uri, want string }{
		{"1", "terraform-provider-helm_v3.1.2/v0", "", "/healthz", "helm"},
		{"1", anonymous, "", "/healthz", "helm"},
		{"2", anonymous, "", "/healthz?fieldManager=terraform-provider-helm", "helm"},
		{"3", anonymous, "", "/openapi/v2?timeout=30s", "other"},
		{"3", anonymous, bare, "/openapi/v2?timeout=30s", "manifest"},
		{"3", "terraform-provider-kubernetes/v0", "", "/healthz", "manifest"},
		{"3", "HashiCorp/1.0", "", "/healthz", "kubectl"},
	} {
		req, answer := httptest.NewRequest(http.MethodGet, c.uri, nil), httptest.NewRecorder()
		req.RemoteAddr, req.Header = c.connection, http.Header{"User-Agent": {c.userAgent}, "Accept": {c.accept}}
		if router.ServeHTTP(answer, req); answer.Body.String() != c.want {
			t.Errorf("%v went to %s", c, answer.Body)
		}
	}
}

func TestAnEndpointLeavesNoDiscoveryCacheBehind(t *testing.T) {
	home := t.TempDir()
	e := testutil.Must(Start(Upstreams{}, Options{Env: environ.Environment{Vars: environ.Vars{"HOME=" + home, "USERPROFILE=" + home}}}))(t)
	caches := filepath.Join(home, ".kube", "cache", "discovery")
	for _, folder := range []string{"other_443", strings.ReplaceAll(strings.TrimPrefix(e.URL, "https://"), ":", "_")} {
		testutil.WriteFile(t, filepath.Join(caches, folder, "servergroups.json"), "{}")
	}
	e.Close()
	if left := testutil.Must(os.ReadDir(caches))(t); len(left) != 1 || left[0].Name() != "other_443" {
		t.Errorf("left %v", left)
	}
}
