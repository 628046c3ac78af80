package proxy

import (
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A countedCluster notes the requests that reach it.
type countedCluster struct {
	lossyCluster
	proxy *Proxy
	seen  []string
}

func newCountedCluster(t *testing.T, listing http.HandlerFunc) *countedCluster {
	c := &countedCluster{lossyCluster: lossyCluster{t: t}}
	c.proxy = proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("limit") {
			time.Sleep(time.Millisecond) // so that it is seen after the read that goes with it
		}
		if r.URL.Path != "/readyz" {
			c.mu.Lock()
			c.seen = append(c.seen, r.Method+" "+r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:])
			c.mu.Unlock()
		}
		if listing != nil && r.URL.Query().Has("limit") {
			listing(w, r)
			return
		}
		c.serve(w, r)
	})
	return c
}

// costs checks a request's outcome, and which requests it makes the cluster answer.
func (c *countedCluster) costs(freshness Freshness, line, body, want string, requests ...string) {
	c.t.Helper()
	req := newRequest(c.t, line, body)
	req.Freshness, c.seen = freshness, nil
	expect(c.t, outcomeOf(c.proxy, req), want)
	time.Sleep(2 * time.Millisecond)
	synctest.Wait()
	if got := strings.Join(c.seen, ", "); got != strings.Join(requests, ", ") {
		c.t.Errorf("%s cost %q, want %q", line, got, requests)
	}
}

func TestAnAnswerIsReusedOnlyWhileItIsRecentAndUnwritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, nil)
		c.costs(Live, "GET "+one, "", "404", "GET one")
		c.costs(Live, create, anObject, "201", "POST configmaps")
		c.costs(Recent, "GET "+one, "", "200", "GET one")
		c.costs(Recent, "GET "+one, "", "200")
		c.costs(Live, "GET "+one, "", "200", "GET one")
		c.costs(Live, patch, setB, "200", "PATCH one")
		c.costs(Recent, "GET "+one, "", "200", "GET one")
		c.costs(Live, patch+"/status", `{"status": {"a": "b"}}`, "200", "GET status", "PATCH status")
		c.costs(Recent, "GET "+one, "", "200", "GET one")
		time.Sleep(MaxAge)
		c.costs(Recent, "GET "+one, "", "200", "GET one")

		// The reused answer is only a precondition, so another writer's change costs a second try and is not lost.
		c.as("other", patch, `{"data": {"theirs": "yes"}}`)
		c.costs(Live, patch, `{"data": {"k": "c"}}`, "200", "PATCH one", "GET one", "PATCH one")
		expect(t, c.summary(), "4 [k:c theirs:yes]")
	})
}

func TestOneListShowsManyObjectsAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, nil)
		c.as("other", create, anObject)
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/a", "", "404", "GET a", "GET configmaps")
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/c", "", "404")
		c.costs(Live, create, `{"metadata": {"name": "c"}}`, "201", "POST configmaps")
		c.costs(RecentOrUnlisted, create, `{"metadata": {"name": "d"}}`, "201", "POST configmaps")
		c.costs(RecentOrUnlisted, create, `{"metadata": {"name": "d"}}`, "409", "GET d", "POST configmaps")
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/c", "", "200", "GET c")
	})
}

func TestAListedObjectIsReadByItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, nil)
		c.as("other", create, anObject)
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/a", "", "404", "GET a", "GET configmaps")
		c.costs(RecentOrUnlisted, "GET "+one, "", "200", "GET one")
	})
}

func TestACreateThatNamesNoObjectEndsItsCollectionsList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, nil)
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/a", "", "404", "GET a", "GET configmaps")
		outcomeOf(c.proxy, newRequest(t, create, `{"metadata": {"generateName": "b"}}`))
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/b", "", "404", "GET b", "GET configmaps")
	})
}

func TestAListIsNotTrustedOnceAnObjectIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, answer(200, `{"apiVersion": "v1", "kind": "List", "items": []}`)) // as a gateway may filter it
		c.as("other", create, anObject, create, `{"metadata": {"name": "two"}}`)
		c.costs(RecentOrUnlisted, "GET "+one, "", "200", "GET one", "GET configmaps")
		c.costs(RecentOrUnlisted, "GET "+configMaps+"/two", "", "200", "GET two")
	})
}

func TestAReadAheadIsTriedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
			tries++
			fail(500, "broken")(w, r)
		})
		expect(t, outcomeOf(p, newRequest(t, "GET "+one, "").AsReadAhead()), "500")
		if tries != 1 || len(p.Retried()) > 0 {
			t.Errorf("%d tries, and these retries: %q", tries, p.Retried())
		}
	})
}

