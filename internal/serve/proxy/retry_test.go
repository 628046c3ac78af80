package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	wait        = 2 * time.Minute
	webhookDown = `Internal error occurred: failed calling webhook "check.test": failed to call webhook: connection refused`
	noRights    = `configmaps is forbidden: User "ci" cannot create resource "configmaps"`
	// Its name is generated, so it is sent again only if the server has certainly not stored it.
	generated = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a-"}}`
)

// during answers with fault for some time, and then with an object.
func during(d time.Duration, fault http.HandlerFunc) http.HandlerFunc {
	end := time.Now().Add(d)
	return func(w http.ResponseWriter, r *http.Request) {
		if time.Now().Before(end) {
			fault(w, r)
			return
		}
		answer(http.StatusOK, anObject)(w, r)
	}
}

func TestWhatIsRetried(t *testing.T) {
	const unknown = "error: the outcome of"
	etcd := fail(500, "etcdserver: request timed out")
	for name, c := range map[string]struct {
		request, body string
		fault         http.HandlerFunc
		want          string // "200" if the fault is outlasted
	}{
		"a webhook":           {create, generated, fail(500, webhookDown), "200"},
		"a restart":           {create, generated, fail(503, "the request has been made before all known HTTP paths have been installed"), "200"},
		"a denial as 404":     {create, generated, fail(404, `admission webhook "a" denied the request`), "404"},
		"429":                 {create, generated, answer(429, "Too many requests"), "200"},
		"the quota's status":  {create, generated, fail(403, "forbidden: status unknown for quota: q"), "200"},
		"the quota's race":    {create, generated, refuse(409, "modified", metav1.StatusDetails{Kind: "resourcequotas"}), "200"},
		"the service account": {create, generated, fail(403, "forbidden: error looking up service account a/default"), "200"},

		"a read and etcd":       {"GET " + one, "", etcd, "200"},
		"a read and a gateway":  {"GET " + one, "", answer(502, "Bad Gateway"), "200"},
		"a read that is cut":    {"GET " + one, "", hangUp, "200"},
		"a dry run":             {create + "?dryRun=All", generated, etcd, "200"},
		"Cloudflare's 530":      {"GET " + one, "", answer(530, "error code: 1033"), "200"},
		"a group and a gateway": {"GET /apis/apps/v1", "", answer(502, "Bad Gateway"), "200"},
		"cold admission caches": {create, generated, fail(403, "forbidden: not yet ready to handle request"), "200"},
		"a review":              {"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "{}", etcd, "200"},

		"a generated name":  {create, generated, etcd, unknown},
		"a collection":      {"DELETE " + configMaps, "", hangUp, unknown},
		"an eviction":       {"POST /api/v1/namespaces/a/pods/p/eviction", anObject, etcd, unknown},
		"a budget's 429":    {"POST /api/v1/namespaces/a/pods/p/eviction", anObject, fail(429, "disruption budget"), "429"},
		"a denial":          {create, generated, fail(400, `admission webhook "a" denied the request`), "400"},
		"a denial as 500":   {create, generated, fail(500, `admission webhook "a" denied the request`), "500"},
		"an unknown field":  {create, generated, fail(500, "failed to create typed patch object: field not declared"), "500"},
		"an invalid object": {create, generated, fail(422, "invalid"), "422"},
		"a stale update":    {"PUT " + one, anObject, refuse(409, "modified", metav1.StatusDetails{Kind: "configmaps"}), "409"},
		"no rights":         {create, generated, fail(403, noRights), "403"},
		"a health probe":    {"GET /readyz", "", answer(500, "[-]etcd failed"), "500"},
		"a service's 503":   {"GET /api/v1/namespaces/a/services/s/proxy/x", "", answer(503, ""), "503"},
		"a broken group":    {"GET /apis/metrics.k8s.io/v1beta1", "", answer(503, "service unavailable\n"), "503"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, start := proxyTo(t, Config{Wait: wait}, during(time.Minute, c.fault)), time.Now()
				expect(t, outcomeOf(p, newRequest(t, c.request, c.body)), c.want)
				if took := time.Since(start); c.want != "200" && took > groupLimit {
					t.Errorf("a final answer took %s", took)
				}
			})
		})
	}
}

