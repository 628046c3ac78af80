package helm

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
)

const (
	secrets  = "/api/v1/namespaces/apps/secrets"
	lookUp   = "GET " + secrets + "?labelSelector=name%3Dweb,owner%3Dhelm"
	recordAt = secrets + "/" + recordPrefix + "web.v"
)

var (
	getsRecords     = proxytest.Gets(lookUp, 200, `"real":true`)
	getsPlaceholder = proxytest.Gets(lookUp, 200, `"release"`) // only the placeholder has data
)

func fails(request string) proxytest.Exchange {
	return proxytest.Gets(request, 503, "helm cannot look up the release apps/web: the server answered 403 Forbidden: the cause")
}

// oneRelease returns an adapter for a cluster that has one release, and a function that makes it refuse every request, or none.
func oneRelease(t *testing.T, options Options) (a *Adapter, setDown func(bool)) {
	bodies := map[string]string{}
	setDown = func(down bool) {
		bodies["*"], bodies[proxy.VersionPath] = `{"apiVersion": "v1", "kind": "SecretList", "items": [{"real":true}]}`, `{"gitVersion":"v1.2.3"}`
		if down {
			bodies["*"], bodies[proxy.VersionPath] = "403", "403"
		}
	}
	setDown(false)
	return New(proxytest.Serving(t, bodies), options), setDown
}

func TestAFailedLookupGetsTheClustersLastAnswerUntilARecordIsWritten(t *testing.T) {
	a, setDown := oneRelease(t, Options{})
	proxytest.Expect(t, a, getsRecords)
	setDown(true)
	proxytest.Expect(t, a, getsRecords, getsRecords, getsRecords)
	setDown(false)
	proxytest.Expect(t, a, fails("DELETE "+recordAt+"1"), getsRecords, proxytest.Gets("PUT "+recordAt+"1", 200, ""))
	if a.Err() != nil {
		t.Errorf("no placeholder was sent, but the run fails with %v", a.Err())
	}
	setDown(true)
	proxytest.Expect(t, a, getsPlaceholder)
}

func TestNothingIsBuiltOnAPlaceholder(t *testing.T) {
	a, setDown := oneRelease(t, Options{})
	proxytest.Expect(t, a, getsRecords)
	a.ProcessEnded()
	setDown(true)
	proxytest.Expect(t, a, getsPlaceholder, proxytest.Gets(lookUp, 503, "or is not-found"))
	setDown(false)
	proxytest.Expect(t, a, fails(lookUp+",status%3Ddeployed"), fails("GET "+recordAt+"0"), fails("PUT "+recordAt+"0"))
	if code, _ := proxytest.Send(a, proxytest.NewRequest(t, "POST "+secrets, recordOf(1, "pending-install", 0))); code != 503 {
		t.Errorf("a new record got %d", code)
	}
	if a.Err() == nil {
		t.Error("the run may succeed")
	}
}

func TestNoLookupFailsInAnApply(t *testing.T) {
	a, setDown := oneRelease(t, Options{Applying: true})
	proxytest.Expect(t, a, getsRecords)
	setDown(true)
	proxytest.Expect(t, a, getsPlaceholder, getsPlaceholder, getsPlaceholder)
}

func TestAChartGetsTheClustersVersionOrNone(t *testing.T) {
	a, setDown := oneRelease(t, Options{})
	setDown(true)
	proxytest.Expect(t, a, proxytest.Gets("GET /version", 200, ""))
	setDown(false)
	proxytest.Expect(t, a, proxytest.Gets("GET /version", 200, "v1.2.3"))
	setDown(true)
	proxytest.Expect(t, a, proxytest.Gets("GET /version?timeout=32s", 403, ""))
}

func TestAnUnknownClientSeesItsFailedLookupAndTheRunFails(t *testing.T) {
	a, setDown := oneRelease(t, Options{})
	setDown(true)
	for _, client := range []string{"kubectl/v1", "renamed/v3"} {
		req := proxytest.NewRequest(t, lookUp, "")
		req.Header.Set("User-Agent", client)
		code, _ := proxytest.Send(a.WatchOthers(a.next), req)
		if code != 403 || (a.Err() != nil) != (client == "renamed/v3") {
			t.Errorf("%s got %d, and the run ends with %v", client, code, a.Err())
		}
	}
}

func TestAHistoryMayHaveAnySize(t *testing.T) {
	history := `{"items": []}` + strings.Repeat(" ", kube.MaxReply)
	a := New(proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		return proxy.Reply(req, http.StatusOK, proxy.JSONType, []byte(history)), nil
	}), Options{})
	if _, got := proxytest.Send(a, proxytest.NewRequest(t, lookUp, "")); got != history {
		t.Errorf("got %.200s", got)
	}
}
