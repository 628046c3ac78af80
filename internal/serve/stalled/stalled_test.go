package stalled

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
)

func TestOnlyAnObjectThatWasWaitedForAndIsStuckIsExplained(t *testing.T) {
	const (
		path       = "/apis/apps/v1/namespaces/apps/things/web"
		deployment = `"kind": "Deployment", "spec": {"replicas": 1, "selector": {"matchLabels": {"a": "b"}}}`
		token      = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJzZWNyZXQifQ.c2lnbmF0dXJlc2lnbmF0dXJl"
	)
	for name, c := range map[string]struct {
		object, pod, event string
		reads              int
		want               string
	}{
		"one that was only read": {deployment, "", "", 2, "[]"},
		"one that is ready":      {deployment + `, "status": {"readyReplicas": 1, "updatedReplicas": 1}`, "", "", 3, "[]"},
		"a pod that crashes": {deployment, `"phase": "Pending", "containerStatuses": [
			{"name": "app", "state": {"terminated": {"reason": "Error", "exitCode": 2, "message": "its own output"}}}]`, "", 3,
			"[Deployment apps/web is not ready\nPod pod: Container app: Error, with exit code 2]"},
		"a hook that fails": {deployment, `"phase": "Pending", "containerStatuses": [
			{"name": "app", "state": {"waiting": {"reason": "PostStartHookError", "message": "its command line"}}}]`, "", 3,
			"[Deployment apps/web is not ready\nPod pod: Container app: PostStartHookError]"},
		"a failing probe": {deployment, "", `"reason": "Unhealthy", "message": "Readiness probe failed: its own output"`, 3,
			"[Deployment apps/web is not ready\nUnhealthy: Readiness probe failed]"},
		"a condition with a token": {`"kind": "Widget", "status": {"conditions": [
			{"type": "Ready", "status": "False", "message": "bad\n` + token + `"}]}`, "", "", 3,
			"[Widget apps/web is not ready\nReady is False: bad "},
	} {
		t.Run(name, func(t *testing.T) {
			const list = `{"apiVersion": "v1", "kind": "List", "items": [%s]}`
			bodies := map[string]string{
				path:                           `{"apiVersion": "v1", "metadata": {"namespace": "apps", "name": "web"}, ` + c.object + `}`,
				"/api/v1/namespaces/apps/pods": fmt.Sprintf(list, `{"metadata": {"name": "pod"}, "status": {`+c.pod+`}}`),
				"*":                            "403",
			}
			if c.event != "" {
				bodies["/api/v1/namespaces/apps/events"] = fmt.Sprintf(list, "{"+c.event+"}")
			}
			var tracker Tracker
			tracked := tracker.Track(proxytest.Serving(t, bodies))
			for range c.reads {
				proxytest.Expect(t, tracked, proxytest.Gets("GET "+path, 200, ""))
			}
			if got := fmt.Sprint(tracker.Explain()); !strings.HasPrefix(got, c.want) || strings.Contains(got, token) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if again := tracker.Explain(); len(again) > 0 {
				t.Errorf("it is explained twice: %v", again)
			}
		})
	}
}
