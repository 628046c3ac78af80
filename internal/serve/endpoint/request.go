package endpoint

import (
	"io"
	"net/http"
	"slices"
	"strings"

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

// A Target is what a path under /api or /apis names. Parts that the path lacks are empty.
type Target struct {
	schema.GroupVersionResource
	Namespace, Name, Subresource string
}

// TargetOf reads a request's path as the API server does.
func TargetOf(req *http.Request) Target {
	parts := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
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
func Connects(req *http.Request) bool {
	subresources := []string{"exec", "attach", "portforward", "proxy"}
	return req.Header.Get("Upgrade") != "" || slices.Contains(subresources, TargetOf(req).Subresource)
}

// IsRead reports whether req's method changes nothing.
func IsRead(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

// IsDryRun leaves out DELETE, for which the server ignores the query if there is a body.
func IsDryRun(req *http.Request) bool {
	writes := []string{http.MethodPost, http.MethodPut, http.MethodPatch}
	return slices.Contains(writes, req.Method) && slices.Equal(req.URL.Query()["dryRun"], []string{"All"})
}

// IsWatch reports whether req's answer stays open.
func IsWatch(req *http.Request) bool {
	query := req.URL.Query()
	asked := query.Has("watch") && query.Get("watch") != "0" && !strings.EqualFold(query.Get("watch"), "false")
	return asked || TargetOf(req).Resource == "watch"
}

// IsSchema reports whether req asks for discovery or OpenAPI.
func IsSchema(req *http.Request) bool {
	return req.Method == http.MethodGet && isAPI(req) && TargetOf(req).Resource == "" && req.URL.Path != VersionPath
}

// isAPI reports whether the answer has a known form. That leaves out health probes, logs, and the subresources of extensions.
func isAPI(req *http.Request) bool {
	root, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	roots := []string{"api", "apis", "openapi", "version"}
	subresources := []string{"", "status", "scale", "finalize", "token", "eviction", "binding", "approval", "resize", "ephemeralcontainers"}
	return slices.Contains(roots, root) && slices.Contains(subresources, TargetOf(req).Subresource) && !Connects(req)
}

// A Client is a program that the endpoint knows, by the start of its User-Agent.
type Client string

// client-go names a client after its executable, and Terraform prescribes that name.
const (
	HelmProvider Client = "terraform-provider-helm"
	// ManifestProvider is the half of the kubernetes provider that has kubernetes_manifest and the generic data sources.
	ManifestProvider Client = "terraform-provider-kubernetes"
	// SDKProvider is its other half, and also the kubectl provider.
	SDKProvider Client = "HashiCorp/"
)

// Sent reports whether req comes from c.
func (c Client) Sent(req *http.Request) bool {
	return strings.HasPrefix(req.UserAgent(), string(c)) || c == ManifestProvider && isFromBareClient(req)
}

// isAnonymous reports whether req has only the User-Agent that Go gives any program.
func isAnonymous(req *http.Request) bool {
	return strings.HasPrefix(req.UserAgent(), "Go-http-client/")
}

// isFromBareClient knows the two requests that kubernetes_manifest makes with a client that has no name.
func isFromBareClient(req *http.Request) bool {
	ofClientGo := isAnonymous(req) && req.Header.Get("Accept") == "application/json, */*"
	return ofClientGo && (req.URL.RequestURI() == GroupsPath || req.URL.RequestURI() == OpenAPIPath+"?timeout=30s")
}

// Ask returns a GET for plain JSON on behalf of req's client.
func Ask(req *http.Request, uri string) *http.Request {
	ask := req.Clone(req.Context())
	ask.Method, ask.Body, ask.GetBody, ask.ContentLength, ask.TransferEncoding = http.MethodGet, nil, nil, 0, nil
	ask.URL.Path, ask.URL.RawQuery, _ = strings.Cut(uri, "?")
	ask.URL.RawPath = ""
	for _, name := range []string{"Accept-Encoding", "Content-Type", "Content-Length", "Expect", "If-None-Match"} {
		ask.Header.Del(name)
	}
	ask.Header.Set("Accept", jsonType)
	return ask
}

// ReadBody returns as much of req's body as an API server takes, and leaves it all to be sent.
func ReadBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	head, err := io.ReadAll(io.LimitReader(req.Body, kube.MaxRepeatedBody))
	req.Body = kube.Prepend(head, req.Body)
	return head, err
}
