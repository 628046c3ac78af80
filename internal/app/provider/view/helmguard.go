package view

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/base/retry"
)

const (
	retryPause = 500 * time.Millisecond
	// attemptTimeout ends a look-up that the cluster accepts and never answers.
	attemptTimeout = time.Minute
	// versionTimeout is well within the 32 s after which helm gives up on /version.
	versionTimeout = 10 * time.Second
)

// A HelmGuard watches the requests by which the helm provider looks for a release.
// That provider takes any failure of them for a missing release, and reports success.
type HelmGuard struct {
	// Hold is how long a failing look-up is repeated before helm sees the failure.
	Hold time.Duration
	// Version, if set, answers /version when the cluster does not. helm asks for it before
	// each look-up, and only if it goes on to the look-up do we learn the release's name.
	Version json.RawMessage
	// OnMiss, if set, hears of each miss before helm does, one at a time.
	OnMiss func(Miss)

	lookUps      sync.RWMutex // each look-up holds it for reading
	mu           sync.Mutex
	failingSince time.Time
	missed       map[string]string
}

// A Miss is a look-up whose failure reached helm.
type Miss struct {
	Release string // NAMESPACE/NAME
	Cause   string
}

// Misses returns one Miss for each release, sorted by name. It waits for the look-ups
// in progress, since helm may have given up on one that has not been recorded yet.
func (g *HelmGuard) Misses() []Miss {
	g.lookUps.Lock()
	defer g.lookUps.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	var misses []Miss
	for _, release := range slices.Sorted(maps.Keys(g.missed)) {
		misses = append(misses, Miss{Release: release, Cause: g.missed[release]})
	}
	return misses
}

// Wrap guards the look-ups that pass through next.
func (g *HelmGuard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		release := releaseSought(r)
		switch {
		case release != "":
			g.lookUp(r, next, release).send(w)
		case r.Method == http.MethodGet && r.URL.Path == versionPath:
			g.serveVersion(w, r, next)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// releaseSought returns the release whose records r lists, or "". helm keeps them in Secrets or ConfigMaps.
func releaseSought(r *http.Request) string {
	t, query := targetOf(r), r.URL.Query()
	isList := r.Method == http.MethodGet && t.name == "" && !query.Has("watch")
	if !isList || t.Group != "" || t.Resource != "secrets" && t.Resource != "configmaps" {
		return ""
	}
	selector, err := labels.ConvertSelectorToLabelsMap(query.Get("labelSelector"))
	if err != nil || selector["owner"] != "helm" || selector["name"] == "" {
		return ""
	}
	return t.namespace + "/" + selector["name"]
}

func (g *HelmGuard) serveVersion(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if g.Version == nil {
		g.lookUp(r, next, "(name not known)").send(w)
		return
	}
	got, ok := attempt(r, next, versionTimeout)
	if ok {
		got.send(w)
		return
	}
	writeJSON(w, g.Version)
}

func (g *HelmGuard) lookUp(r *http.Request, next http.Handler, release string) *reply {
	g.lookUps.RLock()
	defer g.lookUps.RUnlock()
	for {
		got, ok := attempt(r, next, attemptTimeout)
		failingFor := g.note(ok)
		if ok {
			return got
		}
		if failingFor >= g.Hold || !retry.Sleep(r.Context(), retryPause) {
			g.miss(release, got.cause())
			return got
		}
	}
}

func attempt(r *http.Request, next http.Handler, timeout time.Duration) (got *reply, ok bool) {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	got = get(r.WithContext(ctx), next, r.URL.RequestURI())
	isJSON := strings.HasPrefix(got.header.Get("Content-Type"), "application/json") && json.Valid(got.body.Bytes())
	return got, got.code == http.StatusOK && isJSON
}

// note returns how long look-ups have been failing. All share one clock, so that an outage costs one Hold and not one a release.
func (g *HelmGuard) note(succeeded bool) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if succeeded {
		g.failingSince = time.Time{}
		return 0
	}
	if g.failingSince.IsZero() {
		g.failingSince = time.Now()
	}
	return time.Since(g.failingSince)
}

func (g *HelmGuard) miss(release, cause string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.missed == nil {
		g.missed = map[string]string{}
	}
	g.missed[release] = cause
	if g.OnMiss != nil {
		g.OnMiss(Miss{Release: release, Cause: cause})
	}
}
