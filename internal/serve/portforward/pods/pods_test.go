package pods

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	podsPath   = "/api/v1/namespaces/ns/pods"
	slicesPath = "/apis/discovery.k8s.io/v1/namespaces/ns/endpointslices"
)

func podJSON(name, app, phase, ready string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "uid": %[1]q, "labels": {"app": %q}},
		"spec": {"containers": [{"ports": [{"name": "http", "protocol": "TCP", "containerPort": 8080}]}]},
		"status": {"phase": %q, "podIPs": [{"ip": "ip-of-%[1]s"}], "conditions": [{"type": "Ready", "status": %[4]q}]}}`, name, app, phase, ready)
}

func putService(api *kubetest.Objects, name, fields string) {
	api.Put("/api/v1/namespaces/ns/services", `{"metadata": {"name": %q}, "spec": {%s,
		"ports": [{"name": "web", "protocol": "TCP", "port": 80, "targetPort": "http"}, {"protocol": "UDP", "port": 53}]}}`, name, fields)
}

// putManual adds a service without a selector, and its slice.
func putManual(api *kubetest.Objects, name, endpoints string) {
	putService(api, name, `"type": "ClusterIP"`)
	api.Put(slicesPath, `{"metadata": {"name": %q, "labels": {"kubernetes.io/service-name": %[1]q}},
		"ports": [{"name": "other", "port": 1}, {"name": "web", "port": 5432}], "endpoints": [%s]}`, name, endpoints)
}

func endpointOf(pod string) string {
	return fmt.Sprintf(`{"addresses": ["unused"], "targetRef": {"kind": "Pod", "name": %q}}`, pod)
}

func newCluster() *kubetest.Objects {
	api := new(kubetest.Objects)
	api.Put(podsPath, "%s", podJSON("a", "web", "Running", "False"))
	api.Put(podsPath, "%s", podJSON("b", "web", "Running", "True"))
	api.Put(podsPath, "%s", podJSON("pending", "vault", "Pending", "False"))
	api.Put(podsPath, "%s", podJSON("sealed", "vault", "Running", "False"))
	api.Put(podsPath, "%s", strings.Replace(podJSON("leaving", "vault", "Running", "True"), `"uid"`, `"deletionTimestamp": "now", "uid"`, 1))
	api.Put("/apis/apps/v1/namespaces/ns/deployments", `{"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"app": "web"}}}}`)
	putService(api, "web", `"selector": {"app": "web"}`)
	putService(api, "vault", `"selector": {"app": "vault"}`)
	putService(api, "published", `"selector": {"app": "vault"}, "publishNotReadyAddresses": true`)
	putService(api, "alias", `"type": "ExternalName"`)
	putManual(api, "primary", endpointOf("b"))
	putManual(api, "by-address", `{"addresses": ["ip-of-b"]}`)
	putManual(api, "standby", `{"addresses": ["ip-of-b"], "conditions": {"ready": false}}`)
	putManual(api, "outside", `{"addresses": ["192.0.2.1"], "targetRef": {"kind": "Pod", "name": "b", "namespace": "other"}}`)
	putManual(api, "leaderless", "")
	return api
}

// watch follows "TARGET PORT [unready]", and returns a function that describes the newest view.
func watch(t *testing.T, api http.Handler, where string) func() string {
	words := strings.Fields(where)
	target, err := ParseTarget(words[0])
	if err != nil {
		t.Fatal(err)
	}
	target.Namespace, target.Port, target.AllowUnready = "ns", words[1], len(words) > 2
	w := NewWatcher(kubetest.Client(t, api), target)
	go w.Run(t.Context())
	return func() string {
		synctest.Wait()
		view := w.View()
		if view.Err != nil {
			return fmt.Sprintf("retryable=%t %s", Retryable(view.Err), diagnose.Explain(view.Err))
		}
		var found []string
		for _, e := range view.Endpoints {
			found = append(found, fmt.Sprint(e.Pod, ":", e.Port))
		}
		return "[" + strings.Join(found, " ") + "]"
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTargets(t *testing.T) {
	for where, want := range map[string]string{
		"svc/web 80":             "[b:8080]",
		"service/web web":        "[b:8080]",
		"deploy/web 9":           "[b:9]",
		"b http":                 "[b:8080]",
		"svc/web 80 unready":     "[b:8080]",
		"svc/vault 80":           "retryable=true kubemint: no pod is ready:\n  pod leaving: terminating\n  pod pending: Pending",
		"svc/vault 80 unready":   "[sealed:8080]",
		"pod/sealed 1 unready":   "[sealed:1]",
		"svc/published 80":       "[sealed:8080]",
		"svc/primary 80":         "[b:5432]",
		"svc/by-address web":     "[b:5432]",
		"svc/standby 80":         "no pod is ready",
		"svc/standby 80 unready": "[b:5432]",
		"svc/outside 80":         "the EndpointSlices of svc/outside lead to no pod",
		"svc/leaderless 80":      "retryable=true kubemint: svc/leaderless has no selector",
		"svc/absent 80":          "retryable=true kubemint: svc/absent does not exist",
		"svc/alias 80":           "retryable=false kubemint: cannot forward to svc/alias",
		"svc/web 53":             "Its TCP ports are: 80 (web).",
		"pod/b sql":              "retryable=false kubemint: cannot forward to pod/b:\n  pod b: has no TCP port named sql",
	} {
		t.Run(where, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { expect(t, watch(t, newCluster(), where)(), want) })
		})
	}
}

func TestAFailoverIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCluster()
		view := watch(t, api, "svc/primary 80")
		expect(t, view(), "[b:5432]")
		putManual(api, "primary", endpointOf("a"))
		time.Sleep(targetPoll + time.Second)
		expect(t, view(), "[a:5432]")
	})
}

func TestWatchEventsChangeTheView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, events := newCluster(), make(chan string)
		view := watch(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if !req.URL.Query().Has("watch") {
				api.ServeHTTP(w, req)
				return
			}
			for event := range events {
				fmt.Fprint(w, event)
				_ = http.NewResponseController(w).Flush()
			}
		}), "svc/web 80")
		defer close(events)
		events <- `{"type": "MODIFIED", "object": ` + podJSON("a", "web", "Running", "True") + `}`
		expect(t, view(), "[a:8080 b:8080]")
		events <- `{"type": "DELETED", "object": ` + podJSON("b", "web", "Running", "True") + `}`
		expect(t, view(), "[a:8080]")
	})
}

func TestARefusalNamesTheEndpointSlices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCluster()
		view := watch(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch {
			case req.URL.Path == slicesPath:
				w.WriteHeader(http.StatusForbidden)
			case req.Method == http.MethodPost:
				var review accessReview
				_ = json.NewDecoder(req.Body).Decode(&review)
				fmt.Fprintf(w, `{"status": {"allowed": %t}}`, review.Spec.Permission.Resource != "endpointslices")
			default:
				api.ServeHTTP(w, req)
			}
		}), "svc/primary 80")
		expect(t, view(), "Grant what is missing in namespace ns: list on endpointslices.discovery.k8s.io.")
	})
}

func TestTheWatcherHonoursRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		watch(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Retry-After", "5")
			w.WriteHeader(http.StatusServiceUnavailable)
		}), "svc/web 80")
		time.Sleep(9 * time.Second)
		if n := requests.Load(); n != 2 {
			t.Errorf("%d requests in 9 s, want 2", n)
		}
	})
}

func TestTheCauseOfHavingNoPod(t *testing.T) {
	const (
		exited  = `{"terminated": {"exitCode": 1, "reason": "Error"}}`
		backOff = `"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ` + exited
		waiting = `"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "PodInitializing"}}}]`
	)
	for want, status := range map[string]string{
		"code 1 (Error)\n  `kubectl logs`":      `"initContainerStatuses": [{"name": "a", "state": ` + exited + `}], ` + waiting,
		"init container b exited with code 1":   `"initContainerStatuses": [{"name": "b", ` + backOff + `}], ` + waiting,
		"init container c is still running":     `"initContainerStatuses": [{"name": "c", "state": {"running": {}}}], ` + waiting,
		"Pending, container d exited with code": `"containerStatuses": [{"name": "d", ` + backOff + `}]`,
	} {
		synctest.Test(t, func(t *testing.T) {
			api := new(kubetest.Objects)
			api.Put(podsPath, `{"metadata": {"name": "p"}, "status": {"phase": "Pending", %s}}`, status)
			expect(t, watch(t, api, "p 80")(), want)
		})
	}
	for want, fields := range map[string]string{
		"deploy/d has no pods: it is scaled to 0": `"replicas": 0}`,
		"deploy/d has no pods: no quota": `"replicas": 1},
			"status": {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "no quota"}]}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			api := new(kubetest.Objects)
			api.Put("/apis/apps/v1/namespaces/ns/deployments", `{"metadata": {"name": "d"},
				"spec": {"selector": {"matchLabels": {"app": "d"}}, %s}`, fields)
			expect(t, watch(t, api, "deploy/d 80")(), want)
		})
	}
}
