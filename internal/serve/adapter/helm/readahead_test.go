package helm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const objects, roundTrip = 100, 40 * time.Millisecond

// newFarRun returns a run on a cluster that has the chart's objects, and the count of the requests that reach it.
func newFarRun(t *testing.T) (*run, *atomic.Int32) {
	cluster := &kubetest.Server{}
	for i := range objects {
		create := proxytest.NewRequest(t, "POST "+configMaps, fmt.Sprintf(`{"metadata": {"name": "map-%d"}}`, i))
		cluster.ServeHTTP(httptest.NewRecorder(), create.Request)
	}
	var requests atomic.Int32
	return newRun(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		time.Sleep(roundTrip)
		cluster.ServeHTTP(w, req)
	}), Options{}), &requests
}

func TestAnUpgradeWaitsOnlyForItsWritesAndEveryWaitIsLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, requests := newFarRun(t)
		r.send("POST "+secrets, recordOf(2, "pending-upgrade", objects))
		start := time.Now()
		for i := range objects {
			path := fmt.Sprint(configMaps, "/map-", i)
			has(t, r.send("GET "+path, "")+r.send("GET "+path, ""), "200")
			if i != 98 {
				has(t, r.send("PATCH "+path, `{"data": {"a": "b"}}`), `"a":"b"`)
			}
		}
		if trips := time.Since(start) / roundTrip; trips > objects+3 {
			t.Errorf("%d objects took %d round trips", objects, trips)
		}

		r.send("DELETE "+configMaps+"/map-0", "")
		requests.Store(0)
		for range 2 {
			r.send("GET "+configMaps+"/map-0", "")
			r.send("GET "+configMaps+"/map-98", "") // which was not written
			r.send("GET "+configMaps+"/map-99", "")
			proxytest.Expect(t, r, proxytest.Gets("GET "+configMaps+"/map-1", 200, "")) // as `lookup` and the wait for a rollout ask
		}
		if requests.Load() != 8 {
			t.Errorf("%d of 8 polls reached the cluster", requests.Load())
		}
	})
}

func TestAnUninstallWaitsOnlyForItsDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newFarRun(t)
		r.send("POST "+secrets, recordOf(1, "deployed", objects))
		has(t, r.send("PUT "+secrets+"/"+recordPrefix+"web.v1", recordOf(1, "uninstalling", objects)), "200")
		start := time.Now()
		for i := objects - 1; i >= 0; i-- {
			has(t, r.send(fmt.Sprint("DELETE ", configMaps, "/map-", i), ""), "200")
		}
		if trips := time.Since(start) / roundTrip; trips > objects+3 {
			t.Errorf("%d objects took %d round trips", objects, trips)
		}
	})
}
