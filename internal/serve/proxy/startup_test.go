package proxy

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestDiscoveryWaitsUntilARestartedServerHasItsKinds(t *testing.T) {
	unready := answer(500, "[-]poststarthook/crd-informer-synced failed")
	for name, firstProbe := range map[string]http.HandlerFunc{
		"the server says so":           unready,
		"the probe gets no answer":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a gateway fails the probe":    answer(503, "no healthy upstream"),
		"the server has no rights yet": fail(403, `User "ci" cannot get path "/readyz"`),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now().Add(5 * time.Second)
				var probes atomic.Int32
				p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
					switch {
					case r.URL.Path != "/readyz":
						answer(200, fmt.Sprintf(`{"kind": "APIGroupList", "whole": %t}`, !time.Now().Before(started)))(w, r)
					case probes.Add(1) == 1:
						firstProbe(w, r)
					default:
						during(time.Until(started), unready)(w, r)
					}
				})
				expect(t, outcomeOf(p, newRequest(t, "GET /apis", "")), "200", `"whole": true`)
			})
		})
	}
}

func TestDiscoveryPassesAServerThatNeverSaysItIsReady(t *testing.T) {
	for name, c := range map[string]struct {
		probe http.HandlerFunc
		want  int32
	}{
		"a gateway hides the path": {http.NotFound, 1},
		"a gateway breaks it":      {answer(502, ""), maxProbes},
		"another check fails":      {answer(500, "[-]etcd failed\n[+]poststarthook/crd-informer-synced ok"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			var probes atomic.Int32
			p := proxyTo(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/readyz" {
					probes.Add(1)
					c.probe(w, r)
					return
				}
				answer(200, `{"kind": "APIGroupList"}`)(w, r)
			})
			for range 2 {
				expect(t, outcomeOf(p, newRequest(t, "GET /apis", "")), "200")
			}
			if probes.Load() != c.want {
				t.Errorf("got %d probes, want %d", probes.Load(), c.want)
			}
		})
	}
}

func TestARestartThatNoRequestNoticedShowsInAShorterList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		restart := time.Now().Add(time.Minute)
		p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
			switch starting := time.Since(restart) >= 0 && time.Since(restart) < time.Second; {
			case starting && r.URL.Path == "/readyz":
				answer(500, "[-]poststarthook/crd-informer-synced failed")(w, r)
			case starting:
				answer(200, `{"kind": "APIGroupList"}`)(w, r)
			default:
				answer(200, `{"kind": "APIGroupList", "groups": "custom"}`)(w, r)
			}
		})
		for range 2 {
			expect(t, outcomeOf(p, newRequest(t, "GET /apis", "")), "200", "custom")
			time.Sleep(time.Until(restart))
		}
	})
}
