// Package session decides, for one plan or one apply, which cluster the provider
// leads to: the live one, the remembered one, or a stand-in.
package session

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// Settings are a provider block's.
type Settings struct {
	Spec    spec.Spec // the values that are known
	Unknown bool      // whether any value is not
	Env     environ.Environment

	CRDs            apischema.CRDs
	Document        *apischema.Document // the built-in kinds, for when there is no cluster to ask
	ClusterGone     string
	RememberSecrets bool
}

// A Warning is a problem that does not stop the run.
type Warning struct {
	Summary string
	Err     error
}

// A Session lasts as long as the provider's process. Its methods may be called concurrently.
type Session struct {
	settings Settings
	memory   atomic.Pointer[Memory]

	mu          sync.Mutex
	live        *access.Access
	opened      []*access.Access
	connections map[string]*Connection // by ref
}

// New returns a session that has contacted nothing.
func New(settings Settings) *Session {
	return &Session{settings: settings, connections: map[string]*Connection{}}
}

// Close ends the session's connections.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.opened {
		a.Close()
	}
}

// Check reports what is wrong with known settings, without contacting the cluster.
func (s *Session) Check(ctx context.Context) error {
	if s.settings.Unknown {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.openLive(ctx)
	return err
}

// CheckVariables carries out refuse_kube_env.
func (s *Session) CheckVariables() error {
	err := terraform.CheckKubeEnv(s.settings.Spec, s.settings.Env)
	if err == nil {
		return nil
	}
	// Only the cause, since the remedy is for the modules.
	return diagnose.Usage("%s", err.Error()).Fix("Unset it. If something else needs it, set refuse_kube_env = false in the provider block.")
}

// Remember tells the session what the state holds. The engines have no call for
// that, so kubemint_cluster makes this one whenever it is shown its state.
func (s *Session) Remember(memory *Memory) { s.memory.Store(memory) }

// openLive opens the known settings, once. The caller holds mu.
func (s *Session) openLive(ctx context.Context) (*access.Access, error) {
	if s.live != nil {
		return s.live, nil
	}
	var err error
	s.live, err = s.open(ctx, s.settings.Spec, recipe.Pin{})
	return s.live, err
}

func (s *Session) open(ctx context.Context, given spec.Spec, pin recipe.Pin) (*access.Access, error) {
	a, err := access.Open(ctx, access.Request{Spec: given, Env: s.settings.Env, Pin: pin})
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, a)
	return a, nil
}

// isGone reports whether cluster_gone names the remembered cluster.
func (s *Session) isGone(memory *Memory) bool {
	return memory != nil && s.settings.ClusterGone != "" && s.settings.ClusterGone == memory.ID
}
