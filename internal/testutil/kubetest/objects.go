package kubetest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
)

// Objects is an API server that keeps JSON objects by their paths. Its watches report nothing.
type Objects struct {
	mu      sync.Mutex
	objects map[string]string
}

type metadata struct {
	Name   string
	Labels labels.Set
}

func metadataOf(object string) metadata {
	var parsed struct{ Metadata metadata }
	_ = json.Unmarshal([]byte(object), &parsed)
	return parsed.Metadata
}

// Put stores an object in a collection, under its own name.
func (o *Objects) Put(collection, format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.objects == nil {
		o.objects = map[string]string{}
	}
	object := fmt.Sprintf(format, args...)
	o.objects[collection+"/"+metadataOf(object).Name] = object
}

// Get returns the object at a path, or "".
func (o *Objects) Get(path string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.objects[path]
}

// List returns the objects in a collection that match a label selector, by name.
func (o *Objects) List(collection, selector string) (objects []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	wanted, _ := labels.Parse(selector)
	for _, at := range slices.Sorted(maps.Keys(o.objects)) {
		if path.Dir(at) == collection && wanted.Matches(metadataOf(o.objects[at]).Labels) {
			objects = append(objects, o.objects[at])
		}
	}
	return objects
}

func (o *Objects) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	at, query := req.URL.Path, req.URL.Query()
	body, _ := io.ReadAll(req.Body)
	switch {
	case query.Has("watch"):
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	case req.Method == http.MethodPost:
		o.Put(at, "%s", body)
		_, _ = w.Write(body)
	case path.Base(path.Dir(path.Dir(at))) == "namespaces":
		items := o.List(at, query.Get("labelSelector"))
		if name, ok := strings.CutPrefix(query.Get("fieldSelector"), "metadata.name="); ok {
			items = slices.DeleteFunc(items, func(object string) bool { return metadataOf(object).Name != name })
		}
		fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(items, ","))
	case o.Get(at) == "":
		http.NotFound(w, req)
	case req.Method == http.MethodGet, query.Has("dryRun"):
		fmt.Fprint(w, o.Get(at))
	default:
		o.change(req.Method, at, body)
		fmt.Fprint(w, "{}")
	}
}

func (o *Objects) change(method, at string, body []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch method {
	case http.MethodDelete:
		delete(o.objects, at)
	case http.MethodPut:
		o.objects[at] = string(body)
	case http.MethodPatch:
		o.objects[at] = string(mergePatch([]byte(o.objects[at]), body))
	}
}

func mergePatch(object, patch []byte) []byte {
	var changes map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) != nil {
		return patch
	}
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal(object, &fields)
	for name, change := range changes {
		if string(change) == "null" {
			delete(fields, name)
		} else {
			fields[name] = mergePatch(fields[name], change)
		}
	}
	merged, _ := json.Marshal(fields)
	return merged
}
