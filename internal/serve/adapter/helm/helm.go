// Package helm is all that an endpoint does for the helm provider. It is tested with that provider's versions 2.17 and 3.1.
//
//	lookups.go    a failed lookup never reads as a missing release
//	ignored.go    a failure that helm only logs still fails the run
//	discovery.go  discovery outlasts an outage
//	latekinds.go  a chart can use a kind that is about to be served
//	openapi.go    helm gets only the part of a schema that it reads
package helm

import (
	"net/http"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// providerName starts the provider's User-Agent and its field manager. client-go takes both from the name of its executable.
const providerName = "terraform-provider-helm"

// FromProvider reports whether req names the helm provider. Its reads and deletes of a chart's objects name nobody.
func FromProvider(req *http.Request) bool {
	return strings.HasPrefix(req.UserAgent(), providerName) || strings.HasPrefix(req.URL.Query().Get("fieldManager"), providerName)
}

// Options say what an Adapter serves.
type Options struct {
	// Applying says that it serves only an apply, in which the provider refreshes no release.
	Applying bool
	// LateKinds are those that a chart may use before the cluster serves them.
	LateKinds discovery.Kinds
	// OnFailure, if set, is told of the failures that the provider may not print.
	OnFailure func(error)
}

// An Adapter stands between the helm provider and a proxy. It is safe for concurrent use.
type Adapter struct {
	next      proxy.Handler
	options   Options
	ignored   ignoredFailures
	discovery groupLists

	mu       sync.Mutex
	version  []byte
	releases map[releaseID]lastLookup
}

// New returns an adapter in front of next.
func New(next proxy.Handler, options Options) *Adapter {
	if len(options.LateKinds) > 0 {
		next = &lateKinds{next: next, kinds: options.LateKinds}
	}
	return &Adapter{
		next: next, options: options, ignored: ignoredFailures{bySubject: map[string]error{}}, releases: map[releaseID]lastLookup{},
	}
}

// Do answers one of the provider's requests.
func (a *Adapter) Do(req proxy.Request) (*http.Response, error) {
	if id, selector := releaseOf(req); id.name != "" {
		return a.doForRelease(req, id, selector)
	}
	switch {
	case req.Method != http.MethodGet:
	case req.URL.RequestURI() == proxy.VersionPath:
		return a.reachable(req), nil
	// The request for the version that a chart is rendered with has a timeout in its query, and always goes to the cluster.
	case req.URL.Path == proxy.VersionPath:
		a.discovery.beforeCapabilities()
	case req.IsGroupList():
		return a.discovery.groups(a.next, req)
	case strings.HasPrefix(req.URL.Path, openAPIIndexPath+"/") && req.Header.Get("Accept") == proxy.JSONType:
		req.Filter = proxy.Filter{Name: "patches", Apply: onlyPatches}
	}
	return a.send(req)
}

// ProcessEnded is called when the provider has closed its last connection. What one process was told says nothing about the next.
func (a *Adapter) ProcessEnded() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.version = nil
	a.discovery.answers.Clear()
	clear(a.releases)
}

// Err returns a failure that the provider may have passed over in silence. A run that has one must not succeed.
func (a *Adapter) Err() error { return a.ignored.first() }

// WithoutCluster returns what helm gets while a stub answers in the cluster's place. The stub's kinds would end up in .Capabilities.
func WithoutCluster(stub proxy.Handler, reason error) proxy.Handler {
	return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		if !req.IsSchema() {
			return stub.Do(req)
		}
		return nil, diagnose.Failure("%s", reason.Error()).Fix("With experiments.manifest, helm needs the cluster to plan a release. " +
			"Add an entry to the release's `set` whose value is unknown until the cluster exists, such as its ID, and helm waits for the apply.")
	})
}

// IsForUninstall reports whether req is a write, other than a delete, that helm makes to uninstall a release: an update
// of its record, or the create of a hook. An upgrade never gets as far as that update, since it starts by creating a record.
func IsForUninstall(req proxy.Request) bool {
	if req.Method == http.MethodPost {
		return strings.Contains(req.Metadata().Annotations["helm.sh/hook"], "-delete")
	}
	t := req.Target()
	return req.Method == http.MethodPut && t.Group == "" && strings.HasPrefix(t.Name, recordPrefix)
}
