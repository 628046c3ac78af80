package endpoint

import (
	"net/http"
	"strings"
	"testing"
)

const (
	secrets = "/api/v1/namespaces/apps/secrets"
	lookUp  = "GET " + secrets + "?labelSelector=name%3Dweb,owner%3Dhelm"
	record  = secrets + "/" + HelmRecordPrefix + "web.v"

	realRecord    = `"real":true`
	isPlaceholder = `"release"` // only the placeholder has data
	reported      = "error: helm cannot look up the release apps/web"
)

// A helmCluster has one release, and refuses every request while it is down.
type helmCluster struct {
	t     *testing.T
	guard *helmGuard
	down  bool
}

func newHelmCluster(t *testing.T, options Options) *helmCluster {
	c := &helmCluster{t: t}
	c.guard = newHelmGuard(chainTo(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.down:
			fail(403, "the cause was not found")(w, r)
		case r.URL.Path == VersionPath:
			answer(200, `{"gitVersion":"v1.2.3"}`)(w, r)
		default:
			answer(200, `{"apiVersion": "v1", "kind": "SecretList", "items": [{"real":true}]}`)(w, r)
		}
	}), options)
	return c
}

func (c *helmCluster) ask(line string) string {
	req := newRequest(c.t, line, `{"metadata": {"name": "`+HelmRecordPrefix+`web.v1"}}`)
	req.Header.Set("User-Agent", string(HelmProvider))
	return outcomeOf(c.guard, req)
}

func TestAFailedLookupGetsTheClustersLastAnswerUntilARecordIsWritten(t *testing.T) {
	c := newHelmCluster(t, Options{})
	expect(t, c.ask(lookUp), "200", realRecord)
	c.down = true
	for range 3 {
		expect(t, c.ask(lookUp), "200", realRecord)
	}
	c.down = false
	expect(t, c.ask("DELETE "+record+"1"), reported)
	expect(t, c.ask(lookUp), "200", realRecord)
	expect(t, c.ask("PUT "+record+"1"), "200")
	if c.guard.ignored.first() != nil {
		t.Errorf("no placeholder was sent, but the run fails with %v", c.guard.ignored.first())
	}
	c.down = true
	expect(t, c.ask(lookUp), "200", isPlaceholder)
}

func TestNothingIsBuiltOnAPlaceholder(t *testing.T) {
	c := newHelmCluster(t, Options{})
	c.ask(lookUp)
	c.guard.forget()
	c.down = true
	expect(t, c.ask(lookUp), "200", isPlaceholder)
	if got := c.ask(lookUp); !strings.HasPrefix(got, reported) || strings.Contains(got, "not found") {
		t.Errorf("a refresh's second lookup got %s", got)
	}
	c.down = false
	for _, line := range []string{lookUp + ",status%3Ddeployed", "GET " + record + "0", "PUT " + record + "0", "POST " + secrets} {
		expect(t, c.ask(line), reported, "the cause")
	}
	if c.guard.ignored.first() == nil {
		t.Error("the run may succeed")
	}
}

func TestNoLookupFailsInAnApply(t *testing.T) {
	c := newHelmCluster(t, Options{Applying: true})
	c.ask(lookUp)
	c.down = true
	for range 3 {
		expect(t, c.ask(lookUp), "200", isPlaceholder)
	}
}

func TestAChartGetsTheClustersVersionOrNone(t *testing.T) {
	c := newHelmCluster(t, Options{})
	c.down = true
	expect(t, c.ask("GET /version"), "200")
	c.down = false
	expect(t, c.ask("GET /version"), "200", "v1.2.3")
	c.down = true
	expect(t, c.ask("GET /version?timeout=32s"), "403")
}

func TestAnUnknownClientSeesItsFailedLookupAndTheRunFails(t *testing.T) {
	c := newHelmCluster(t, Options{})
	c.down = true
	others := c.guard.watchOthers(c.guard.next)
	for _, client := range []string{"Helm/4.2.0", "renamed/v3"} {
		req := newRequest(t, lookUp, "")
		req.Header.Set("User-Agent", client)
		expect(t, outcomeOf(others, req), "403")
		if err := c.guard.ignored.first(); (err != nil) != (client == "renamed/v3") {
			t.Errorf("after %s, the run ends with %v", client, err)
		}
	}
}
