package proxy

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A Filter reduces a JSON document to what one client reads of it.
type Filter struct {
	// Name tells its results from those of other filters. It must change whenever Apply does.
	Name  string
	Apply func(io.Reader) ([]byte, error)
	// IsCurrent, if set, reports whether a result still holds. It is for a document that has no ETag.
	IsCurrent func(result []byte) bool
}

// schemas caches discovery and OpenAPI, so that each document is fetched once. Unless a request names the version that it
// wants, the server is asked whether the document has changed. So no write to a CRD, by whomever, can leave one outdated.
type schemas struct {
	next     Handler
	folder   SchemaFolder
	fetching locks
	cached   sync.Map // a document for each key
}

// A document is an answer that can be given again.
type document struct {
	// Hash is the one that its request named, as those for OpenAPI v3 do.
	Hash, ETag            string
	ContentType, Encoding string
	Body                  []byte `json:"-"`
}

func newSchemas(next Handler, folder SchemaFolder) *schemas {
	return &schemas{next: next, folder: folder}
}

func (s *schemas) Do(req Request) (*http.Response, error) {
	if req.Filter.Name == "" && !isCached(req) || kube.Impersonates(req.Header) {
		return s.next.Do(req)
	}
	hash := req.URL.Query().Get("hash")
	key := text.Digest(req.URL.Path, req.Header.Get("Accept"), req.Header.Get("Accept-Encoding"), req.Filter.Name)
	cached, ofThisRun := s.load(key)
	switch {
	case cached != nil && (hash != "" && cached.Hash == hash || req.Filter.IsCurrent != nil && req.Filter.IsCurrent(cached.Body)):
		return cached.reply(req), nil
	case ofThisRun && req.URL.Path == CorePath:
		return cached.reply(req), nil // only an upgrade of the cluster changes the core group
	case ofThisRun:
		return s.refresh(req, key, cached)
	}
	return s.share(req, key, cached)
}

// isCached reports whether req is for a document that has an ETag. The older form of discovery has none, and may be a probe.
func isCached(req Request) bool {
	aggregated := req.IsGroupList() && strings.Contains(req.Header.Get("Accept"), "apidiscovery.k8s.io")
	return req.Method == http.MethodGet && (aggregated || req.URL.Path == OpenAPIPath || strings.HasPrefix(req.URL.Path, "/openapi/v3/"))
}

func (s *schemas) load(key string) (cached *document, ofThisRun bool) {
	if value, ok := s.cached.Load(key); ok {
		return value.(*document), true
	}
	return s.folder.load(key), false
}

// share lets the requests that come while a document is first fetched wait for that fetch, and then take their usual way.
func (s *schemas) share(req Request, key string, cached *document) (*http.Response, error) {
	unlock, err := s.fetching.lock(req.Context(), key)
	if err != nil {
		return nil, err
	}
	if _, fetched := s.cached.Load(key); fetched {
		unlock()
		return s.Do(req)
	}
	defer unlock()
	return s.refresh(req, key, cached)
}

func (s *schemas) refresh(req Request, key string, cached *document) (*http.Response, error) {
	ask := req.WithBody(nil)
	ask.Whole = true
	ask.Header.Del("If-None-Match")
	if cached != nil && cached.ETag != "" {
		ask.Header.Set("If-None-Match", cached.ETag)
	}
	if req.Filter.Apply != nil {
		ask.Header.Set("Accept-Encoding", "gzip") // so that the whole is never in memory
	}
	resp, err := s.next.Do(ask)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusNotModified && cached != nil {
		s.cached.Store(key, cached)
		return cached.reply(req), resp.Body.Close()
	}
	body, whole, err := kube.Buffer(&resp.Body, resp.ContentLength, kube.MaxReply)
	if resp.StatusCode != http.StatusOK || !whole {
		return resp, nil
	}
	fetched := &document{
		Hash: req.URL.Query().Get("hash"), ETag: resp.Header.Get("ETag"),
		ContentType: resp.Header.Get("Content-Type"), Encoding: resp.Header.Get("Content-Encoding"), Body: body,
	}
	if req.Filter.Apply != nil {
		fetched.Encoding = ""
		fetched.Body, err = req.Filter.of(resp.Header, body)
	}
	if err != nil {
		return nil, &url.Error{Op: "read", URL: req.URL.Path, Err: err}
	}
	if fetched.ETag != "" || fetched.Hash != "" || req.Filter.IsCurrent != nil {
		s.cached.Store(key, fetched)
		s.folder.save(key, fetched)
	}
	return fetched.reply(req), nil
}

func (f Filter) of(header http.Header, data []byte) ([]byte, error) {
	whole, err := decompressed(header, data)
	if err != nil {
		return nil, err
	}
	return f.Apply(whole)
}

func (d *document) reply(req Request) *http.Response {
	resp := Reply(req, http.StatusOK, d.ContentType, d.Body)
	if d.Encoding != "" {
		resp.Header.Set("Content-Encoding", d.Encoding)
	}
	return resp
}
