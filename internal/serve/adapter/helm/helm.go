// Package helm is all that an endpoint does for helm. It is tested with the helm provider 2.17 and 3.1, and with the command 4.2.
//
//	lookups.go    a failed lookup never reads as a missing release
//	ignored.go    a failure that helm only logs still fails the run
//	operations.go a pending release has a heartbeat
//	interrupt.go  an interrupted run leaves no release pending
//	recovery.go   a release that a killed run left pending is marked as failed, and any other obstacle is explained
//	readahead.go  a chart's objects are read before helm asks for them
//	discovery.go  discovery is not fetched for each object, and outlasts an outage
//	latekinds.go  a chart can use a kind that is about to be served
//	openapi.go    helm gets only the part of a schema that it reads
package helm

import (
	"cmp"
	"context"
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

// FromCommand reports whether req comes from the helm command, as helmfile runs it.
func FromCommand(req *http.Request) bool { return strings.HasPrefix(req.UserAgent(), "Helm/") }

// Options say what an Adapter serves.
type Options struct {
	// Applying says that it serves only an apply, in which the provider refreshes no release.
	Applying bool
	// LateKinds are those that a chart may use before the cluster serves them.
	LateKinds discovery.Kinds
	// Recover says that the user has asked to change the cluster, so that the record of a killed run may be marked as failed.
	Recover bool
	// Interrupt, if set, ends when the user interrupts the run.
	Interrupt context.Context
	// Tell, if set, shows the user what helm does not print.
	Tell func(error)
	// OnReleaseFailed, if set, is called before helm records a release as failed.
	OnReleaseFailed func()
}

// An Adapter stands between the helm provider and a proxy. It is safe for concurrent use.
type Adapter struct {
	next       proxy.Handler
	options    Options
	ignored    ignoredFailures
	discovery  groupLists
	operations *operations
	obstacles  obstacles
	written    sync.Map // the paths of the objects that helm has written or deleted
	// waitsEnded ends a moment after interrupted does.
	interrupted, waitsEnded context.Context
	close                   context.CancelFunc

	mu       sync.Mutex
	version  []byte
	releases map[releaseID]lastLookup
	// uninstalls has the charts whose objects helm is deleting.
	uninstalls map[releaseID]*chart
}

// New returns an adapter in front of next. The caller closes it.
func New(next proxy.Handler, options Options) *Adapter {
	if len(options.LateKinds) > 0 {
		next = &lateKinds{next: next, kinds: options.LateKinds}
	}
	running, stop := context.WithCancel(context.Background())
	waitsEnded, endWaits := context.WithCancel(running)
	a := &Adapter{
		next: next, options: options, releases: map[releaseID]lastLookup{}, uninstalls: map[releaseID]*chart{},
		ignored:     ignoredFailures{bySubject: map[string]error{}},
		obstacles:   obstacles{byRelease: map[releaseID]error{}},
		operations:  &operations{next: next, running: running, pending: map[releaseID]*operation{}},
		interrupted: cmp.Or(options.Interrupt, running), waitsEnded: waitsEnded, close: stop,
	}
	context.AfterFunc(a.interrupted, func() { a.afterInterrupt(endWaits) })
	return a
}

// Do answers one of the provider's requests.
func (a *Adapter) Do(req proxy.Request) (*http.Response, error) {
	if id, selector := releaseOf(req); id.name != "" {
		return a.doForRelease(req, id, selector)
	}
	switch {
	case req.Method != http.MethodGet:
		if !req.IsDryRun() {
			path := req.ObjectPath()
			a.written.Store(path, true)
			a.readAround(path)
		}
		// helm creates those in a chart's crds folder one after another, and has not read them.
		if req.Method == http.MethodPost && req.Target().Resource == "customresourcedefinitions" {
			req.Freshness = proxy.RecentOrUnlisted
		}
	case req.URL.RequestURI() == proxy.VersionPath:
		return a.reachable(req), nil
	// The request for the version that a chart is rendered with has a timeout in its query, and always goes to the cluster.
	case req.URL.Path == proxy.VersionPath:
		a.discovery.beforeCapabilities()
	case req.IsGroupList():
		return a.discovery.groups(a.next, req)
	case strings.HasPrefix(req.URL.Path, openAPIIndexPath+"/") && req.Header.Get("Accept") == proxy.JSONType:
		req.Filter = proxy.Filter{Name: "patches", Apply: onlyPatches}
	case req.Target().Name != "" && req.IsAnonymous():
		return a.readObject(req)
	case req.Target().Resource != "":
		return a.wait(req)
	}
	return a.send(req)
}

// DoForCommand answers a request of the helm command. That reports its failures and heeds an interrupt, so it needs only the recovery.
func (a *Adapter) DoForCommand(req proxy.Request) (*http.Response, error) {
	id, selector := releaseOf(req)
	if len(selector) != 2 || id.name == "" {
		if id.name != "" && !req.IsRead() {
			a.obstacles.set(id, nil)
		}
		return a.operations.Do(req)
	}
	records, _, err := a.history(req, id)
	if err != nil {
		return a.next.Do(req) // so that it gets the server's own answer
	}
	return proxy.Reply(req, http.StatusOK, proxy.JSONType, records), nil
}

func (a *Adapter) tell(note error) {
	if a.options.Tell != nil {
		a.options.Tell(note)
	}
}

// Obstacles says, after a run has failed, why helm may have refused to work on some releases.
func (a *Adapter) Obstacles() []error { return a.obstacles.all() }

// Close ends the heartbeats. helm cannot finish a release without the endpoint, so any that is pending is marked as failed.
func (a *Adapter) Close() {
	a.abandon()
	a.close()
}

// ProcessEnded is called when the provider has closed its last connection. What one process was told says nothing about the next.
func (a *Adapter) ProcessEnded() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.version = nil
	a.discovery.answers.Clear()
	a.written.Clear()
	clear(a.releases)
	clear(a.uninstalls)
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
