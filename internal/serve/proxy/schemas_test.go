package proxy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A schemaServer answers every path with its version, and counts the whole answers.
type schemaServer struct {
	version, fetched, asked atomic.Int32
	down                    atomic.Bool
}

func (s *schemaServer) serve(w http.ResponseWriter, r *http.Request) {
	time.Sleep(40 * time.Millisecond)
	if r.URL.Path == "/readyz" && !s.down.Load() {
		return
	}
	s.asked.Add(1)
	etag := fmt.Sprintf(`"%d"`, s.version.Load())
	w.Header().Set("ETag", etag)
	switch {
	case s.down.Load():
		answer(503, "")(w, r)
	case r.Header.Get("If-None-Match") == etag:
		w.WriteHeader(http.StatusNotModified)
	default:
		s.fetched.Add(1)
		answer(200, `{"kind": "K", "version": `+etag+`, "components": {}, "paths": {"/a": {"get": {}},
			"/b": {"patch": {"description": "long", "parameters": [{"name": "fieldValidation", "in": "query"}]}}}}`)(w, r)
	}
}

func (s *schemaServer) expect(t *testing.T, fetched, asked int32) {
	t.Helper()
	if s.fetched.Load() != fetched || s.asked.Load() != asked {
		t.Errorf("%d whole answers to %d requests, want %d to %d", s.fetched.Load(), s.asked.Load(), fetched, asked)
	}
}

func discoveryRequest(t *testing.T) Request {
	req := newRequest(t, "GET /apis?timeout=32s", "")
	req.Header.Set("Accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json")
	return req
}

func TestADocumentIsFetchedOnceAndIsNeverOutdated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &schemaServer{}
		p := proxyTo(t, Config{Wait: wait}, s.serve)
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() { expect(t, outcomeOf(p, discoveryRequest(t)), "200", `"version": "0"`) })
		}
		clients.Wait()
		s.expect(t, 1, 5)
		s.version.Add(1)
		expect(t, outcomeOf(p, discoveryRequest(t)), "200", `"version": "1"`)

		s.down.Store(true)
		expect(t, outcomeOf(p, discoveryRequest(t)), "503")
		for _, probe := range []string{"GET /version", "GET /api", "GET /readyz"} {
			expect(t, outcomeOf(p, newRequest(t, probe, "")), "503")
		}
	})
}

func TestTheNextRunRevalidatesWhatItsIdentityHasKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, dir := &schemaServer{}, filepath.Join(t.TempDir(), "cache")
		cache := testutil.Must(store.Open(dir, store.File))(t)
		cut := Filter{Name: "length", Apply: func(r io.Reader) ([]byte, error) {
			whole, err := io.ReadAll(r)
			return []byte(strings.Fields(string(whole))[3]), err
		}}
		run := func(owner string) string {
			p := proxyTo(t, Config{Schemas: SchemaFolder{Store: cache, Owner: owner}}, s.serve)
			req := newRequest(t, "GET /openapi/v2", "")
			req.Filter = cut
			return outcomeOf(p, req)
		}
		expect(t, run("me")+run("me"), `200 "0",200 "0",`)
		s.expect(t, 1, 2)
		run("another")
		s.version.Add(1)
		expect(t, run("me"), `200 "1",`)
		s.expect(t, 3, 4)

		for _, file := range testutil.Must(filepath.Glob(filepath.Join(dir, store.SchemaFolder, "*.schema1")))(t) {
			data := testutil.Must(os.ReadFile(file))(t)
			testutil.Check(t, os.WriteFile(file, append(data[:len(data)-2], 0, 0), 0o600))
		}
		expect(t, run("me"), `200 "1",`)
		testutil.Must(cache.Clear())(t)
		run("me")
		s.expect(t, 5, 6)
	})
}
