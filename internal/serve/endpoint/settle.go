package endpoint

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A verdict is what the object shows of a write whose answer was lost.
type verdict int

const (
	cannotTell verdict = iota
	notDone
	done
)

// settle compares the object as it is now with the write, and with the object as it was before. nil stands for an absent one.
func (w *write) settle(now *object) verdict {
	switch {
	case w.req.Method == http.MethodPut:
		return w.settleUpdate(now)
	case !w.looked:
		return cannotTell
	case w.req.Method == http.MethodPost:
		return w.settleCreate(now)
	case w.req.Method == http.MethodDelete:
		return w.settleDelete(now)
	}
	return w.settlePatch(now)
}

func (w *write) settleCreate(now *object) verdict {
	if now == nil || w.before != nil && w.before.meta.UID == now.meta.UID {
		return notDone
	}
	ours := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == w.manager() }
	sent, found := w.sent.content(false), now.content(false)
	// Admission may add to a list, as it does with a pod's volumes.
	maps.DeleteFunc(sent, func(path, _ string) bool { return strings.HasSuffix(path, lengthSuffix) })
	// An object that has no fields lists no managers, until some controller writes its status.
	creators := slices.DeleteFunc(slices.Clone(now.meta.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource != ""
	})
	if len(creators) > 0 && !slices.ContainsFunc(creators, ours) && len(sent) > 0 {
		return notDone // it is another's, which the server will say
	}
	if w.before != nil || !found.has(sent) || len(creators) > 0 && !slices.ContainsFunc(creators, ours) {
		return cannotTell
	}
	return done
}

// manager is the name under which the server records the write's fields.
func (w *write) manager() string {
	manager := w.req.URL.Query().Get("fieldManager")
	if manager == "" {
		manager, _, _ = strings.Cut(w.req.UserAgent(), "/")
	}
	return manager
}

func (w *write) settleDelete(now *object) verdict {
	switch {
	case w.before == nil && now == nil:
		return notDone
	case w.before == nil:
		return cannotTell
	case now == nil, now.meta.UID != w.before.meta.UID, now.meta.DeletionTimestamp != nil:
		return done
	}
	return notDone
}

// settleUpdate is for a PUT with a resourceVersion, of which only one copy can succeed.
func (w *write) settleUpdate(now *object) verdict {
	if now == nil {
		return cannotTell // this write may have removed the last finalizer
	}
	if now.meta.ResourceVersion == w.sent.meta.ResourceVersion {
		return notDone
	}
	sent, found := w.sent.content(w.setsStatus(now)), now.content(w.setsStatus(now))
	if found.has(sent) && sent.has(found) {
		return done
	}
	return cannotTell
}

func (w *write) settlePatch(now *object) verdict {
	if w.before == nil && now == nil {
		return notDone
	}
	if w.before == nil || now == nil || now.meta.UID != w.before.meta.UID {
		return cannotTell
	}
	before, found := w.before.content(w.setsStatus(now)), now.content(w.setsStatus(now))
	if maps.Equal(before, found) {
		return notDone
	}
	expected, err := w.patched(*w.before)
	if err != nil {
		return cannotTell
	}
	set, removed := before.changesTo(expected.content(w.setsStatus(now)))
	// A patch is carried out whole or not at all, but defaults may fill some of what it removed.
	someRemoved := slices.ContainsFunc(removed, func(path string) bool { return found[path] == "" })
	if found.has(set) && (len(set) > 0 || someRemoved) {
		return done
	}
	return cannotTell
}

// setsStatus reports whether the write may change o's status. It cannot where that has a subresource, which its writers then use.
func (w *write) setsStatus(o *object) bool {
	apart := slices.ContainsFunc(o.meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
	return !apart || TargetOf(w.req).Subresource == "status"
}

// patched returns o as the write would leave it, before defaults and admission.
func (w *write) patched(o object) (object, error) {
	var data []byte
	patch, err := jsonpatch.DecodePatch(w.body)
	if w.isJSONPatch() && err == nil {
		data, err = patch.Apply(o.data)
	} else {
		data, err = jsonpatch.MergePatch(o.data, w.body)
	}
	if err != nil {
		return object{}, err
	}
	return parseObject(data)
}

// has reports whether f holds all of want.
func (f fields) has(want fields) bool {
	for path, value := range want {
		if !sameValue(f[path], value) {
			return false
		}
	}
	return true
}

// changesTo returns the values that differ in next, and the paths that it lacks.
func (f fields) changesTo(next fields) (set fields, removed []string) {
	set = maps.Clone(next)
	maps.DeleteFunc(set, func(path, value string) bool { return sameValue(f[path], value) })
	for path := range f {
		if next[path] == "" {
			removed = append(removed, path)
		}
	}
	return set, removed
}

// sameValue allows for the server's spelling of a quantity, such as 500m for 0.5.
func sameValue(a, b string) bool {
	const longestQuantity = 20
	if a == b || len(a) > longestQuantity || len(b) > longestQuantity || strings.ContainsAny(a+b, "eE") {
		return a == b
	}
	x, errX := resource.ParseQuantity(a)
	y, errY := resource.ParseQuantity(b)
	return errX == nil && errY == nil && (x.String() == b || y.String() == a)
}
