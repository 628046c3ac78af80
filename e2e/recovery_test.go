//go:build unix

package e2e

import (
	"context"
	"net/http"
	"testing"
	"time"
)

// A recovery breaks something beneath a tunnel that leads to pod "one".
type recovery struct {
	name string
	// disturb is followed by a connection, which must wait for mend and then reach pod.
	disturb, mend func(site)
	pod           string
}

// The token is renewed throughout, but only the last case outlasts the API
// server's ten-second memory of an old one.
var recoveries = []recovery{
	{"pod deleted", func(s site) { s.deletePod("one", 0) }, func(s site) { s.runPod("two") }, "two"},
	{"pod replaced under its name", func(s site) { s.deletePod("one", 0) }, func(s site) { s.runPod("one") }, "one"},
	{"pod terminating", func(s site) { s.deletePod("one", 3600) }, func(s site) { s.runPod("two") }, "two"},
	{"pod unready", func(s site) { s.setReady("one", false) }, func(s site) { s.setReady("one", true) }, "one"},
	{"API server restarted", func(s site) { s.KillAPI() }, func(s site) { check(s.t, s.StartAPI(context.Background())) }, "one"},
	{"token expired", func(s site) { time.Sleep(shortLife + 11*time.Second); s.deletePod("one", 0) }, func(s site) { s.runPod("two") }, "two"},
}

// play returns the time from the mend to the waiting connection's answer.
func (r recovery) play(t testing.TB) time.Duration {
	var s site
	if r.name == "API server restarted" {
		c := ownCluster(t)
		check(t, c.Start(context.Background()))
		s = siteOn(c).withApp()
	} else {
		s = newSite(t).withApp()
	}
	user := s.Plugin("admin", shortLife, s.m.path("mints"))
	address := s.address(query{"kubeconfig": s.kubeconfig(user), "namespace": s.namespace, "target": "svc/app", "port": "80"})
	s.expectPod(address, "one")

	r.disturb(s)
	// The old pod's server still runs, so a connection that is not held back gets
	// an answer. That is allowed only until the news has arrived.
	var answered chan string
	eventually(t, "a connection waits", func() bool {
		got := make(chan string, 1)
		go func() {
			pod, err := podAt(address)
			if err != nil {
				pod = err.Error()
			}
			got <- pod
		}()
		select {
		case <-got:
			return false
		case <-time.After(time.Second):
			answered = got
			return true
		}
	})
	r.mend(s)
	mended := time.Now()
	equal(t, "the waiting connection's pod", <-answered, r.pod)
	took := time.Since(mended)
	s.expectPod(address, r.pod)
	return took
}

func TestTunnelRecovers(t *testing.T) {
	t.Parallel()
	for _, r := range recoveries {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			r.play(t)
		})
	}
}

func BenchmarkRecovery(b *testing.B) {
	for _, r := range recoveries {
		b.Run(r.name, func(b *testing.B) {
			var worst time.Duration
			for b.Loop() {
				worst = max(worst, r.play(b))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
			if worst > 2*time.Second {
				b.Errorf("recovery took %s, and must take at most 2s", worst)
			}
		})
	}
}

func TestTunnelMovesOnWithoutCuttingConnections(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	address := s.address(s.query())
	old := must(connect(address, "count 5"))(t)
	s.awaitConnections(1)
	s.runPod("a-newcomer")
	s.expectPod(address, "one")
	reaches := func(want string) {
		eventually(t, "connections reach "+want, func() bool { return must(podAt(address))(t) == want })
	}
	s.deletePod("one", 3600)
	reaches("a-newcomer")

	s.addPod("green", "green", "http", 9090)
	s.listenIn("green", 9090)
	s.setReady("green", true)
	s.do(http.MethodPatch, "/api/v1/NS/services/app", `{"spec": {"selector": {"app": "green"}}}`)
	reaches("green")

	must(old.Write([]byte("12345")))(t)
	check(t, old.CloseWrite())
	equal(t, "bytes counted by the terminating pod", must(answer(old))(t), "5")
}
