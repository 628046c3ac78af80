package endpoint

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A write is a request that must not be carried out twice. If its answer is lost, a look at the object settles it.
type write struct {
	req  *http.Request
	body []byte
	sent object // what a POST or a PUT holds
	path string // of the object; empty if the request names none

	looked bool    // whether before is known
	before *object // the object just before the last copy was sent; nil if it was absent
}

// isIdempotent reports whether a second copy of req changes nothing that the first has not.
func isIdempotent(req *http.Request, body []byte) bool {
	t := TargetOf(req)
	switch {
	case IsRead(req), IsDryRun(req), t.IsReview(), t.Subresource == "token":
		return true
	case req.Method == http.MethodPut:
		sent, err := parseObject(body)
		return err == nil && sent.meta.ResourceVersion == ""
	case req.Method == http.MethodPatch:
		// With a resourceVersion, the second copy would fail where the first succeeded.
		sent, _ := parseObject(body)
		return !hasType(req, types.JSONPatchType) && sent.meta.ResourceVersion == ""
	}
	return false
}

func hasType(req *http.Request, patchType types.PatchType) bool {
	return strings.HasPrefix(req.Header.Get("Content-Type"), string(patchType))
}

func newWrite(req *http.Request, body []byte) *write {
	w, t := &write{req: req, body: body}, TargetOf(req)
	sent, err := parseObject(body)
	w.sent = sent
	switch {
	case req.Method == http.MethodPost:
		// A name that the server generates cannot be looked up, and a subresource such as eviction is no object.
		if err == nil && t.Name == "" && sent.meta.Name != "" && !strings.ContainsAny(sent.meta.Name, "/?") {
			w.path = strings.TrimSuffix(req.URL.Path, "/") + "/" + sent.meta.Name
		}
	case t.Name != "" && (req.Method != http.MethodPut || err == nil):
		w.path = req.URL.Path
	}
	return w
}

func (w *write) isJSONPatch() bool { return hasType(w.req, types.JSONPatchType) }

// look returns the request for the object, in the form that the write has.
func (w *write) look() *http.Request {
	look := Ask(w.req, w.path)
	if w.sent.isProtobuf() && w.req.Method != http.MethodDelete {
		look.Header.Set("Accept", "application/vnd.kubernetes.protobuf")
	}
	return look
}

// pinned returns the body of a JSON patch that the server takes only for the version that was looked at. Of all
// the copies of a patch, no two can then succeed, even if one that seemed lost is still on its way.
func (w *write) pinned() (body []byte, ok bool) {
	var operations []json.RawMessage
	ownVersion := bytes.Contains(w.body, []byte("resourceVersion"))
	if !w.isJSONPatch() || w.before == nil || w.before.meta.ResourceVersion == "" || ownVersion || json.Unmarshal(w.body, &operations) != nil {
		return w.body, false
	}
	pin, _ := json.Marshal(struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}{"add", "/metadata/resourceVersion", w.before.meta.ResourceVersion})
	body, _ = json.Marshal(slices.Concat(operations, []json.RawMessage{pin})) // both were JSON already
	return body, true
}

// answer returns what the server would have, given its answer to the look that found the write done.
func (w *write) answer(look *http.Response) (*http.Response, error) {
	switch w.req.Method {
	case http.MethodDelete:
		return JSON(w.req, metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess})
	case http.MethodPost:
		look.StatusCode, look.Status = http.StatusCreated, "201 Created"
	}
	look.Request = w.req
	return look, nil
}

// withBody returns a copy of req that sends body.
func withBody(req *http.Request, body []byte) *http.Request {
	req = req.WithContext(req.Context())
	req.Body, req.GetBody, req.ContentLength, req.TransferEncoding = nil, nil, int64(len(body)), nil
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	return req
}
