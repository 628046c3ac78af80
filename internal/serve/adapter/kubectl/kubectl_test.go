package kubectl

import (
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestTheKubectlProviderCannotMissAKindOfAnAPIThatIsDown(t *testing.T) {
	for version, want := range map[string]string{
		`"name": "a.test"}, "versions": [{"version": "v1"`:                                   "cannot tell which kinds a.test/v1 has",
		`"name": "a.test"}, "versions": [{"version": "v1", "resources": [{"resource": "r"}]`: "APIGroupDiscoveryList",
		`"name": "metrics.k8s.io"}, "versions": [{"version": "v1"`:                           "APIGroupDiscoveryList",
	} {
		list := `{"kind": "APIGroupDiscoveryList", "items": [{"metadata": {` + version + `, "freshness": "Stale"}]}]}`
		adapter, req := New(proxytest.Serving(t, map[string]string{"/apis": list}), false), proxytest.NewRequest(t, "GET /apis", "")
		first := testutil.Must(adapter.Do(req))(t) //nolint:bodyclose // it is in memory
		shown, _ := proxy.Peek(first, len(list)*2)
		if hasResources := strings.Contains(version, "resources"); strings.Contains(string(shown), "Stale") == hasResources {
			t.Errorf("got %s", shown)
		}
		req.Header.Set("If-None-Match", first.Header.Get("ETag"))
		if _, got := proxytest.Send(adapter, req); !strings.Contains(got, want) {
			t.Errorf("the second request got %s, want %s", got, want)
		}
	}
}
