package endpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	// maxWhole is how much of an answer is read before the client gets any, so that a cut there can be repeated.
	maxWhole = 4 << 20
	// maxWholeList is the same for a list. Unlike an object, that may have any size, so many would reach the higher limit.
	maxWholeList = 256 << 10
	// maxPage is above the size of any gateway's own JSON. A longer answer is judged by its content type.
	maxPage = 64 << 10
)

var (
	errNotKubernetes = errors.New("the answer is not a Kubernetes API server's, so a gateway on the way may have made it")
	errCut           = errors.New("the answer was cut short")
)

// wholeKey marks the context of a request whose answer is read whole, up to kube.MaxReply.
type wholeKey struct{}

func readingWhole(ctx context.Context) context.Context {
	return context.WithValue(ctx, wholeKey{}, true)
}

// verify turns into an error any success or absence that is not the API server's own word. Clients drop an
// object from their state after a 404, and take a login page for a delete that was carried out.
type verify struct{ next http.RoundTripper }

func (v verify) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := v.next.RoundTrip(req)
	if err != nil || !isAPI(req) || req.Method == http.MethodHead || req.Method == http.MethodOptions {
		return resp, err
	}
	if !IsWatch(req) || resp.StatusCode != http.StatusOK {
		err = readAhead(req, resp)
	}
	if err == nil {
		err = v.check(req, resp)
	}
	if err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// readAhead gives resp a wholeBody, unless it is too long for that.
func readAhead(req *http.Request, resp *http.Response) error {
	limit := int64(maxWhole)
	switch t := TargetOf(req); {
	case req.Context().Value(wholeKey{}) != nil:
		limit = kube.MaxReply
	case IsRead(req) && t.Resource != "" && t.Name == "":
		limit = maxWholeList
	}
	var head bytes.Buffer
	head.Grow(int(min(max(resp.ContentLength, 0), limit)) + bytes.MinRead)
	size, err := head.ReadFrom(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return fmt.Errorf("%w: %w", errCut, err)
	}
	if size > limit {
		resp.Body = kube.Prepend(head.Bytes(), resp.Body)
		return nil
	}
	_ = resp.Body.Close()
	setBody(resp, head.Bytes())
	return nil
}

func (v verify) check(req *http.Request, resp *http.Response) error {
	code := resp.StatusCode
	// OpenAPI v3 has redirects for an outdated hash, and 404 for a group that it lacks.
	isV3 := strings.HasPrefix(req.URL.Path, "/openapi/v3")
	switch {
	case code == http.StatusNotModified, isV3 && code >= http.StatusMultipleChoices:
		return nil
	case code == http.StatusNotFound:
		return v.checkAbsence(req, resp)
	case code >= http.StatusBadRequest && code != http.StatusGone:
		return nil
	case code/100 == 3, !isKubernetes(req, resp):
		return fmt.Errorf("%w (%d %s)", errNotKubernetes, code, http.StatusText(code))
	}
	return nil
}

func isKubernetes(req *http.Request, resp *http.Response) bool {
	contentType := resp.Header.Get("Content-Type")
	form, _, _ := strings.Cut(contentType, ";")
	if strings.HasPrefix(req.URL.Path, "/openapi/") {
		return form != "text/html" // the server calls the index of version 3 plain text
	}
	if form != jsonType {
		// Other forms come only to a client that asks for them.
		return strings.HasPrefix(form, "application/") && strings.Contains(req.Header.Get("Accept"), form)
	}
	data, short := peek(resp, maxPage)
	if !short || !strings.HasPrefix(req.URL.Path, CorePath) {
		return true
	}
	kind, err := typeOf(data)
	// The core group's discovery has no apiVersion.
	return err == nil && kind.Kind != "" && (kind.APIVersion != "" || TargetOf(req).Resource == "")
}

func isGroupList(req *http.Request) bool {
	return req.URL.Path == CorePath || req.URL.Path == GroupsPath
}

func (v verify) checkAbsence(req *http.Request, resp *http.Response) error {
	t, status := TargetOf(req), statusOf(resp)
	var named string
	if status.Details != nil {
		named = status.Details.Name
	}
	namesOurs := named != "" && (named == t.Name || named == t.Namespace || named == t.Namespace+"/"+t.Name)
	// A write may be refused for want of some other object, and no client takes that for its own being gone.
	writeRefused := (named != "" || isDenial(status.Message)) && !IsRead(req) && req.Method != http.MethodDelete
	if namesOurs || writeRefused || t.Version == "" && t.Group != "" {
		return nil
	}
	served := true
	var err error
	if t.Version != "" {
		served, err = v.serves(req, t)
	}
	if err != nil {
		return fmt.Errorf("%w (404 Not Found, and then for discovery: %s)", errNotKubernetes, err.Error())
	}
	if served && (named != "" || status.Kind == "" || !v.saysSoAgain(req)) {
		return fmt.Errorf("%w (404 Not Found)", errNotKubernetes)
	}
	return nil
}

// saysSoAgain is for an aggregated API whose Status names no object. Discovery has just shown that the way is open.
func (v verify) saysSoAgain(req *http.Request) bool {
	_, err := Fetch[struct{}](v.next, Ask(req, req.URL.Path))
	return TargetOf(req).Name != "" && kube.Code(err) == http.StatusNotFound && kube.StatusOf(err).Kind != ""
}

// serves asks discovery whether the server has t's path, or t's group version if t names no resource.
func (v verify) serves(req *http.Request, t Target) (bool, error) {
	list, err := Fetch[metav1.APIResourceList](v.next, Ask(req, t.DiscoveryPath()))
	if err == nil && list.GroupVersion == t.GroupVersion().String() {
		return t.IsDiscovery() || slices.ContainsFunc(list.APIResources, t.isServedBy), nil
	}
	if kube.Code(err) != http.StatusNotFound {
		return false, errors.Join(err, errors.New("no list of resources"))
	}
	if t.Group == "" {
		return t.Version == "v1", nil
	}
	groups, err := Fetch[metav1.APIGroupList](v.next, Ask(req, GroupsPath))
	if err != nil || groups.Kind != "APIGroupList" {
		return false, errors.Join(err, errors.New("no list of groups"))
	}
	version := metav1.GroupVersionForDiscovery{GroupVersion: t.GroupVersion().String(), Version: t.Version}
	return slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return slices.Contains(group.Versions, version) }), nil
}

func (t Target) isServedBy(resource metav1.APIResource) bool {
	inScope := resource.Namespaced == (t.Namespace != "") || resource.Namespaced && t.Name == ""
	return inScope && resource.Name == strings.TrimSuffix(t.Resource+"/"+t.Subresource, "/")
}
