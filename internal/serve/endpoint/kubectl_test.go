package endpoint

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestTheKubectlProviderCannotMissAKindOfAnAPIThatIsDown(t *testing.T) {
	for version, want := range map[string]string{
		`"name": "a.test"}, "versions": [{"version": "v1"`:                                   "error: cannot tell which kinds a.test/v1 has",
		`"name": "a.test"}, "versions": [{"version": "v1", "resources": [{"resource": "r"}]`: "200",
		`"name": "metrics.k8s.io"}, "versions": [{"version": "v1"`:                           "200",
	} {
		guard := newKubectlGuard(chainTo(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json;as=APIGroupDiscoveryList")
			_, _ = w.Write([]byte(`{"kind": "APIGroupDiscoveryList", "items": [{"metadata": {` + version + `, "freshness": "Stale"}]}]}`))
		}), Options{})
		req := discoveryRequest(t)
		req.Header.Set("User-Agent", string(SDKProvider))
		first := testutil.Must(guard.RoundTrip(req))(t) //nolint:bodyclose // it is in memory
		list, _ := peek(first, maxPage)
		if hasResources := strings.Contains(version, "resources"); strings.Contains(string(list), "Stale") == hasResources {
			t.Errorf("got %s", list)
		}
		req.Header.Set("If-None-Match", first.Header.Get("ETag"))
		expect(t, outcomeOf(guard, req), want)
	}
}

func TestAnEndpointLeavesNoDiscoveryCacheBehind(t *testing.T) {
	home := t.TempDir()
	e := testutil.Must(Start(nil, Options{Env: environ.Environment{Vars: environ.Vars{"HOME=" + home, "USERPROFILE=" + home}}}))(t)
	caches := filepath.Join(home, ".kube", "cache", "discovery")
	for _, folder := range []string{"other_443", strings.ReplaceAll(strings.TrimPrefix(e.URL, "https://"), ":", "_")} {
		testutil.WriteFile(t, filepath.Join(caches, folder, "servergroups.json"), "{}")
	}
	e.Close()
	if left := testutil.Must(os.ReadDir(caches))(t); len(left) != 1 || left[0].Name() != "other_443" {
		t.Errorf("left %v", left)
	}
}
