package kubetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A Server is a mock API server with the rules that decide what becomes of a write: UIDs, resourceVersions, preconditions,
// dry runs, finalizers, a default and field managers. It speaks JSON, and takes a server-side apply or a strategic patch for a merge.
type Server struct {
	mu      sync.Mutex
	objects map[string]*Object // by path
	version int
	effects []Effect
}

// An Object is of any kind. Its Data has the default "replicas": "1" if it has the key "image".
type Object struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Type     string            `json:"type,omitempty"`
	Data     map[string]string `json:"data,omitempty"`
	Items    []string          `json:"list,omitempty"`
	Status   map[string]string `json:"status,omitempty"`
}

// An Effect is a write that has changed something.
type Effect struct {
	// Request is the request's RequestHeader.
	Request string
	Path    string
	UID     types.UID
	After   *Object // nil if it removed the object
}

// RequestHeader lets a test tell which of its requests an effect comes from.
const RequestHeader = "X-Test-Request"

// ServerVersion is a Server's gitVersion.
const ServerVersion = "v1.34.3"

// Get returns the object at a path, or nil.
func (s *Server) Get(path string) *Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[path]
}

// Paths returns those of all objects, in order.
func (s *Server) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.objects))
}

// Effects returns all that have been.
func (s *Server) Effects() []Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.effects)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	w.Header().Set("Audit-Id", req.Header.Get("Audit-Id"))
	w.Header().Set("Content-Type", "application/json")
	if document, ok := documentAt(req); ok {
		_, _ = io.WriteString(w, document)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.Method == http.MethodGet && isCollection(req.URL.Path) {
		s.list(w, req)
		return
	}
	object, err := s.handle(req, body)
	if err != nil {
		status := err.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
		return
	}
	if req.Method == http.MethodPost {
		w.WriteHeader(http.StatusCreated)
	}
	_ = json.NewEncoder(w).Encode(object)
}

func isCollection(at string) bool {
	return slices.Contains([]string{"configmaps", "secrets", "widgets", "customresourcedefinitions"}, path.Base(at))
}

// documentAt has the older form of discovery, with the group example.com beside the core group.
func documentAt(req *http.Request) (string, bool) {
	document, ok := map[string]string{
		"/readyz":     "ok",
		"/version":    `{"gitVersion": "` + ServerVersion + `"}`,
		"/openapi/v2": `{"definitions": {}}`,
		"/api":        `{"kind": "APIVersions", "versions": ["v1"]}`,
		"/apis": `{"kind": "APIGroupList", "groups": [
			{"name": "apiextensions.k8s.io", "versions": [{"groupVersion": "apiextensions.k8s.io/v1", "version": "v1"}]},
			{"name": "example.com", "versions": [{"groupVersion": "example.com/v1", "version": "v1"}]}]}`,
		"/api/v1": `{"kind": "APIResourceList", "groupVersion": "v1", "resources": [
			{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}, {"name": "secrets", "namespaced": true}]}`,
		"/apis/example.com/v1": `{"kind": "APIResourceList", "groupVersion": "example.com/v1", "resources": [
			{"name": "widgets", "namespaced": true}]}`,
		"/apis/apiextensions.k8s.io/v1": `{"kind": "APIResourceList", "groupVersion": "apiextensions.k8s.io/v1", "resources": [
			{"name": "customresourcedefinitions"}]}`,
	}[req.URL.Path]
	return document, ok
}

