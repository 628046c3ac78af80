package proxy

import (
	"context"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// Freshness says which answer will do for a read of one object, or of a list of groups.
type Freshness int

// The degrees of freshness. No answer is ever from before a write to its object through the same proxy.
const (
	// Live needs the server to be asked.
	Live Freshness = iota
	// Recent also takes the answer to a request that was sent up to MaxAge before.
	Recent
	// RecentOrUnlisted also takes an object for absent if so recent a list of its collection lacks it.
	// On a create, it applies to the read that the proxy makes first.
	RecentOrUnlisted
)

const (
	// MaxAge is how long an answer may be reused.
	MaxAge = 2 * time.Second
	// maxListed is the size beyond which a collection is not listed.
	maxListed = "200"
)

// recent keeps the server's latest answers, for the requests that may reuse one,
// and for a write that would otherwise read its object again.
type recent struct {
	next     Handler
	newKinds newKinds

	mu      sync.Mutex
	answers map[subject]*keptAnswer
	// unlistable has the collections that are too large, that we may not list, or in which a RecentOrUnlisted read has found its object.
	// That client is taking over objects that exist, and a gateway which filters lists could hide the next.
	unlistable map[subject]bool
}

// A subject is an object, at whichever version, or else a collection or one form of a list of groups.
type subject struct {
	schema.GroupResource
	namespace, name, form string
}

func subjectOf(t Target) subject {
	return subject{GroupResource: t.GroupResource(), namespace: t.Namespace, name: t.Name}
}

func (s subject) collection() subject {
	s.name = ""
	return s
}

// A keptAnswer is filled in when arrived is closed. Its code stays 0 unless it is one that can be reused.
type keptAnswer struct {
	path    string
	asked   time.Time
	arrived chan struct{}

	code        int
	contentType string
	body        []byte
	// names, which recent.mu guards, has those of a collection's objects, and any that was written since it was listed.
	names []string
}

func newRecent() *recent {
	return &recent{
		answers: map[subject]*keptAnswer{}, unlistable: map[subject]bool{},
		newKinds: newKinds{since: map[schema.GroupVersionResource]time.Time{}},
	}
}

// subjectOfRead reports false for a request whose answer is not kept: any but one for a whole object in JSON, as our own identity.
func subjectOfRead(req Request) (subject, bool) {
	accept := req.Header.Get("Accept")
	if req.Method != http.MethodGet || kube.Impersonates(req.Header) || !strings.HasPrefix(accept, JSONType) {
		return subject{}, false
	}
	if req.IsGroupList() {
		return subject{form: req.URL.Path + " " + accept}, req.Freshness != Live || req.Whole
	}
	t := req.Target()
	return subjectOf(t), t.Name != "" && t.Subresource == "" && req.URL.RawQuery == "" && !strings.Contains(accept, ";")
}

func (r *recent) Do(req Request) (*http.Response, error) {
	s, kept := subjectOfRead(req)
	if !kept {
		return r.next.Do(req)
	}
	if req.Freshness != Live {
		if found := r.await(req.Context(), s, req.URL.Path); found != nil {
			return Reply(req, found.code, found.contentType, found.body), nil
		}
	}
	if req.Freshness == RecentOrUnlisted {
		if absent := r.unlisted(req, s); absent != nil {
			return Reply(req, absent.code, absent.contentType, absent.body), nil
		}
	}
	a := r.begin(s, req.URL.Path, time.Now())
	defer close(a.arrived)
	resp, err := r.next.Do(req)
	if err == nil && (resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusNotFound && NamesObject(resp)) {
		body, whole := Peek(resp, maxWhole)
		if whole && (req.URL.Path != GroupsPath || r.newKinds.areIn(body, a.asked)) {
			a.code, a.contentType, a.body = resp.StatusCode, resp.Header.Get("Content-Type"), body
		}
	}
	if req.Freshness == RecentOrUnlisted && a.code == http.StatusOK {
		r.stopListing(s.collection())
	}
	// A client polls a new CRD until its kind is served.
	if req.Freshness == Live && changesKinds(req.Target()) {
		r.newKinds.expect(a.body)
		r.forgetGroups()
	}
	return resp, err
}

// begin files an answer that is still to come, so that a write which ends before it arrives removes it too.
func (r *recent) begin(s subject, path string, asked time.Time) *keptAnswer {
	a := &keptAnswer{path: path, asked: asked, arrived: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[s] = a
	time.AfterFunc(MaxAge, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.answers[s] == a {
			delete(r.answers, s)
		}
	})
	return a
}

func (r *recent) find(s subject) *keptAnswer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answers[s]
}

