package proxy

import (
	"context"
	"crypto/rand"
	"net/http"
	"reflect"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
)

// A verdict is what the object shows of a write whose answer was lost.
type verdict int

const (
	unknown verdict = iota
	notDone
	done
)

// A settlement finds the verdict on one write. It does not interpret the write's body. It asks
// the API server, with a dry run, what the write would store, and compares that with the object.
type settlement struct {
	*write
	exchange *exchange
	now      *object // nil if the object is absent
	// interrupted is the outcome of a dry run that met a transient fault. The verdict then means nothing.
	interrupted *outcome
}

func (s *settlement) verdict(ctx context.Context) verdict {
	switch {
	case s.now == nil && s.read && s.before == nil:
		return notDone
	case s.req.Method == http.MethodPost:
		return s.ofCreate(ctx)
	case s.req.Method == http.MethodDelete:
		return s.ofDelete()
	}
	return s.ofUpdate(ctx)
}

func (s *settlement) isSameObject() bool {
	return s.before != nil && s.now != nil && s.before.meta.UID == s.now.meta.UID
}

func (s *settlement) ofDelete() verdict {
	switch {
	case s.before == nil:
		return unknown
	case s.isSameObject():
		return notDone // also while it is terminating, since this delete may shorten its grace period
	case s.now != nil && s.before.reused:
		return unknown // the object may have been replaced before the client asked for the delete
	}
	return done
}

// ofCreate takes the object for ours if our field manager owns in it exactly what this write would give it.
func (s *settlement) ofCreate(ctx context.Context) verdict {
	if s.isSameObject() {
		return notDone // which the server will answer with "already exists"
	}
	if s.before != nil {
		return unknown
	}
	isOurs := func(method, path string, field metadataField) bool {
		body, err := setMetadata(s.body, field)
		if err != nil {
			return false
		}
		would, ok := s.dryRun(ctx, method, path, s.req.Header.Get("Content-Type"), body)
		return ok && sameOwnedFields(s.manager(), would, *s.now)
	}
	// The name is taken now, so the dry run needs another. Where the name matters, as a CRD's does, an update shows the same.
	otherName := nameField("dry-run-" + strings.ToLower(rand.Text()))
	if isOurs(http.MethodPost, s.req.URL.Path, otherName) || isOurs(http.MethodPut, s.path, versionField(s.now.meta.ResourceVersion)) {
		return done
	}
	return unknown
}

func (s *settlement) ofUpdate(ctx context.Context) verdict {
	switch {
	case s.now == nil, s.before != nil && !s.isSameObject():
		return unknown // this write may have removed the last finalizer
	case s.now.meta.ResourceVersion == s.sent.meta.ResourceVersion:
		return notDone
	case s.before != nil && s.isUntouched():
		return notDone
	case s.wouldChangeNothing(ctx):
		return done
	}
	return unknown // either it never arrived, or someone has written over it
}

func (s *settlement) isUntouched() bool {
	if s.req.Target().Subresource == "status" {
		return s.before.meta.ResourceVersion == s.now.meta.ResourceVersion
	}
	return onlyStatusDiffers(*s.before, *s.now)
}

// wouldChangeNothing reports whether the object already shows all that the update asks for.
func (s *settlement) wouldChangeNothing(ctx context.Context) bool {
	contentType := s.req.Header.Get("Content-Type")
	body, err := s.bodyFor(*s.now)
	if s.is(types.JSONPatchType) {
		contentType = string(types.MergePatchType)
		body, err = s.asMergePatch()
	}
	if err != nil {
		return false
	}
	would, ok := s.dryRun(ctx, s.req.Method, s.path, contentType, body)
	// A server-side apply also asks to own its fields.
	ownsThem := !s.is(types.ApplyYAMLPatchType) || reflect.DeepEqual(would.ownedBy(s.manager()), s.now.ownedBy(s.manager()))
	return ok && sameContent(would, *s.now) && ownsThem
}

// asMergePatch returns what a JSON patch would have made of the object. Unlike the JSON patch, that is the same when applied twice.
func (s *settlement) asMergePatch() ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(s.body)
	if err != nil || s.before == nil {
		return nil, jsonpatch.ErrMissing
	}
	patched, err := operations.Apply(s.before.data)
	if err != nil {
		return nil, err
	}
	changes, err := jsonpatch.CreateMergePatch(s.before.data, patched)
	if err != nil {
		return nil, err
	}
	return setMetadata(changes, versionField(s.now.meta.ResourceVersion))
}

// dryRun returns the object that the server would store.
func (s *settlement) dryRun(ctx context.Context, method, path, contentType string, body []byte) (would object, ok bool) {
	query := s.req.URL.Query()
	query.Set("dryRun", "All")
	req := s.req.Get(path + "?" + query.Encode()).WithBody(body)
	req.Method = method
	req.Header.Set("Content-Type", contentType)
	result := s.exchange.send(ctx, req)
	defer result.discard()
	// The object has changed since it was read, as one does that a controller is just taking up.
	if result.code() == http.StatusConflict && method != http.MethodPost {
		if _, changed := s.exchange.readAgain(ctx, s.now); changed {
			result.fault, result.transient = fault{cause: "an object kept changing", limit: s.exchange.retrier.config.Wait, routine: true}, true
		}
	}
	if result.transient {
		s.interrupted = &outcome{err: result.failure(), fault: result.fault, transient: true}
	}
	found, _ := result.object()
	if found == nil {
		return object{}, false
	}
	return *found, true
}