func TestALastingFaultCostsOneWaitAndEndsInTheServersWords(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{"check.test": fail(500, webhookDown), "no healthy": answer(503, "no healthy")} {
		synctest.Test(t, func(t *testing.T) {
			p, start := proxyTo(t, Config{Wait: wait}, fault), time.Now()
			for _, path := range []string{one, configMaps + "/two", "/apis/apps/v1/namespaces/b/deployments/web"} {
				expect(t, outcomeOf(p, newRequest(t, "GET "+path, "")), "50", want)
			}
			if took := time.Since(start); took != wait {
				t.Errorf("three objects took %s", took)
			}
		})
	}
}

func TestOneBrokenGroupLeavesTheOthersTheirWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy := answer(200, anObject)
		p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "metrics") {
				fromServer(answer(503, ""))(w, r)
				return
			}
			healthy(w, r)
		})
		expect(t, outcomeOf(p, newRequest(t, "GET /apis/metrics.k8s.io/v1/nodes", "")), "503")
		expect(t, outcomeOf(p, newRequest(t, "GET "+one, "")), "200")
		healthy = during(time.Minute, answer(503, ""))
		expect(t, outcomeOf(p, newRequest(t, "GET "+one, "")), "200")
	})
}

func TestARequestThatEndedBadlyLeavesLaterOnesTheirWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var handler atomic.Pointer[http.HandlerFunc]
		p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) { (*handler.Load())(w, r) })
		handler.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(t, outcomeOf(p, newRequest(t, "GET "+one, "").WithContext(ctx)), "error")
		handler.Store(new(http.HandlerFunc(hangUp)))
		expect(t, outcomeOf(p, newRequest(t, "POST "+configMaps, generated)), "error: the outcome")

		time.Sleep(2 * wait)
		handler.Store(new(during(time.Minute, hangUp)))
		expect(t, outcomeOf(p, newRequest(t, "GET "+one, "")), "200")
	})
}

func TestATruncatedReadIsRetriedWithNoWait(t *testing.T) {
	cutShort := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "1000")
		answer(200, `{"kind":`)(w, r)
	}
	for _, fault := range []http.HandlerFunc{hangUp, cutShort} {
		synctest.Test(t, func(t *testing.T) {
			expect(t, outcomeOf(proxyTo(t, Config{}, during(3*time.Second, fault)), newRequest(t, "GET "+one, "")), "200 "+anObject)
		})
	}
}

func TestRightsAreWaitedForOnlyAfterAChangeOrAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		create := func(p *Proxy) string { return outcomeOf(p, newRequest(t, "POST "+configMaps, generated)) }
		changed := Config{Wait: wait, NewRights: true}
		expect(t, create(proxyTo(t, changed, during(10*time.Second, fail(403, noRights)))), "200")
		expect(t, create(proxyTo(t, changed, during(time.Minute, fail(403, noRights)))), "403")
		expect(t, outcomeOf(proxyTo(t, changed, during(time.Second, fail(403, noRights))), newRequest(t, "GET "+one, "").AsOptional()), "403")

		var tries atomic.Int32
		restarting := during(10*time.Second, func(w http.ResponseWriter, r *http.Request) {
			if tries.Add(1) == 1 {
				hangUp(w, r)
			}
			fail(403, noRights)(w, r)
		})
		expect(t, outcomeOf(proxyTo(t, Config{Wait: wait}, restarting), newRequest(t, "GET "+one, "")), "200")
	})
}

func TestOnlyAnExpectedKindIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{Wait: wait, Expected: func(r schema.GroupVersionResource) bool { return r.Resource == "widgets" }}
		p := proxyTo(t, config, during(40*time.Second, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == GroupsPath {
				answer(200, `{"kind": "APIGroupList"}`)(w, r)
				return
			}
			http.NotFound(w, r)
		}))
		expect(t, outcomeOf(p, newRequest(t, "PATCH /apis/a.test/v1/gears/one", anObject)), "404")
		expect(t, outcomeOf(p, newRequest(t, "GET /apis/a.test/v1/widgets/one", "")), "404")
		expect(t, outcomeOf(p, newRequest(t, "PATCH /apis/a.test/v1/widgets/one", anObject)), "200")
	})
}

