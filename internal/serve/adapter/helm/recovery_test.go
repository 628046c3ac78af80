package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const configMaps = "/api/v1/namespaces/apps/configmaps"

// recordOf returns a revision of the release web, whose chart has so many ConfigMaps.
func recordOf(revision int, status string, objects int) string {
	var manifest string
	for i := range objects {
		manifest += fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: map-%d}\n", i)
	}
	var r record
	r.Metadata.Name = fmt.Sprint(recordPrefix, "web.v", revision)
	r.Metadata.Labels = map[string]string{"owner": "helm", "name": "web", "status": status}
	r.setRelease(fmt.Appendf(nil, `{"info": {"status": %q, "notes": "kept"}, "manifest": %q}`, status, manifest))
	data, _ := json.Marshal(r)
	return string(data)
}

// A run is one endpoint on a cluster that it may share with others.
type run struct {
	*Adapter
	t      *testing.T
	cutOff atomic.Bool
	mu     sync.Mutex
	notes  string
}

func newRun(t *testing.T, cluster http.Handler, options Options) *run {
	r := &run{t: t}
	options.Tell = func(note error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notes += diagnose.Explain(note).String()
	}
	r.Adapter = New(proxytest.To(t, proxy.Config{Wait: time.Hour}, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.cutOff.Load() {
			panic(http.ErrAbortHandler)
		}
		cluster.ServeHTTP(w, req)
	})), options)
	t.Cleanup(r.Close)
	return r
}

// send returns "CODE BODY". With the test's own context, the request counts as in flight for good, as a watch is.
func (r *run) send(line, body string) string {
	req := proxytest.NewRequest(r.t, line, body)
	req.Header.Set("User-Agent", "Go-http-client/1.1")
	code, answer := proxytest.Send(r, req)
	return fmt.Sprint(code, " ", answer)
}

func (r *run) told() string {
	for _, obstacle := range r.Obstacles() {
		r.tell(obstacle)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes
}

func has(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from %.600s", part, got)
		}
	}
}

func statusIn(cluster *kubetest.Server) string {
	stored := cluster.Get(recordAt + "1")
	var r record
	r.Data.Release = stored.Data["release"]
	release, _ := r.release()
	return stored.Metadata.Labels["status"] + " " + string(release)
}

func TestAStoppedRunsReleaseIsRecoveredOnlyByAnApplyAndThatRunWritesNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &kubetest.Server{}
		stopped := newRun(t, cluster, Options{})
		stopped.send("POST "+secrets, recordOf(1, "pending-upgrade", 1))
		time.Sleep(time.Minute + beatEvery/2) // between two beats, since the write would otherwise reuse a beat's read
		stopped.cutOff.Store(true)
		retried := make(chan string, 1)
		go func() { retried <- stopped.send("PUT "+recordAt+"1", recordOf(1, "deployed", 1)) }()
		writes := len(cluster.Effects())
		has(t, newRun(t, cluster, Options{}).send(lookUp, ""), "pending-upgrade")
		if len(cluster.Effects()) != writes {
			t.Error("a plan has written")
		}

		next, start := newRun(t, cluster, Options{Recover: true}), time.Now()
		has(t, next.send(lookUp, ""), `"status":"failed"`)
		has(t, statusIn(cluster), "failed {", `"status":"failed"`, `"notes":"kept"`, "map-0")
		has(t, next.told(), "marked revision 1 of the release apps/web as failed")
		if took := time.Since(start); took > time.Minute {
			t.Errorf("that took %s", took)
		}

		stopped.cutOff.Store(false)
		has(t, <-retried, "503", "someone else has ended")
		const object = `{"metadata": {"name": "map-0"}}`
		has(t, stopped.send("POST "+configMaps, object), "503", "someone else has ended")
		// A lookup begins another operation, as through a proxy that has outlived its client.
		stopped.send(lookUp, "")
		has(t, stopped.send("POST "+configMaps, object), "201")
	})
}

func TestALiveRunsReleaseIsLeftAloneAlsoThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &kubetest.Server{}
		live, next := newRun(t, cluster, Options{}), newRun(t, cluster, Options{Recover: true})
		live.send("POST "+secrets, recordOf(1, "pending-install", 0))
		for at, down := range map[time.Duration]bool{time.Second: true, 5 * time.Minute: false} {
			time.AfterFunc(at, func() {
				live.cutOff.Store(down)
				next.cutOff.Store(down)
			})
		}
		has(t, next.send(lookUp, ""), "pending-install")
		has(t, next.told(), "Another run is working on it")
		has(t, live.send("PUT "+recordAt+"1", recordOf(1, "deployed", 0)), "200")
		if annotations := cluster.Get(recordAt + "1").Metadata.Annotations; len(annotations) > 0 {
			t.Errorf("the record keeps %v", annotations)
		}
	})
}

func TestTheHeartbeatStopsWithItsClientAndCloseMarksTheRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &kubetest.Server{}
		r := newRun(t, cluster, Options{})
		ctx, finish := context.WithCancel(t.Context())
		proxytest.Send(r, proxytest.NewRequest(t, "POST "+secrets, recordOf(1, "pending-install", 0)).WithContext(ctx))
		finish()
		time.Sleep(time.Hour)
		if writes := len(cluster.Effects()); writes > 2 {
			t.Errorf("%d writes for a client that has gone", writes)
		}
		r.Close()
		has(t, statusIn(cluster), "failed {")
	})
}

func TestWhatKubemintMustNotFixIsExplained(t *testing.T) {
	for want, statuses := range map[string][]string{
		"helm rollback web --namespace apps":  {"deployed", "pending-upgrade"},
		"helm uninstall web --namespace apps": {"pending-install"},
		"upgrade_install = true":              {"failed"},
	} {
		cluster := &kubetest.Server{}
		another := proxytest.To(t, proxy.Config{}, cluster)
		for i, status := range statuses {
			proxytest.Send(another, proxytest.NewRequest(t, "POST "+secrets, recordOf(i+1, status, 0)))
		}
		r := newRun(t, cluster, Options{Recover: true})
		r.send(lookUp, "")
		has(t, r.told(), "the release apps/web has the status "+statuses[len(statuses)-1], " ago", want)
		if len(cluster.Effects()) != len(statuses) {
			t.Errorf("a release that is %v was touched", statuses)
		}
	}
}

func TestAnInterruptEndsTheWaitsAndThenTheOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &kubetest.Server{}
		interrupt, signal := context.WithCancel(t.Context())
		r := newRun(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if !req.URL.Query().Has("watch") {
				cluster.ServeHTTP(w, req)
				return
			}
			w.Header().Set("Content-Type", proxy.JSONType)
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		}), Options{Interrupt: interrupt})
		r.send("POST "+secrets, recordOf(1, "pending-upgrade", 0))
		r.send("DELETE "+configMaps+"/polled", "")
		signal()
		has(t, r.send("GET "+configMaps+"/polled", ""), "404")
		has(t, r.send("GET /apis/batch/v1/namespaces/apps/jobs?watch=true&fieldSelector=metadata.name%3Dhook", ""), `"type": "Failed"`)
		has(t, r.send("GET "+configMaps+"/polled", ""), "400", "interrupted")
		// helm would pass over the failure to read an object that the chart has lost, and never delete it.
		has(t, r.send("GET "+configMaps+"/obsolete", ""), "404")
		has(t, statusIn(cluster), "pending-upgrade {")
		time.Sleep(abandonAfter + abandonTimeout)
		has(t, statusIn(cluster), "failed {")
	})
}
