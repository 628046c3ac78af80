package endpoint

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A Cut reduces a JSON document to what one client reads of it.
type Cut struct {
	// Name tells its results from those of other cuts. It must change whenever Apply does.
	Name  string
	Apply func(io.Reader) ([]byte, error)
	// IsCurrent, if set, reports whether a result still holds. It is for a document that has no ETag.
	IsCurrent func(result []byte) bool
}

type cutKey struct{}

// WithCut returns a copy of req whose answer is cut, and kept in that form.
func WithCut(req *http.Request, cut Cut) *http.Request {
	return req.WithContext(context.WithValue(req.Context(), cutKey{}, cut))
}

// schemas keeps discovery and OpenAPI, so that each document is fetched once. Unless a request names the version that it
// wants, the server is asked whether the document has changed. So no write to a CRD, by whomever, can leave one outdated.
type schemas struct {
	next     http.RoundTripper
	folder   SchemaFolder
	fetching locks
	kept     sync.Map // a document for each key
}

// A document is an answer that can be given again.
type document struct {
	// Hash is the one that its request named, as those for OpenAPI v3 do.
	Hash, ETag            string
	ContentType, Encoding string
	Body                  []byte `json:"-"`
}

func newSchemas(next http.RoundTripper, folder SchemaFolder) *schemas {
	return &schemas{next: next, folder: folder}
}

func (s *schemas) RoundTrip(req *http.Request) (*http.Response, error) {
	cut, _ := req.Context().Value(cutKey{}).(Cut)
	if HelmProvider.Sent(req) && strings.HasPrefix(req.URL.Path, "/openapi/v3/") && req.Header.Get("Accept") == jsonType {
		cut = Cut{Name: "patches", Apply: cutToPatches}
	}
	if cut.Name == "" && !isKept(req) || kube.Impersonates(req.Header) {
		return s.next.RoundTrip(req)
	}
	hash := req.URL.Query().Get("hash")
	key := text.Digest(req.URL.Path, req.Header.Get("Accept"), req.Header.Get("Accept-Encoding"), cut.Name)
	kept, ofThisRun := s.load(key)
	switch {
	case kept != nil && (hash != "" && kept.Hash == hash || cut.IsCurrent != nil && cut.IsCurrent(kept.Body)):
		return kept.reply(req), nil
	case ofThisRun && req.URL.Path == CorePath:
		return kept.reply(req), nil // only an upgrade of the cluster changes the core group
	case ofThisRun:
		return s.refresh(req, key, cut, kept)
	}
	return s.share(req, key, cut, kept)
}

// isKept reports whether req is for a document that has an ETag. The older form of discovery has none, and may be a probe.
func isKept(req *http.Request) bool {
	aggregated := isGroupList(req) && strings.Contains(req.Header.Get("Accept"), "apidiscovery.k8s.io")
	return req.Method == http.MethodGet && (aggregated || req.URL.Path == OpenAPIPath || strings.HasPrefix(req.URL.Path, "/openapi/v3/"))
}

func (s *schemas) load(key string) (kept *document, ofThisRun bool) {
	if value, ok := s.kept.Load(key); ok {
		return value.(*document), true
	}
	return s.folder.load(key), false
}

// share lets the requests that come while a document is first fetched wait for that fetch, and then take their usual way.
func (s *schemas) share(req *http.Request, key string, cut Cut, kept *document) (*http.Response, error) {
	unlock, err := s.fetching.lock(req.Context(), key)
	if err != nil {
		return nil, err
	}
	if _, fetched := s.kept.Load(key); fetched {
		unlock()
		return s.RoundTrip(req)
	}
	defer unlock()
	return s.refresh(req, key, cut, kept)
}

func (s *schemas) refresh(req *http.Request, key string, cut Cut, kept *document) (*http.Response, error) {
	ask := req.Clone(readingWhole(req.Context()))
	ask.Header.Del("If-None-Match")
	if kept != nil && kept.ETag != "" {
		ask.Header.Set("If-None-Match", kept.ETag)
	}
	if cut.Apply != nil {
		ask.Header.Set("Accept-Encoding", "gzip") // so that the whole is never in memory
	}
	resp, err := s.next.RoundTrip(ask)
	if err != nil {
		return nil, err
	}
	body, whole := resp.Body.(wholeBody)
	if resp.StatusCode == http.StatusNotModified && kept != nil {
		s.kept.Store(key, kept)
		return kept.reply(req), resp.Body.Close()
	}
	if resp.StatusCode != http.StatusOK || !whole {
		return resp, nil
	}
	fetched := &document{
		Hash: req.URL.Query().Get("hash"), ETag: resp.Header.Get("ETag"),
		ContentType: resp.Header.Get("Content-Type"), Encoding: resp.Header.Get("Content-Encoding"), Body: body.data,
	}
	if cut.Apply != nil {
		fetched.Encoding = ""
		fetched.Body, err = cut.of(resp.Header, body.data)
	}
	if err != nil {
		return nil, &url.Error{Op: "read", URL: req.URL.Path, Err: err}
	}
	if fetched.ETag != "" || fetched.Hash != "" || cut.IsCurrent != nil {
		s.kept.Store(key, fetched)
		s.folder.save(key, fetched)
	}
	return fetched.reply(req), nil
}

func (c Cut) of(header http.Header, data []byte) ([]byte, error) {
	whole, err := decompressed(header, data)
	if err != nil {
		return nil, err
	}
	return c.Apply(whole)
}

func (d *document) reply(req *http.Request) *http.Response {
	resp := Reply(req, http.StatusOK, d.ContentType, d.Body)
	if d.Encoding != "" {
		resp.Header.Set("Content-Encoding", d.Encoding)
	}
	return resp
}
