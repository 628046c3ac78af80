package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	configMaps = "/api/v1/namespaces/apps/configmaps"
	one        = configMaps + "/one"
	anObject   = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}}`
	userAgent  = "tester/1.0"
)

// proxyTo returns a p whose requests reach handler through memory, so it works under synctest.
func proxyTo(t *testing.T, config Config, handler http.HandlerFunc) *Proxy {
	transport := kubetest.Client(t, handler).Transport
	t.Cleanup(transport.CloseIdleConnections)
	config.Transport = transport
	return New(config)
}

func newRequest(t *testing.T, line, body string) Request {
	method, uri, _ := strings.Cut(line, " ")
	req := testutil.Must(http.NewRequestWithContext(t.Context(), method, uri, strings.NewReader(body)))(t)
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", JSONType)
	req.Header.Set("Content-Type", JSONType)
	if strings.HasPrefix(body, "[") {
		req.Header.Set("Content-Type", "application/json-patch+json")
	}
	return Request{Request: req}
}

// outcomeOf returns "CODE BODY", or "error: " and the cause and remedy.
func outcomeOf(next Handler, req Request) string {
	resp, err := next.Do(req)
	if err != nil {
		return "error: " + diagnose.Explain(err).Text("")
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

// expect checks that an outcome starts with start, and has the other parts.
func expect(t *testing.T, got, start string, parts ...string) {
	t.Helper()
	ok := strings.HasPrefix(got, start)
	for _, part := range parts {
		ok = ok && strings.Contains(got, part)
	}
	if !ok {
		t.Errorf("got %.400s\nwant %q with %q", got, start, parts)
	}
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasPrefix(body, "{") {
			w.Header().Set("Content-Type", JSONType)
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func refuse(code int, message string, details metav1.StatusDetails) http.HandlerFunc {
	body, _ := json.Marshal(metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Message: message, Details: &details})
	return answer(code, string(body))
}

func fail(code int, message string) http.HandlerFunc {
	return refuse(code, message, metav1.StatusDetails{})
}

func absent(name string) http.HandlerFunc {
	return refuse(http.StatusNotFound, "not found", metav1.StatusDetails{Name: name})
}

// fromServer gives an answer the proof that an API server has made it.
func fromServer(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(auditIDHeader, r.Header.Get(auditIDHeader))
		handler(w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestRoundTripKeepsTheServersPathAndItsCredential(t *testing.T) {
	cluster := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		answer(http.StatusOK, fmt.Sprintf(`{"apiVersion": "v1", "kind": %q}`, r.RequestURI))(w, r)
	})
	cluster.Server += "/k8s/c-1"
	p := New(Config{Transport: kube.NewTransport(kube.Target{Cluster: cluster}, kube.Fixed{Token: "t"})})
	transport := HandlerFunc(func(req Request) (*http.Response, error) { return p.RoundTrip(req.Request) })
	expect(t, outcomeOf(transport, newRequest(t, "GET "+cluster.Server+one+"?a=b", "")), "200", `"/k8s/c-1`+one+`?a=b"`)
	expect(t, outcomeOf(transport, newRequest(t, "GET https://127.0.0.1:1"+one, "")), "error", "is not sent to")
}
