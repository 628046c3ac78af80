// Package session decides, for one plan or one apply, which cluster the provider
// leads to: the live one, the recorded one, or a stub.
package session

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/apischema"
)

// Settings are a provider block's.
type Settings struct {
	Spec    spec.Spec // the values that are known
	Unknown bool      // whether any value is not
	Gaps    spec.Spec // those values, as in clusterstate.Partial
	// Invalid says why a certificate or key is none. Terragrunt's mock outputs are like that, and must get through a first plan.
	Invalid error
	Env     environ.Environment
	Renew   *RenewSettings // nil if the block has none

	CRDs     apischema.CRDs
	Document *apischema.Document // the built-in kinds, for when there is no cluster to ask
	// Manifests says that the configuration has a kubernetes_manifest, so that its schemas are worth fetching early.
	Manifests bool
	// ListsCRDs says that the configuration may have a data source that lists the CRDs.
	ListsCRDs bool
	// ClusterGone is the argument's value, and GoneForRun the variable's.
	ClusterGone     string
	GoneForRun      []string
	RememberSecrets bool
	// Tell, if set, shows the user a note at once. The engines show a diagnostic only when the run ends.
	Tell func(note string)
}

// A Warning is a problem that does not stop the run.
type Warning struct {
	Summary string
	Err     error
}

// A Session lasts as long as the provider's process. Its methods may be called concurrently.
type Session struct {
	settings Settings
	// running ends when the run is interrupted or over.
	running context.Context
	stop    context.CancelFunc

	mu          sync.Mutex
	state       *clusterstate.State // as the engine last showed it
	refreshed   bool
	chosen      *Connection // what this plan reads
	saved       *upstream   // the cluster that this apply has put in the state
	live        *access.Access
	renewal     renewal
	opened      []*access.Access
	connections map[string]*Connection // by ref
}

// New returns a session that has contacted nothing.
func New(settings Settings) *Session {
	running, stop := context.WithCancel(context.Background())
	return &Session{settings: settings, running: running, stop: stop, connections: map[string]*Connection{}}
}

// Interrupt ends every wait and retry. Requests still get one try, since the other providers need the cluster to stop gracefully.
func (s *Session) Interrupt() { s.stop() }

// Close ends the session's connections.
func (s *Session) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.opened {
		a.Close()
	}
}

// Record leaves a failure for `doctor` to show.
func (s *Session) Record(ctx context.Context, err error) {
	_ = access.Request{Spec: s.settings.Spec, Env: s.settings.Env}.Record(ctx, err)
}

// Check reports what is wrong with known settings, without contacting the cluster.
func (s *Session) Check(ctx context.Context) error {
	if s.settings.Unknown || s.settings.Invalid != nil || s.isEmpty() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.openLive(ctx, nil)
	return err
}

// given returns the known settings without those that a cluster with count = 0 leaves half empty.
func (s *Session) given() spec.Spec {
	given := s.settings.Spec.With(nil)
	if strings.HasSuffix(given.Get(access.HostKey), "://") { // "https://${endpoint}"
		delete(given, access.HostKey.Name)
	}
	return given
}

// isEmpty reports whether the settings are known and name no cluster, as when that has count = 0.
func (s *Session) isEmpty() bool { return !s.settings.Unknown && !access.LeadsToCluster(s.given()) }

// isGone reports whether the user has declared st's cluster gone.
func (s *Session) isGone(st *clusterstate.State) bool {
	return st.HasCluster() && (s.settings.ClusterGone == st.ID || slices.Contains(s.settings.GoneForRun, st.ID))
}

func (s *Session) wait() time.Duration {
	return s.settings.Spec.Duration(spec.WaitKey)
}

// hostKeyOf returns the key that st records for the bastion of the settings, if any.
func (s *Session) hostKeyOf(st *clusterstate.State) string {
	if st == nil || st.Off || s.isGone(st) {
		return ""
	}
	return st.HostKeyFor(s.settings.Spec)
}

// openLive opens the known settings. Their bastion must show the host key that st records, if any. The caller holds mu.
func (s *Session) openLive(ctx context.Context, st *clusterstate.State) (*access.Access, error) {
	hostKey := s.hostKeyOf(st)
	if s.settings.Invalid != nil || s.live != nil && (hostKey == "" || hostKey == s.live.Request().HostKey) {
		return s.live, s.settings.Invalid
	}
	var err error
	s.live, err = s.open(ctx, access.Request{Spec: s.effective().Known, Env: s.settings.Env, HostKey: hostKey})
	return s.live, err
}

func (s *Session) open(ctx context.Context, r access.Request) (*access.Access, error) {
	a, err := access.Open(ctx, r)
	if err != nil {
		return nil, withFileRemedy(r.Spec, err)
	}
	s.opened = append(s.opened, a)
	return a, nil
}

// keep only warns, since most stacks never read the kubeconfig, and the secrets are needed only by a later plan.
func (s *Session) keep(ctx context.Context, owner clusterstate.Owner, a *access.Access) []Warning {
	err := owner.Keep(ctx, a)
	if err != nil {
		return []Warning{{"Cannot write the file at kubeconfig_path, or store its secrets", err}}
	}
	return nil
}