// failingSource fails its first mints.
type failingSource struct {
	kube.Fixed
	left *atomic.Int32
	err  error
}

func (f failingSource) Credential(ctx context.Context) (credential.Credential, error) {
	if f.left.Add(-1) >= 0 {
		return credential.Credential{}, f.err
	}
	return f.Fixed.Credential(ctx)
}

func TestAFailedMintIsRetriedUnlessItNeedsAPerson(t *testing.T) {
	for want, err := range map[string]error{
		"200": diagnose.Issuer("plugin failed"), "error: sign in": diagnose.SignIn("sign in"), "error: ": &claims.ExpiredError{},
	} {
		synctest.Test(t, func(t *testing.T) {
			source := failingSource{left: new(atomic.Int32), err: err}
			source.left.Store(2)
			transport := kubetest.ClientAs(t, answer(200, anObject), source).Transport
			defer transport.CloseIdleConnections()
			expect(t, outcomeOf(New(Config{Transport: transport, Wait: wait}), newRequest(t, "POST "+configMaps, generated)), want)
		})
	}
}

// slowSource takes 20 s for a mint, and counts those that start.
type slowSource struct {
	kube.Fixed
	mints *atomic.Int32
}

func (s slowSource) Credential(ctx context.Context) (credential.Credential, error) {
	s.mints.Add(1)
	retry.Sleep(ctx, 20*time.Second)
	return credential.Credential{}, ctx.Err()
}

func TestAMintOutlivesAnImpatientRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := slowSource{mints: new(atomic.Int32)}
		transport := kubetest.ClientAs(t, answer(200, anObject), source).Transport
		defer transport.CloseIdleConnections()
		transport.FinishMints()
		for _, want := range []string{"error", "200"} {
			ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
			expect(t, outcomeOf(New(Config{Transport: transport}), newRequest(t, "GET "+one, "").WithContext(ctx)), want)
			cancel()
		}
		if source.mints.Load() != 1 {
			t.Errorf("%d mints began", source.mints.Load())
		}
	})
}

func TestAnInterruptEndsTheRetriesWithItsCauseAndRetriesAreSummedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("connection refused") }
		target := kube.Target{Cluster: credential.Cluster{Server: "http://api.invalid"}, Dial: refused}
		interrupt, told := make(chan struct{}), make(chan error, 10)
		p := New(Config{
			Transport: kube.NewTransport(target, kube.Fixed{}), Wait: wait, Interrupt: interrupt,
			QuietFor: 5 * time.Second, Tell: func(note error) { told <- note },
		})
		time.AfterFunc(7*time.Second, func() { close(interrupt) })
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() {
				expect(t, outcomeOf(p, newRequest(t, "POST "+configMaps, generated)), "error: cannot reach", "connection refused")
			})
		}
		requests.Wait()
		expect(t, strings.Join(p.Retried(), "\n"), "3 requests for up to 7s, because the API server could not be reached")
		if len(told) != 2 {
			t.Fatalf("the cause was told %d times", len(told))
		}
		expect(t, (<-told).Error(), "retrying requests for up to 2m0s, because the API server could not be reached")
		expect(t, (<-told).Error(), "POST "+configMaps+" failed after 7s of retries", "connection refused")
	})
}

func TestBufferedBodiesStayUnderTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		seen := map[string]bool{}
		p := proxyTo(t, Config{Wait: time.Second}, during(time.Second, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			seen[r.URL.Path] = true
			answer(429, "")(w, r)
		}))
		const fitting = maxBufferedBodies / kube.MaxRetriedBody
		var requests sync.WaitGroup
		for i := range fitting + 4 {
			req := newRequest(t, fmt.Sprint("PATCH ", one, i), anObject)
			req.ContentLength = -1 // which may be any size
			requests.Go(func() { outcomeOf(p, req) })
		}
		time.Sleep(time.Second / 2)
		mu.Lock()
		if len(seen) != fitting {
			t.Errorf("%d bodies are held, and %d fit", len(seen), fitting)
		}
		mu.Unlock()
		requests.Wait()
	})
}
