package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A write is a request that must take effect at most once, and only on the object that its client meant.
//
// A copy whose answer was lost may have been stored, or may still be on its way. So every copy, the first one too,
// carries a precondition: the object's UID for a delete, and its resourceVersion for an update. The copy is then "pinned".
type write struct {
	req  Request
	body []byte
	sent object // the body, if it is an object or a patch in the form of one
	path string // of the object; empty if the request names none

	read   bool    // whether before is known
	before *object // the object just before the last copy was sent; nil if it was absent
}

// storesNothing reports whether req can be sent any number of times.
func storesNothing(req Request) bool {
	t := req.Target()
	return req.IsRead() || req.IsDryRun() || t.IsReview() || t.Subresource == "token"
}

func newWrite(req Request, body []byte) *write {
	sent, _ := parseObject(body) // a JSON patch or a delete has no metadata
	return &write{req: req, body: body, sent: sent, path: objectPath(req, sent.meta.Name)}
}

// ObjectPath is that of the object that a write is for. It is empty if the write names none.
func (req Request) ObjectPath() string {
	if req.Method != http.MethodPost {
		return objectPath(req, "")
	}
	return objectPath(req, req.Metadata().Name)
}

func objectPath(req Request, nameInBody string) string {
	switch t := req.Target(); {
	case req.Method != http.MethodPost && t.Name != "":
		return req.URL.Path
	// A name that the server generates cannot be looked up, and a subresource such as eviction is no object.
	case req.Method == http.MethodPost && t.Name == "" && nameInBody != "" && !strings.ContainsAny(nameInBody, "/?"):
		return strings.TrimSuffix(req.URL.Path, "/") + "/" + nameInBody
	}
	return ""
}

func (w *write) is(patchType types.PatchType) bool {
	return strings.HasPrefix(w.req.Header.Get("Content-Type"), string(patchType))
}

// namesVersion reports whether the client has pinned the write itself.
func (w *write) namesVersion() bool {
	return w.req.Method != http.MethodPost && w.sent.meta.ResourceVersion != ""
}

// manager is the name under which the server records the write's fields.
func (w *write) manager() string {
	manager := w.req.URL.Query().Get("fieldManager")
	if manager == "" {
		manager, _, _ = strings.Cut(w.req.UserAgent(), "/")
	}
	return manager
}

// pinned returns the next copy to send, and whether another may follow it if its answer is lost.
func (w *write) pinned() (req Request, retriable bool) {
	unpinned := w.req.WithBody(w.body)
	switch {
	case w.path == "" || w.namesVersion() || !w.read:
		return unpinned, w.path != "" && w.namesVersion()
	case w.req.Method == http.MethodDelete:
		return w.pinnedDelete()
	case w.req.Method == http.MethodPost || w.before == nil:
		return unpinned, true // no precondition says "absent", but the server creates an object only once
	case w.before.meta.ResourceVersion == "" || w.isRecordedInAnnotation():
		return unpinned, false
	}
	body, err := w.bodyFor(*w.before)
	if err != nil {
		return unpinned, false // the server will say what is wrong with it
	}
	return w.req.WithBody(body), true
}

// isRecordedInAnnotation reports whether the server would copy the body, with our precondition,
// into kubectl's last-applied-configuration. The next client-side apply would then try to remove the resourceVersion.
func (w *write) isRecordedInAnnotation() bool {
	_, annotated := w.before.meta.Annotations["kubectl.kubernetes.io/last-applied-configuration"]
	return annotated && w.is(types.ApplyYAMLPatchType) && w.manager() == "kubectl"
}

// bodyFor returns the body of an update that the server takes only for this version of the object.
func (w *write) bodyFor(version object) ([]byte, error) {
	pin := versionField(version.meta.ResourceVersion)
	switch {
	case w.is(types.ApplyYAMLPatchType):
		return setMetadata(w.body, pin, uidField(string(version.meta.UID))) // without the UID, it would create the object again
	case !w.is(types.JSONPatchType):
		return setMetadata(w.body, pin)
	}
	var operations []json.RawMessage
	if err := json.Unmarshal(w.body, &operations); err != nil {
		return nil, err
	}
	first := fmt.Appendf(nil, `{"op": "add", "path": "/metadata/resourceVersion", "value": %s}`, pin.json)
	return json.Marshal(slices.Insert(operations, 0, first))
}

func (w *write) pinnedDelete() (req Request, retriable bool) {
	// The server reads the options from the query only if there is no body.
	var options metav1.DeleteOptions
	query := w.req.URL.Query()
	err := metav1.Convert_url_Values_To_v1_DeleteOptions(&query, &options, nil)
	if len(w.body) > 0 {
		options = metav1.DeleteOptions{}
		_, err = decode(w.body, &options)
	}
	uid := types.UID("absent") // which no object has
	if w.before != nil {
		uid = w.before.meta.UID
	}
	if err != nil || uid == "" {
		return w.req.WithBody(w.body), false
	}
	if options.Preconditions == nil {
		options.Preconditions = &metav1.Preconditions{}
	}
	if options.Preconditions.UID == nil {
		options.Preconditions.UID = &uid
	}
	body, _ := json.Marshal(options) // plain values always encode
	req = w.req.WithBody(body)
	req.Header.Set("Content-Type", JSONType)
	return req, true
}