func (s *Server) list(w http.ResponseWriter, req *http.Request) {
	selector, _ := labels.Parse(req.URL.Query().Get("labelSelector"))
	items := []*Object{}
	for _, at := range slices.Sorted(maps.Keys(s.objects)) {
		if path.Dir(at) == req.URL.Path && selector.Matches(labels.Set(s.objects[at].Metadata.Labels)) {
			items = append(items, s.objects[at])
		}
	}
	encoded, _ := json.Marshal(items)
	fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "List", "items": %s}`, encoded)
}

func (s *Server) handle(req *http.Request, body []byte) (*Object, *apierrors.StatusError) {
	at := strings.TrimSuffix(req.URL.Path, "/status")
	var sent Object
	_ = json.Unmarshal(body, &sent)
	if req.Method == http.MethodPost {
		at += "/" + sent.Metadata.Name
	}
	old, resource, name := s.objects[at], schema.GroupResource{Resource: path.Base(path.Dir(at))}, path.Base(at)
	conflict := apierrors.NewConflict(resource, name, fmt.Errorf("the object has been modified"))
	applies := req.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType)
	switch {
	case req.Method == http.MethodPost && old != nil:
		return nil, apierrors.NewAlreadyExists(resource, name)
	case old == nil && applies && sent.Metadata.UID != "":
		return nil, conflict
	case old == nil && (req.Method == http.MethodPost || applies):
		return s.store(req, at, nil, sent), nil
	case old == nil:
		return nil, apierrors.NewNotFound(resource, name)
	case req.Method == http.MethodGet:
		return old, nil
	case req.Method == http.MethodDelete:
		return s.delete(req, at, body, conflict)
	}
	next, err := updated(req, old, body)
	if err != nil {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", resource, "", err.Error(), 0, false)
	}
	if cmp.Or(next.Metadata.ResourceVersion, old.Metadata.ResourceVersion) != old.Metadata.ResourceVersion {
		return nil, conflict
	}
	return s.store(req, at, old, next), nil
}

func updated(req *http.Request, old *Object, body []byte) (next Object, err error) {
	before, _ := json.Marshal(old)
	if req.Header.Get("Content-Type") == string(types.JSONPatchType) {
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(body); err == nil {
			body, err = patch.Apply(before)
		}
	} else if req.Method == http.MethodPatch {
		body, err = jsonpatch.MergePatch(before, body)
	}
	return next, cmp.Or(err, json.Unmarshal(body, &next))
}

func (s *Server) delete(req *http.Request, at string, body []byte, conflict *apierrors.StatusError) (*Object, *apierrors.StatusError) {
	var options metav1.DeleteOptions
	_ = json.Unmarshal(body, &options)
	old := s.objects[at]
	if options.Preconditions != nil && options.Preconditions.UID != nil && *options.Preconditions.UID != old.Metadata.UID {
		return nil, conflict
	}
	next := *old
	next.Metadata.DeletionTimestamp = cmp.Or(old.Metadata.DeletionTimestamp, new(metav1.Unix(1, 0)))
	if options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0 {
		next.Metadata.Finalizers = nil // as a forced delete ends a pod's termination
	}
	return s.store(req, at, old, next), nil
}

func (s *Server) store(req *http.Request, at string, old *Object, next Object) *Object {
	next.TypeMeta, next.Metadata.Name = metav1.TypeMeta{APIVersion: "v1", Kind: "Thing"}, path.Base(at)
	if next.Data["image"] != "" && next.Data["replicas"] == "" {
		next.Data["replicas"] = "1"
	}
	before := cmp.Or(old, &Object{Metadata: metav1.ObjectMeta{UID: types.UID(fmt.Sprint("uid-", s.version+1))}})
	next.Metadata.UID, next.Metadata.ResourceVersion = before.Metadata.UID, before.Metadata.ResourceVersion
	next.Metadata.DeletionTimestamp = cmp.Or(before.Metadata.DeletionTimestamp, next.Metadata.DeletionTimestamp)
	manager, _, _ := strings.Cut(cmp.Or(req.URL.Query().Get("fieldManager"), req.UserAgent()), "/")
	next.Metadata.ManagedFields = manage(manager, before, &next)
	if !strings.HasSuffix(req.URL.Path, "/status") {
		next.Status = before.Status
	}
	if req.URL.Query().Has("dryRun") || old != nil && encode(old) == encode(&next) {
		return &next
	}
	s.version++
	next.Metadata.ResourceVersion = strconv.Itoa(s.version)
	effect := Effect{Request: req.Header.Get(RequestHeader), Path: at, UID: next.Metadata.UID, After: &next}
	if s.objects == nil {
		s.objects = map[string]*Object{}
	}
	s.objects[at] = &next
	if next.Metadata.DeletionTimestamp != nil && len(next.Metadata.Finalizers) == 0 {
		delete(s.objects, at)
		effect.After = nil
	}
	s.effects = append(s.effects, effect)
	return &next
}

func encode(o *Object) string {
	data, _ := json.Marshal(o)
	return string(data)
}

// manage returns the managedFields after a write, which takes over each key of Data that it changes.
func manage(manager string, before, next *Object) (entries []metav1.ManagedFieldsEntry) {
	type fields struct {
		Data map[string]struct{} `json:"f:data"`
	}
	owners := map[string]string{}
	for _, entry := range before.Metadata.ManagedFields {
		var owned fields
		encoded, _ := json.Marshal(entry.FieldsV1)
		_ = json.Unmarshal(encoded, &owned)
		for field := range owned.Data {
			owners[field] = entry.Manager
		}
	}
	byManager := map[string]fields{}
	for key, value := range next.Data {
		owner := owners["f:"+key]
		if was, had := before.Data[key]; !had || was != value {
			owner = manager
		}
		if byManager[owner].Data == nil {
			byManager[owner] = fields{Data: map[string]struct{}{}}
		}
		byManager[owner].Data["f:"+key] = struct{}{}
	}
	for _, name := range slices.Sorted(maps.Keys(byManager)) {
		entry := metav1.ManagedFieldsEntry{Manager: name}
		encoded, _ := json.Marshal(byManager[name])
		_ = json.Unmarshal(encoded, &entry.FieldsV1)
		entries = append(entries, entry)
	}
	return entries
}
