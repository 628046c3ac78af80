package session

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

const recordFormat = 1

// A Memory is the state of kubemint_cluster.
type Memory struct {
	ID             string
	KubeconfigPath string
	Record
}

// A Record is the last known settings, and what they led to.
type Record struct {
	Format int       `json:"format"`
	Spec   spec.Spec `json:"spec"`
	// Withheld names the keys whose values are in this machine's store, and not in Spec.
	Withheld []string `json:"withheld,omitempty"`

	ClusterKey string `json:"cluster_key"`
	Host       string `json:"host"`
	CA         string `json:"ca,omitempty"`
	Context    string `json:"context,omitempty"`
	// What a kubeconfig or a look-up said, before keys such as `host` were applied.
	FoundServer string `json:"found_server,omitempty"`
	FoundCA     string `json:"found_ca,omitempty"`
}

// JSON is the form in which the state holds r.
func (r Record) JSON() string {
	data, _ := json.Marshal(r) // strings always encode
	return string(data)
}

// recordOf returns what the state should hold for a, and the secrets that this leaves out.
func (s *Session) recordOf(a *access.Access) (record Record, withheld spec.Spec) {
	public, withheld := access.Schema.Persistent().Split(s.settings.Spec)
	if s.settings.RememberSecrets {
		public, withheld = public.With(withheld), nil
	}
	// A certificate rotates with its key, and a new pair should plan no change.
	if len(withheld) > 0 && public.Has(static.CertificateKey) {
		withheld[static.CertificateKey.Name] = public.Get(static.CertificateKey)
		delete(public, static.CertificateKey.Name)
	}
	pin := a.Request().Pin
	return Record{
		Format:      recordFormat,
		Spec:        public,
		Withheld:    slices.Sorted(maps.Keys(withheld)),
		ClusterKey:  a.ClusterKey(),
		Host:        a.Cluster.Server,
		CA:          string(a.Cluster.CA),
		Context:     pin.Context,
		FoundServer: pin.Server,
		FoundCA:     string(pin.CA),
	}, withheld
}

// Outdates reports whether the apply must call Save.
func (s *Session) Outdates(ctx context.Context, memory *Memory) bool {
	if s.settings.Unknown || s.isGone(memory) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a, err := s.openLive(ctx)
	if err != nil {
		return true // Plan reports it
	}
	record, _ := s.recordOf(a)
	return record.JSON() != memory.JSON()
}

// Save waits for the cluster, and returns the memory that follows previous, which is nil at the first apply.
func (s *Session) Save(ctx context.Context, previous *Memory) (*Memory, []Warning, error) {
	if s.settings.Unknown {
		return nil, nil, diagnose.Failure("the provider's settings are still unknown at apply")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a, err := s.openLive(ctx)
	if err != nil {
		return nil, nil, err
	}
	var warnings []Warning
	err = a.WaitFor(ctx, s.wait(), startRemedy)
	if s.isGone(previous) && notAnswering(err) {
		// Going on uses cluster_gone up.
		warnings = append(warnings, Warning{"The cluster still does not answer", err})
	} else if err != nil {
		return nil, nil, err
	}

	memory := &Memory{ID: randomName(), KubeconfigPath: newKubeconfigPath(s.settings.Spec.Get(spec.NameKey))}
	memory.Record, _ = s.recordOf(a)
	if previous != nil {
		memory.KubeconfigPath = previous.KubeconfigPath
		if previous.ClusterKey == memory.ClusterKey && !s.isGone(previous) {
			memory.ID = previous.ID
		}
	}
	if len(memory.Withheld) > 0 && (previous == nil || len(previous.Withheld) == 0) {
		warnings = append(warnings, warnWithheld(memory))
	}
	s.Remember(memory)
	return memory, slices.Concat(warnings, s.storeSecrets(ctx, memory, a), s.writeKubeconfig(ctx, memory.KubeconfigPath, a)), nil
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

func warnWithheld(memory *Memory) Warning {
	return Warning{"A later plan may need a secret that the state does not hold",
		diagnose.Failure("The state leaves out %s, which only this machine's store has. "+
			"A plan needs that when a change to the cluster makes the provider's settings unknown.", strings.Join(memory.Withheld, " and ")).
			Fix("To plan such a change on any machine, pass secrets in their _file or _env form, or set remember_secrets = true.")}
}

// Forget removes what this machine keeps for memory.
func (s *Session) Forget(memory *Memory) {
	s.removeKubeconfig(memory.KubeconfigPath)
	s.orphanNote(memory.KubeconfigPath).remove()
	secrets, err := store.ForEnv(s.settings.Env)
	if err == nil && len(memory.Withheld) > 0 {
		_ = secrets.Remove(store.Secrets, memory.secretsID()) // it may never have been on this machine
	}
}

// secretsID covers the whole record, so that secrets never join other settings than their own.
// It covers no secret, so that rotating one changes nothing in the state.
func (m *Memory) secretsID() string {
	return text.Digest("kubemint_cluster", m.KubeconfigPath, m.JSON())
}

// storeSecrets keeps the newest secrets on this machine, if the live settings are the ones that memory holds.
func (s *Session) storeSecrets(ctx context.Context, memory *Memory, live *access.Access) []Warning {
	record, withheld := s.recordOf(live)
	if len(withheld) == 0 || record.JSON() != memory.JSON() {
		return nil
	}
	secrets, err := store.ForEnv(s.settings.Env)
	if err == nil && secrets.Mode() != store.None {
		err = store.Save(ctx, secrets, store.Entry{Kind: store.Secrets, ID: memory.secretsID(), Label: live.Label()}, withheld)
	}
	if err != nil {
		return []Warning{{"Cannot store the inline secrets on this machine", err}}
	}
	return nil
}

// recall opens the remembered settings, whole. The caller holds mu.
func (s *Session) recall(ctx context.Context, memory *Memory) (*access.Access, error) {
	if memory.Format != recordFormat {
		return nil, diagnose.Failure("a newer provider wrote the state of kubemint_cluster").Fix("Upgrade the kubemint provider.")
	}
	withheld, err := s.loadSecrets(ctx, memory)
	if err != nil {
		return nil, err
	}
	remembered, err := access.Schema.Persistent().Parse(memory.Spec.With(withheld))
	if err != nil {
		return nil, err
	}
	a, err := s.open(ctx, remembered, recipe.Pin{Context: memory.Context, Server: memory.FoundServer, CA: []byte(memory.FoundCA)})
	if err != nil {
		return nil, err
	}
	if a.ClusterKey() != memory.ClusterKey {
		return nil, diagnose.Failure("the files that the remembered settings name now lead to another cluster")
	}
	return a, nil
}

func (s *Session) loadSecrets(ctx context.Context, memory *Memory) (spec.Spec, error) {
	if len(memory.Withheld) == 0 {
		return nil, nil
	}
	var withheld spec.Spec
	secrets, err := store.ForEnv(s.settings.Env)
	if err == nil {
		withheld, err = store.Load[spec.Spec](ctx, secrets, store.Secrets, memory.secretsID())
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("this machine's store lacks it")
	}
	if err != nil {
		return nil, diagnose.Failure("the state leaves out %s, and %w", strings.Join(memory.Withheld, " and "), err).
			Fix("For later changes, pass secrets in their _file or _env form, or set remember_secrets = true.")
	}
	return withheld, nil
}
