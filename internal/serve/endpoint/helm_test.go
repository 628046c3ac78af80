package endpoint

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

const lookUp = "GET /api/v1/namespaces/apps/secrets?labelSelector=name%3Dweb,owner%3Dhelm"

// A helmCluster has one release, and fails the paths in down.
type helmCluster struct {
	t     *testing.T
	guard *helmGuard
	down  map[string]bool
	told  []error
}

func newHelmCluster(t *testing.T) *helmCluster {
	c := &helmCluster{t: t}
	c.guard = newHelmGuard(chainTo(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.down["all"] || c.down[r.URL.Path]:
			fail(403, "the cause")(w, r)
		case r.URL.Path == VersionPath:
			answer(200, `{"gitVersion":"v1.2.3"}`)(w, r)
		default:
			answer(200, `{"apiVersion": "v1", "kind": "SecretList", "items": [{"real":true}]}`)(w, r)
		}
	}), HelmOptions{OnFailure: func(err error) { c.told = append(c.told, err) }})
	return c
}

func (c *helmCluster) ask(line string) string {
	req := newRequest(c.t, line, "")
	req.Header.Set("User-Agent", string(HelmProvider)+"_v3.1.2/v0.0.0")
	return outcomeOf(c.guard, req)
}

const (
	realRecord = `"real":true`
	standing   = `"release"` // only the placeholder has data
	reported   = "error: helm cannot look up the release apps/web"
)

func TestHelmsFirstLookUpNeverFailsAndItsSecondNeverGetsAPlaceholder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newHelmCluster(t)
		expect(t, c.ask(lookUp), "200", realRecord)
		c.down = map[string]bool{"all": true}
		expect(t, c.ask(lookUp), reported, "the cause")

		time.Sleep(time.Hour)
		expect(t, c.ask("GET /version"), "200", "v1.2.3")
		expect(t, c.ask(lookUp), "200", standing)
		c.down = nil
		expect(t, c.ask(lookUp+",status%3Ddeployed"), reported, "the cause")
		if len(c.told) != 1 {
			t.Errorf("the failures %v were told", c.told)
		}

		// An upgrade makes one look-up, and then writes. What follows is a first look-up again.
		expect(t, c.ask(lookUp), "200", realRecord)
		c.ask("PUT /api/v1/namespaces/apps/secrets/" + HelmRecordPrefix + "web.v2")
		c.down = map[string]bool{"all": true}
		expect(t, c.ask(lookUp), "200", standing)
	})
}

func TestNoChartIsRenderedWithoutTheClustersVersion(t *testing.T) {
	c := newHelmCluster(t)
	c.down = map[string]bool{VersionPath: true}
	expect(t, c.ask("GET /version"), "200 {}")
	expect(t, c.ask(lookUp), "200", standing)
	expect(t, c.ask(lookUp), reported)
}

func TestOtherClientsSeeEveryFailure(t *testing.T) {
	c := newHelmCluster(t)
	c.ask("GET /version")
	c.down = map[string]bool{"all": true}
	for _, line := range []string{lookUp, "GET /version"} {
		expect(t, outcomeOf(c.guard, newRequest(t, line, "")), "403")
	}
}
