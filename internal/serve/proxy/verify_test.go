package proxy

import (
	"net/http"
	"testing"
)

func TestOnlyTheAPIServersOwnWordPasses(t *testing.T) {
	const (
		widget, gateway = "/apis/a.test/v1/namespaces/apps/widgets/one", "error: the answer is not a Kubernetes"
		resources       = `{"kind": "APIResourceList", "groupVersion": "a.test/v1", "resources": [{"name": "widgets", "namespaced": true}]}`
		groups          = `{"kind": "APIGroupList", "groups": [{"versions": [{"groupVersion": "a.test/v1", "version": "v1"}]}]}`
	)
	type routes = map[string]http.HandlerFunc
	served := func(object http.HandlerFunc) routes {
		return routes{widget: object, "/apis/a.test/v1": answer(200, resources), GroupsPath: answer(200, groups)}
	}
	lost := fail(404, "")
	login := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }
	for name, c := range map[string]struct {
		request string
		routes  routes // any other path gets a plain 404
		want    string
	}{
		"an absent object":               {"GET " + widget, routes{widget: absent("one")}, "404"},
		"an absent namespace":            {"DELETE " + widget, routes{widget: absent("apps")}, "404"},
		"an absent pod's metrics":        {"GET " + widget, routes{widget: absent("apps/one")}, "404"},
		"an absent kind":                 {"GET /apis/a.test/v1/gears/one", served(nil), "404"},
		"an absent group":                {"GET /apis/b.test/v1/gears/one", served(nil), "404"},
		"an absent group's discovery":    {"GET /apis/b.test/v1", served(nil), "404"},
		"an absent subresource":          {"GET " + widget + "/scale", served(nil), "404"},
		"an aggregated API's Status":     {"GET " + widget, served(fromServer(fail(404, "not found"))), "404"},
		"an aggregated API's plain 404":  {"GET " + widget, served(fromServer(http.NotFound)), "404"},
		"a 404 that names a parent":      {"GET " + widget, served(fromServer(absent("stream"))), "404"},
		"the server's JSON with no kind": {"GET " + widget, served(fromServer(answer(200, `{"ok": true}`))), "200"},
		"a Status with no details":       {"GET " + widget, served(fail(404, "not found")), gateway},
		"Teleport without its agent":     {"GET " + one, routes{one: lost, "/api/v1": lost, GroupsPath: lost}, gateway},
		"a 404 for the core group":       {"GET /api/v1", served(nil), gateway},
		"a hub that lacks the cluster":   {"GET " + widget, routes{widget: fromServer(absent("c-1"))}, gateway},
		"one plain 404":                  {"GET " + widget, served(http.NotFound), gateway},
		"one plain 404 for a delete":     {"DELETE " + widget, served(http.NotFound), "error: the outcome of DELETE"},
		"a gateway's own Status":         {"GET " + widget, served(absent("c-1")), gateway},
		"a 404 for a listed group":       {"GET " + widget, routes{GroupsPath: answer(200, groups)}, gateway},
		"a lost route":                   {"GET " + widget, nil, gateway},
		"a lost route, for discovery":    {"GET /api", nil, gateway},
		"discovery that is forbidden":    {"GET " + widget, routes{"/apis/a.test/v1": fail(403, "")}, gateway},
		"a page":                         {"GET " + widget, served(answer(200, "<html>")), gateway},
		"other JSON":                     {"GET " + widget, served(answer(200, `{"ok": true}`)), gateway},
		"a page that says gone":          {"GET " + widget, served(answer(410, "<html>")), gateway},
		"a page for a delete":            {"DELETE " + widget, served(answer(200, "<html>")), "error: the outcome of DELETE"},
		"other JSON for a delete":        {"DELETE " + widget, served(answer(200, `{"ok": true}`)), "error: the outcome of DELETE"},
		"a login page for a delete":      {"DELETE " + widget, served(login), "error: the outcome of DELETE"},
		"a Status for a delete":          {"DELETE " + widget, served(fail(200, "")), "200"},
		"the index of OpenAPI":           {"GET /openapi/v3", routes{"/openapi/v3": answer(200, " {}")}, "200"},
		"a log":                          {"GET " + widget + "/log", routes{widget + "/log": answer(200, "text")}, "200"},
		"a redirect from within a pod":   {"GET " + widget + "/proxy/", routes{widget + "/proxy/": login}, "302"},
	} {
		t.Run(name, func(t *testing.T) {
			p := proxyTo(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
				if handler := c.routes[r.URL.Path]; handler != nil {
					handler(w, r)
					return
				}
				http.NotFound(w, r)
			})
			expect(t, outcomeOf(p, newRequest(t, c.request, "")), c.want)
		})
	}
}
