package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	// maxWhole is how much of an answer is read before the client gets any, so that it can be retried if it breaks off there.
	maxWhole = 4 << 20
	// maxWholeList is the same for a list. Unlike an object, that may have any size, so many would reach the higher limit.
	maxWholeList = 256 << 10
	// maxPage is above the size of any gateway's own JSON. A longer answer is judged by its content type.
	maxPage = 64 << 10
)

var (
	errNotKubernetes = errors.New("the answer is not a Kubernetes API server's, so a gateway on the way may have made it")
	errTruncated     = errors.New("the answer was truncated")
)

// verify turns into an error any success or absence that is not the API server's own word. Clients drop an
// object from their state after a 404, and take a login page for a delete that was carried out.
type verify struct{ next Handler }

func (v verify) Do(req Request) (*http.Response, error) {
	resp, err := v.next.Do(withAuditID(req))
	if err != nil || !isAPI(req) || req.Method == http.MethodHead || req.Method == http.MethodOptions {
		return resp, err
	}
	if !req.IsWatch() || resp.StatusCode != http.StatusOK {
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

// auditIDHeader names a request in the API server's audit log. The server repeats in its answer the value that it was sent.
const auditIDHeader = "Audit-Id"

func withAuditID(req Request) Request {
	if !isAPI(req) || req.Header.Get(auditIDHeader) != "" {
		return req
	}
	req.Request = req.Clone(req.Context())
	req.Header.Set(auditIDHeader, uuid.NewString())
	return req
}

// FromServer reports whether an API server has provably made resp. If not, either a gateway has, or one has removed the proof.
func FromServer(resp *http.Response) bool {
	id := resp.Header.Get(auditIDHeader)
	return id != "" && resp.Request != nil && id == resp.Request.Header.Get(auditIDHeader)
}

// readAhead reads resp's body, or the start of a long one, so that an answer which breaks off there can be retried.
func readAhead(req Request, resp *http.Response) error {
	limit := int64(maxWhole)
	switch t := req.Target(); {
	case req.Whole:
		limit = kube.MaxReply
	case req.IsRead() && t.Resource != "" && t.Name == "":
		limit = maxWholeList
	}
	data, whole, err := kube.Buffer(&resp.Body, resp.ContentLength, limit)
	if err != nil {
		return fmt.Errorf("%w: %w", errTruncated, err)
	}
	if whole {
		kube.ReplaceBody(resp, data)
	}
	return nil
}

func (v verify) check(req Request, resp *http.Response) error {
	code := resp.StatusCode
	// OpenAPI v3 has redirects for an outdated hash, and 404 for a group that it lacks.
	isV3 := strings.HasPrefix(req.URL.Path, "/openapi/v3")
	switch {
	case code == http.StatusNotModified, isV3 && code >= http.StatusMultipleChoices:
		return nil
	case code == http.StatusNotFound:
		return v.checkAbsence(req, resp)
	case FromServer(resp), code >= http.StatusBadRequest && code != http.StatusGone:
		return nil
	case code/100 == 3, !isKubernetes(req, resp):
		return fmt.Errorf("%w (%d %s)", errNotKubernetes, code, http.StatusText(code))
	}
	return nil
}

func isKubernetes(req Request, resp *http.Response) bool {
	contentType := resp.Header.Get("Content-Type")
	form, _, _ := strings.Cut(contentType, ";")
	if strings.HasPrefix(req.URL.Path, "/openapi/") {
		return form != "text/html" // the server calls the index of version 3 plain text
	}
	if form != JSONType {
		// Other forms come only to a client that asks for them.
		return strings.HasPrefix(form, "application/") && strings.Contains(req.Header.Get("Accept"), form)
	}
	if req.IsWatch() {
		return true
	}
	data, short := Peek(resp, maxPage)
	if !short || !strings.HasPrefix(req.URL.Path, CorePath) {
		return true
	}
	var kind metav1.TypeMeta
	err := json.Unmarshal(data, &kind)
	// The core group's discovery has no apiVersion.
	return err == nil && kind.Kind != "" && (kind.APIVersion != "" || req.Target().Resource == "")
}

func (v verify) checkAbsence(req Request, resp *http.Response) error {
	t, status := req.Target(), statusOf(resp)
	var named string
	if status.Details != nil {
		named = status.Details.Name
	}
	namesOurs := named != "" && (named == t.Name || named == t.Namespace || named == t.Namespace+"/"+t.Name)
	// A write may be refused for want of some other object, and no client takes that for its own being gone.
	writeRefused := (named != "" || isDenial(status.Message)) && !req.IsRead() && req.Method != http.MethodDelete
	if namesOurs || writeRefused {
		return nil
	}
	// Working discovery shows that the cluster is there. Some gateways are API servers themselves, so FromServer does not.
	served, err := v.serves(req, t)
	if err != nil {
		return fmt.Errorf("%w (404 Not Found, and then for discovery: %s)", errNotKubernetes, err.Error())
	}
	if served && (t.Resource == "" && t.Group == "" || !FromServer(resp)) {
		return fmt.Errorf("%w (404 Not Found)", errNotKubernetes)
	}
	return nil
}

// serves asks discovery whether the server has t's path, or as much of a group version as t names.
func (v verify) serves(req Request, t Target) (bool, error) {
	if t.Group == "" && t.Version == "" {
		return true, nil
	}
	if t.Resource != "" {
		list, err := Fetch[metav1.APIResourceList](v.next, req.Get(t.DiscoveryPath()))
		if err == nil && list.GroupVersion == t.GroupVersion().String() {
			return slices.ContainsFunc(list.APIResources, t.isServedBy), nil
		}
		if kube.Code(err) != http.StatusNotFound || t.Group == "" && t.Version == "v1" {
			return false, errors.Join(err, errors.New("no list of resources"))
		}
	}
	groups, err := Fetch[metav1.APIGroupList](v.next, req.Get(GroupsPath))
	if err != nil || groups.Kind != "APIGroupList" {
		return false, errors.Join(err, errors.New("no list of groups"))
	}
	listed := func(group metav1.APIGroup) bool {
		version := metav1.GroupVersionForDiscovery{GroupVersion: t.GroupVersion().String(), Version: t.Version}
		return group.Name == t.Group && t.Version == "" || slices.Contains(group.Versions, version)
	}
	return t.Group == "" && t.Version == "v1" || slices.ContainsFunc(groups.Groups, listed), nil
}

func (t Target) isServedBy(resource metav1.APIResource) bool {
	inScope := resource.Namespaced == (t.Namespace != "") || resource.Namespaced && t.Name == ""
	return inScope && resource.Name == strings.TrimSuffix(t.Resource+"/"+t.Subresource, "/")
}
