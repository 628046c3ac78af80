//go:build !race

package sweep

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	wait    = time.Minute
	brief   = 8 * time.Second
	long    = 50 * time.Second // within wait, and beyond the patience of a discovery client
	tooLong = 70 * time.Second
	forever = 24 * time.Hour

	// theirs is the value that the other writer stores, and otherWriter the name of its requests.
	theirs, otherWriter = "theirs", "other"
)

// An answer is what a request gets in place of the cluster's. With the code 0, its connection breaks.
type answer struct {
	name  string
	code  int
	body  string
	takes time.Duration
	// final says that no retry is expected. ofServer says that the API server itself gives the answer.
	final, ofServer bool
}

func status(message string) string {
	return fmt.Sprintf(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": %q}`, message)
}

var (
	reset      = answer{name: "a reset"}
	silence    = answer{name: "dropped packets", takes: 45 * time.Second}
	badGateway = answer{name: "a 502 page", code: 502, body: "<html>"}
	slow504    = answer{name: "a slow 504", code: 504, body: "<html>", takes: 12 * time.Second}
	cloudflare = answer{name: "Cloudflare's 530", code: 530, body: "error code: 1033", takes: 4 * time.Second}
	teleport   = answer{name: "Teleport's 404", code: 404, body: status("cluster not found"), takes: 4 * time.Second}
	plain404   = answer{name: "a plain 404", code: 404, body: "404 page not found"}
	loginPage  = answer{name: "a login page", code: 200, body: "<html>"}
	redirect   = answer{name: "a redirect", code: 302}
	forbidden  = answer{name: "a 403 page", code: 403, body: "<html>", final: true}
	etcd       = answer{name: "etcd's timeout", code: 500, body: status("etcdserver: request timed out"), ofServer: true}
	notReady   = answer{name: "cold caches", code: 403, body: status("not yet ready to handle request"), ofServer: true}
)

type delivery string

const (
	dropped   delivery = "dropped"
	delivered delivery = "delivered"
	// A late request arrives just before the next write, and a very late one when the run is over.
	late     delivery = "late"
	veryLate delivery = "very late"
)

// A writer is someone else, who acts on the object just after the fault has hit a write.
type writer struct {
	name         string
	changesValue bool
	requests     func(path string) []rawRequest
}

var writers = []*writer{
	{"a controller writes the status", false, func(path string) []rawRequest {
		return []rawRequest{{http.MethodPatch, path + "/status", `{"status": {"seen": "yes"}}`}}
	}},
	{"someone changes the value", true, func(path string) []rawRequest {
		return []rawRequest{{http.MethodPatch, path, `{"data": {"value": "` + theirs + `"}}`}}
	}},
	{"a twin of the client makes it anew", true, func(path string) []rawRequest {
		cut := strings.LastIndex(path, "/")
		return []rawRequest{{http.MethodDelete, path, ""}, {http.MethodPost, path[:cut], object(path[cut+1:], theirs)}}
	}},
}

type fault struct {
	answer
	lasts     time.Duration // 0 if it hits one request
	delivery  delivery      // of the first request that it hits
	meanwhile *writer
}

func (f fault) String() string {
	text := fmt.Sprintf("%s for %s, %s", f.name, f.lasts, f.delivery)
	if f.meanwhile != nil {
		text += ", while " + f.meanwhile.name
	}
	return text
}

func (f fault) isTransient() bool { return !f.final && f.lasts <= brief && f.takes < 20*time.Second }

func faultsFor(request string) (faults []fault) {
	add := func(lasts time.Duration, answers ...answer) {
		for _, a := range answers {
			faults = append(faults, fault{answer: a, lasts: lasts, delivery: dropped})
		}
	}
	add(0, reset, silence, badGateway, cloudflare, teleport, plain404, loginPage, redirect, forbidden, etcd, notReady)
	add(brief, reset, teleport)
	add(long, slow504)
	add(tooLong, slow504, silence, teleport)
	add(forever, slow504, cloudflare, teleport, forbidden)
	if strings.HasPrefix(request, http.MethodGet) {
		return faults
	}
	for _, how := range []delivery{dropped, delivered, late, veryLate} {
		faults = append(faults, fault{answer: etcd, delivery: how}, fault{answer: slow504, lasts: tooLong, delivery: how})
		for _, w := range writers {
			// Only helm writes its records.
			if !strings.Contains(request, "/secrets") {
				faults = append(faults, fault{answer: badGateway, delivery: how, meanwhile: w})
			}
		}
	}
	return faults
}

// A gateway is the way to the cluster, with one fault. That starts at a position, or else at the client's request named in hit.
type gateway struct {
	cluster  *kubetest.Server
	fault    fault
	position int

	mu      sync.Mutex
	seen    []string
	started bool
	ends    time.Time
	hit     string
	meant   types.UID // of the object that the first faulty write was for, if it existed
	// disturbed is the path of the object on which the other writer has acted.
	disturbed string
	onItsWay  func()
}

func (g *gateway) URL(path string) string { return "https://cluster.invalid" + path }

func (g *gateway) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	deliver := func() *http.Response {
		copied := req.WithContext(req.Context())
		copied.Body = io.NopCloser(bytes.NewReader(body))
		return serve(g.cluster, copied)
	}
	if !g.disturbs(req, body, func() { _ = deliver().Body.Close() }) {
		return deliver(), nil
	}
	f := g.fault
	if !retry.Sleep(req.Context(), f.takes) || f.code == 0 {
		return nil, kube.NewTransport(kube.Target{}, nil).NetworkError(io.ErrUnexpectedEOF)
	}
	return serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasPrefix(f.body, "{") {
			w.Header().Set("Content-Type", "application/json")
		}
		if f.ofServer {
			w.Header().Set("Audit-Id", req.Header.Get("Audit-Id"))
		}
		w.WriteHeader(f.code)
		_, _ = io.WriteString(w, f.body)
	}), req), nil
}

func (g *gateway) disturbs(req *http.Request, body []byte, deliver func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	id, isWrite := req.Header.Get(kubetest.RequestHeader), req.Method != http.MethodGet
	g.seen = append(g.seen, req.Method+" "+req.URL.Path)
	if g.started && isWrite && g.fault.delivery == late {
		g.deliverLate()
	}
	if g.started || g.fault.name == "" || len(g.seen)-1 != g.position && id != g.hit {
		return time.Now().Before(g.ends)
	}
	g.started, g.ends, g.hit = true, time.Now().Add(g.fault.lasts), id
	path := req.URL.Path
	if req.Method == http.MethodPost {
		path += "/" + decode[kubetest.Object](body).Metadata.Name
	}
	if target := g.cluster.Get(path); target != nil && isWrite && !g.fault.final && g.fault.code != http.StatusForbidden {
		g.meant = target.Metadata.UID
	}
	switch g.fault.delivery {
	case delivered:
		deliver()
	case late, veryLate:
		g.onItsWay = deliver
	}
	if w := g.fault.meanwhile; w != nil {
		g.disturbed = path
		for _, raw := range w.requests(path) {
			_ = serve(g.cluster, raw.as(req.UserAgent(), otherWriter)).Body.Close()
		}
	}
	return true
}

func (g *gateway) deliverLate() {
	if g.onItsWay != nil {
		g.onItsWay()
		g.onItsWay = nil
	}
}

func serve(handler http.Handler, req *http.Request) *http.Response {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	resp := recorder.Result()
	resp.Request = req
	return resp
}