// await returns the answer about s, or nil if there is none that is recent.
func (r *recent) await(ctx context.Context, s subject, path string) *keptAnswer {
	a := r.find(s)
	if a == nil || a.path != path {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, a.asked.Add(MaxAge))
	defer cancel()
	select {
	case <-a.arrived:
	case <-ctx.Done():
	}
	if ctx.Err() != nil || a.code == 0 || r.find(s) != a {
		return nil
	}
	return a
}

// unlisted returns a 404 if a list of the object's collection lacks it.
// The first object of a collection is read by its name, and the list is fetched meanwhile.
func (r *recent) unlisted(req Request, s subject) *keptAnswer {
	collection, at := s.collection(), path.Dir(req.URL.Path)
	r.mu.Lock()
	unlistable, listed := r.unlistable[collection], r.answers[collection] != nil
	r.mu.Unlock()
	if unlistable {
		return nil
	}
	if !listed {
		go r.list(req.Get(at+"?limit="+maxListed), collection, r.begin(collection, at, time.Now()))
		return nil
	}
	list := r.await(req.Context(), collection, at)
	if list == nil || !r.lacks(list, s) {
		return nil
	}
	absent := r.begin(s, req.URL.Path, list.asked)
	defer close(absent.arrived)
	// A write that ended just now may have come too early to remove this answer.
	if !r.lacks(list, s) {
		return nil
	}
	status := apierrors.NewNotFound(s.GroupResource, s.name).Status()
	absent.code, absent.contentType = http.StatusNotFound, JSONType
	absent.body = kube.StatusJSON(absent.code, status.Reason, status.Message)
	return absent
}

func (r *recent) lacks(list *keptAnswer, s subject) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answers[s.collection()] == list && !slices.Contains(list.names, s.name)
}

func (r *recent) list(get Request, collection subject, a *keptAnswer) {
	defer close(a.arrived)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(get.Context()), MaxAge)
	defer cancel()
	get.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	list, err := Fetch[metav1.PartialObjectMetadataList](r.next, get.WithContext(ctx).AsReadAhead())
	if err != nil || list.Continue != "" {
		r.stopListing(collection)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a.code = http.StatusOK
	for _, item := range list.Items {
		a.names = append(a.names, item.Name)
	}
}

func (r *recent) stopListing(collection subject) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unlistable[collection] = true
}

// before returns an object as it was last read, which is nil if it was absent.
func (r *recent) before(req Request, objectPath string) (found *object, known bool) {
	if kube.Impersonates(req.Header) {
		return nil, false
	}
	s := subjectOf(targetOf(objectPath))
	a := r.await(req.Context(), s, objectPath)
	if a == nil && req.Freshness == RecentOrUnlisted {
		a = r.unlisted(req.Get(objectPath), s)
	}
	if a == nil {
		return nil, false
	}
	if a.code != http.StatusOK {
		return nil, a.code == http.StatusNotFound && req.Method == http.MethodPost
	}
	parsed, err := parseObject(a.body)
	parsed.reused = true
	return &parsed, err == nil
}

// writing forgets all that a write may make untrue. The function that it returns does so again, for when the write has ended.
func (r *recent) writing(w *write) (ended func()) {
	t := w.req.Target()
	if path := objectPath(w.req, w.sent.meta.Name); path != "" {
		t = targetOf(path)
	}
	r.forget(w.req.Method, t)
	return func() {
		switch {
		case changesKinds(t) && w.req.Method == http.MethodPost:
			r.newKinds.expect(w.body)
		case changesKinds(t):
			r.newKinds.expect(nil)
		}
		r.forget(w.req.Method, t)
	}
}

func (r *recent) forget(method string, t Target) {
	if changesKinds(t) {
		r.forgetGroups()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.answers, subjectOf(t))
	if list := r.answers[subjectOf(t).collection()]; list != nil {
		list.names = append(list.names, t.Name)
	}
	if method == http.MethodDelete && (t.Name == "" || t.Resource == "namespaces" || changesKinds(t)) {
		maps.DeleteFunc(r.answers, func(s subject, _ *keptAnswer) bool { return s.goesWith(t) })
	}
}

// goesWith reports whether s may be deleted together with a collection, a namespace, a CRD or an APIService.
func (s subject) goesWith(deleted Target) bool {
	switch {
	case deleted.Name == "":
		return true
	case changesKinds(deleted):
		_, group, _ := strings.Cut(deleted.Name, ".") // the name is RESOURCE.GROUP or VERSION.GROUP
		return s.Group == group
	}
	return s.namespace == deleted.Name
}

func (r *recent) forgetGroups() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.answers, func(s subject, _ *keptAnswer) bool { return s.form != "" })
}