func TestAReusedAnswerDoesNotShowALostDeleteDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, nil)
		c.as("other", create, anObject)
		c.costs(Recent, "GET "+one, "", "200", "GET one")
		c.as("other", remove, "", create, anObject)
		c.faults = append(c.faults, func(func()) http.HandlerFunc { return fail(502, "lost") })
		expect(t, outcomeOf(c.proxy, newRequest(t, remove, "")), "error: the outcome of DELETE "+one+" is unknown")
	})
}

func TestAListThatFailsOrIsTooLongCostsOneRequest(t *testing.T) {
	for _, listing := range []http.HandlerFunc{
		fail(403, noRights), fail(500, "broken"), answer(200, `{"apiVersion": "v1", "kind": "List", "metadata": {"continue": "more"}}`),
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCountedCluster(t, listing)
			c.costs(RecentOrUnlisted, "GET "+configMaps+"/a", "", "404", "GET a", "GET configmaps")
			c.costs(RecentOrUnlisted, "GET "+configMaps+"/b", "", "404", "GET b")
		})
	}
}

func TestADeleteEndsTheAnswersAboutWhatGoesWithIt(t *testing.T) {
	const crds, widget = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/", "/apis/example.com/v1/namespaces/apps/widgets/one"
	for deleted, isReused := range map[string]bool{
		crds + "widgets.example.com":                                 false,
		crds + "widgets.example.org":                                 true,
		"/apis/apiregistration.k8s.io/v1/apiservices/v1.example.com": false,
		"/api/v1/namespaces/apps":                                    false,
		"/api/v1/namespaces/other":                                   true,
		path.Dir(widget):                                             false,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCountedCluster(t, nil)
			c.as("other", "POST "+path.Dir(widget), anObject)
			c.costs(Recent, "GET "+widget, "", "200", "GET one")
			outcomeOf(c.proxy, newRequest(t, "DELETE "+deleted, ""))
			again := newRequest(t, "GET "+widget, "")
			again.Freshness, c.seen = Recent, nil
			outcomeOf(c.proxy, again)
			if reused := len(c.seen) == 0; reused != isReused {
				t.Errorf("after the delete of %s, reused = %t", deleted, reused)
			}
		})
	}
}

func TestDiscoveryIsNotReusedAroundAChangeToACRD(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCountedCluster(t, nil)
		c.costs(Recent, "GET /apis", "", "200", "GET apis")
		c.costs(Recent, "GET /apis", "", "200")
		outcomeOf(c.proxy, newRequest(t, "POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions", anObject))
		c.costs(Recent, "GET /apis", "", "200", "GET apis")
		time.Sleep(discoveryDelay)
		c.costs(Recent, "GET /apis", "", "200", "GET apis")
		c.costs(Recent, "GET /apis", "", "200")
	})
}

func TestDiscoveryIsReusedAsSoonAsItShowsEachVersionOfANewKind(t *testing.T) {
	const crd = `{"metadata": {"name": "widgets.example.com"}, "spec": {"group": "example.com", "names": {"plural": "widgets"},
		"versions": [{"name": "v1", "served": true}, {"name": "v2", "served": true}, {"name": "v0"}]}}`
	const v1, v2 = `{"version": "v1", "resources": [{"resource": "widgets"}]}`, `{"version": "v2", "resources": [{"resource": "widgets"}]}`
	synctest.Test(t, func(t *testing.T) {
		c, versions, asked := &lossyCluster{t: t}, "", 0
		p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != GroupsPath {
				c.serve(w, r)
				return
			}
			asked++
			answer(200, `{"apiVersion": "v2", "kind": "List", "items": [{"metadata": {"name": "example.com"}, "versions": [`+versions+`]}]}`)(w, r)
		})
		expect(t, outcomeOf(p, newRequest(t, "POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)), "201")
		for _, step := range []struct {
			versions string
			requests int
		}{{"", 3}, {v1, 3}, {v1 + "," + v2, 1}} {
			versions, asked = step.versions, 0
			for range 3 {
				req := newRequest(t, "GET /apis", "")
				req.Freshness = Recent
				expect(t, outcomeOf(p, req), "200")
			}
			if asked != step.requests {
				t.Errorf("with the versions %s, %d requests reached the cluster", versions, asked)
			}
		}
	})
}
