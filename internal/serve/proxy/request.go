package proxy

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// The paths that name no resource.
const (
	VersionPath = "/version"
	CorePath    = "/api"
	GroupsPath  = "/apis"
	OpenAPIPath = "/openapi/v2"
)

// DiscoveryTimeout is how long a request for discovery may take if its client is to get an answer. client-go gives up after 32 s.
const DiscoveryTimeout = 25 * time.Second

// A Request is one for the API server. Its URL has only the API's own path and a query.
type Request struct {
	*http.Request
	// Optional makes a 403 final at once, since the sender can do without the answer.
	Optional bool
	// Once makes any failure final at once, so that it does not count against the time for which other requests are retried.
	Once bool
	// Whole has the answer read to its end, up to kube.MaxReply, so that it is retried wherever it breaks off.
	Whole     bool
	Freshness Freshness
	// Guard, if set, is asked before each copy of a write is sent, since a retry may come minutes after the request.
	Guard func() error
	// Filter, if set, reduces the answer, which is then cached in that form.
	Filter Filter
}

// A Handler answers requests. The caller closes the answer's body.
type Handler interface {
	Do(Request) (*http.Response, error)
}

// A HandlerFunc adapts a function to Handler.
type HandlerFunc func(Request) (*http.Response, error)

// Do calls f.
func (f HandlerFunc) Do(req Request) (*http.Response, error) { return f(req) }

// NewGet returns a request of kubemint's own.
func NewGet(ctx context.Context, uri string) Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil) // the URL is valid
	return Request{Request: req}.Get(uri)
}

// A Target is what a path under /api or /apis names. Parts that the path lacks are empty.
type Target struct {
	schema.GroupVersionResource
	Namespace, Name, Subresource string
}

// Target reads a request's path as the API server does.
func (req Request) Target() Target { return targetOf(req.URL.Path) }

func targetOf(path string) Target {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	next := func() string {
		if len(parts) == 0 {
			return ""
		}
		part := parts[0]
		parts = parts[1:]
		return part
	}
	var t Target
	root := next()
	if root != "api" && root != "apis" {
		return t
	}
	if root == "apis" {
		t.Group = next()
	}
	t.Version = next()
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		t.Namespace, parts = parts[1], parts[2:]
	}
	t.Resource, t.Name, t.Subresource = next(), next(), next()
	return t
}

// IsDiscovery reports whether t is the list of one group version's resources.
func (t Target) IsDiscovery() bool { return t.Version != "" && t.Resource == "" }

// DiscoveryPath is where the resources of t's group version are listed.
func (t Target) DiscoveryPath() string {
	if t.Group == "" {
		return CorePath + "/" + t.Version
	}
	return GroupsPath + "/" + t.GroupVersion().String()
}

// IsReview reports whether a POST to t asks a question and stores nothing.
func (t Target) IsReview() bool {
	return t.Group == "authentication.k8s.io" || t.Group == "authorization.k8s.io"
}

// Connects reports whether req reaches into a pod or a node, where neither a GET nor dryRun promises anything.
func (req Request) Connects() bool {
	subresources := []string{"exec", "attach", "portforward", "proxy"}
	return req.Header.Get("Upgrade") != "" || slices.Contains(subresources, req.Target().Subresource)
}

// IsRead reports whether req's method changes nothing.
func (req Request) IsRead() bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

// IsDryRun leaves out DELETE, for which the server ignores the query if there is a body.
func (req Request) IsDryRun() bool {
	writes := []string{http.MethodPost, http.MethodPut, http.MethodPatch}
	return slices.Contains(writes, req.Method) && slices.Equal(req.URL.Query()["dryRun"], []string{"All"})
}

// IsWatch reports whether req's answer stays open.
func (req Request) IsWatch() bool {
	query := req.URL.Query()
	asked := query.Has("watch") && query.Get("watch") != "0" && !strings.EqualFold(query.Get("watch"), "false")
	return asked || req.Target().Resource == "watch"
}

// WatchedName returns the name of the one object that req watches, or "".
func (req Request) WatchedName() string {
	name, byName := strings.CutPrefix(req.URL.Query().Get("fieldSelector"), "metadata.name=")
	if !byName || !req.IsWatch() {
		return ""
	}
	return name
}

// IsSchema reports whether req asks for discovery or OpenAPI.
func (req Request) IsSchema() bool {
	return req.Method == http.MethodGet && isAPI(req) && req.Target().Resource == "" && req.URL.Path != VersionPath
}

// isAPI reports whether the answer has a known form. That leaves out health probes, logs, and the subresources of extensions.
func isAPI(req Request) bool {
	root, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	roots := []string{"api", "apis", "openapi", "version"}
	subresources := []string{"", "status", "scale", "finalize", "token", "eviction", "binding", "approval", "resize", "ephemeralcontainers"}
	return slices.Contains(roots, root) && slices.Contains(subresources, req.Target().Subresource) && !req.Connects()
}

// Get returns a GET for plain JSON on behalf of req's client, whose answer is read whole.
func (req Request) Get(uri string) Request {
	get := req.Clone(req.Context())
	get.Method, get.Body, get.GetBody, get.ContentLength, get.TransferEncoding = http.MethodGet, nil, nil, 0, nil
	get.URL.Path, get.URL.RawQuery, _ = strings.Cut(uri, "?")
	get.URL.RawPath = ""
	for _, name := range []string{"Accept-Encoding", "Content-Type", "Content-Length", "Expect", "If-None-Match"} {
		get.Header.Del(name)
	}
	get.Header.Set("Accept", JSONType)
	return Request{Request: get, Whole: true}
}

// Again is Get for req's own URI, in the form that req accepts.
func (req Request) Again() Request {
	again := req.Get(req.URL.RequestURI())
	if accept := req.Header.Get("Accept"); strings.HasPrefix(accept, JSONType) {
		again.Header.Set("Accept", accept) // it may choose aggregated discovery
	}
	return again
}

// AsOptional returns req with Optional set.
func (req Request) AsOptional() Request {
	req.Optional = true
	return req
}

// AsReadAhead returns req as one whose answer nobody is waiting for yet, and whose failure must cost only speed.
func (req Request) AsReadAhead() Request {
	req.Optional, req.Once, req.Freshness = true, true, Recent
	return req
}

// WithContext returns a copy of req that has ctx.
func (req Request) WithContext(ctx context.Context) Request {
	req.Request = req.Request.WithContext(ctx)
	return req
}

// WithBody returns a copy of req that sends body, and has a header of its own.
func (req Request) WithBody(body []byte) Request {
	req.Request = req.Clone(req.Context())
	kube.SetBody(req.Request, body)
	return req
}

// ReadBody returns req's body and leaves it to be sent. One that cannot be read, or is larger than an API server takes, counts as empty.
func (req Request) ReadBody() []byte {
	body, _, _ := kube.BufferBody(req.Request)
	return body
}

// Metadata returns that of the object in req's body, in either encoding. It is empty if there is none.
func (req Request) Metadata() metav1.ObjectMeta {
	sent, _ := parseObject(req.ReadBody())
	return sent.meta
}

// IsAnonymous reports whether req has only the User-Agent that Go gives any program.
func (req Request) IsAnonymous() bool { return strings.HasPrefix(req.UserAgent(), "Go-http-client/") }

// IsGroupList reports whether req asks for one of the two lists of API groups.
func (req Request) IsGroupList() bool {
	return req.URL.Path == CorePath || req.URL.Path == GroupsPath
}
