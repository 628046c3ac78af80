// Package clusterstate is the state of kubemint_cluster: the last known settings, and the cluster that they led to.
package clusterstate

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/builtin"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

const recordFormat = 1

// A State has the attributes of one kubemint_cluster.
type State struct {
	// ID names the cluster for cluster_gone. A successor gets a new one.
	ID string
	// KubeconfigPath also names the owner of the stored secrets.
	KubeconfigPath string
	Record
}

// A Record is the part that the state holds as JSON.
type Record struct {
	Format int       `json:"format"`
	Spec   spec.Spec `json:"spec"`
	// Withheld names the keys whose values are in this machine's store, and not in Spec.
	Withheld []string `json:"withheld,omitempty"`

	ClusterKey string `json:"cluster_key"`
	Host       string `json:"host"`
	CA         string `json:"ca,omitempty"`
	Context    string `json:"context,omitempty"`
	// What a kubeconfig or a lookup said, before keys such as `host` were applied.
	FoundServer string `json:"found_server,omitempty"`
	FoundCA     string `json:"found_ca,omitempty"`

	Evidence
	// HostKey is the bastion's, as ssh_accept_new first took it.
	HostKey   string `json:"host_key,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Off says that the settings were last seen empty, as when the cluster has count = 0.
	Off bool `json:"off,omitempty"`
}

// New returns a state that records no cluster, for env's workspace. name starts the kubeconfig's file name.
func New(env environ.Environment, name string) *State {
	// The path is random, so that no two workspaces or aliases share a file.
	file := path.Join(kubeconfigDir, cmp.Or(name, "cluster")+"-"+NewID())
	return &State{ID: NewID(), KubeconfigPath: file, Record: Record{Format: recordFormat, Workspace: workspace(env)}}
}

// NewID returns a random ID.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// IsID reports whether text has the form of an ID.
func IsID(text string) bool { return regexp.MustCompile(`^[a-z2-7]{12}$`).MatchString(text) }

// workspace is the engine's current one, which it does not tell a provider.
func workspace(env environ.Environment) string {
	selected, _ := fsutil.ReadText(env.Abs(path.Join(cmp.Or(env.Vars.Get("TF_DATA_DIR"), ".terraform"), "environment")))
	return cmp.Or(env.Vars.Get("TF_WORKSPACE"), strings.TrimSpace(selected), "default")
}

// Parse reads the attributes of kubemint_cluster.
func Parse(id, kubeconfigPath, settings string) (*State, error) {
	st := &State{ID: id, KubeconfigPath: kubeconfigPath}
	err := json.Unmarshal([]byte(settings), &st.Record)
	if st.Format > recordFormat {
		return nil, diagnose.Failure("a newer provider wrote the state of kubemint_cluster").Fix("Upgrade the kubemint provider.")
	}
	if err != nil || st.Format != recordFormat {
		return nil, diagnose.Failure("the settings of kubemint_cluster are damaged").
			Fix("Remove that resource with `state rm`. The next apply with known settings creates it again.")
	}
	return st, nil
}

// JSON is the form in which the state holds r.
func (r Record) JSON() string {
	data, _ := json.Marshal(r) // strings always encode
	return string(data)
}

// HasCluster reports whether st, which may be nil, records a cluster.
func (st *State) HasCluster() bool { return st != nil && st.Host != "" }

// In returns st for env's workspace. A state that was copied from another gets a kubeconfig and stored secrets of its own.
func (st State) In(env environ.Environment, name string) *State {
	own := New(env, name)
	if st.Workspace != "" && st.Workspace != own.Workspace {
		st.KubeconfigPath = own.KubeconfigPath
	}
	st.Workspace = own.Workspace
	return &st
}

// Of returns st with the settings of a, which have led to found.
func (st State) Of(a *access.Access, found Fingerprint, rememberSecrets bool) *State {
	public, withheld := split(a.Request().Spec)
	if rememberSecrets {
		public, withheld = public.With(withheld), nil
	}
	found = found.Keeping(st.Fingerprint())
	pin := a.Request().Pin
	st.Record = Record{
		Format: recordFormat, Spec: public, Withheld: slices.Sorted(maps.Keys(withheld)),
		ClusterKey: a.ClusterKey(), Host: a.Cluster.Server, CA: string(a.Cluster.CA),
		Context: pin.Context, FoundServer: pin.Server, FoundCA: string(pin.CA),
		Evidence: found.Evidence, HostKey: cmp.Or(a.HostKey(), a.Request().HostKey), Workspace: st.Workspace,
	}
	return &st
}

// WithoutSecrets returns r as it would be without remember_secrets.
func (r Record) WithoutSecrets() Record {
	public, withheld := split(r.Spec)
	r.Spec, r.Withheld = public, slices.Concat(r.Withheld, slices.Sorted(maps.Keys(withheld)))
	return r
}

// split returns the settings that the state may hold, and those that it holds only with remember_secrets.
func split(settings spec.Spec) (public, withheld spec.Spec) {
	public, withheld = access.RecipeSchema.Split(settings)
	// We cannot see which values are ephemeral, and people pass a program's secrets in its variables and arguments.
	keys := []spec.Key{plugin.EnvKey, hop.ProxyCommandKey}
	if _, harmless := harmlessArguments(plugin.FromSpec(settings)); !harmless {
		keys = append(keys, plugin.ArgsKey)
	}
	if len(withheld) > 0 {
		keys = append(keys, static.CertificateKey) // it rotates with its key
	}
	for _, key := range keys {
		if public.Has(key) {
			withheld[key.Name] = public.Get(key)
			delete(public, key.Name)
		}
	}
	return public, withheld
}

// harmlessArguments is builtin.Harmless for a plugin's arguments alone, wherever the plugin is installed.
func harmlessArguments(c plugin.Command) (cluster spec.Spec, ok bool) {
	return builtin.Harmless(plugin.Command{Name: filepath.Base(c.Name), Args: c.Args})
}

// HostKeyFor returns the key that st, which may be nil, records for the bastion of these settings, if any.
func (st *State) HostKeyFor(settings spec.Spec) string {
	address := func(s spec.Spec) string { return s.Get(hop.HostKey)[strings.LastIndex(s.Get(hop.HostKey), "@")+1:] }
	if st == nil || address(st.Spec) != address(settings) {
		return ""
	}
	return st.HostKey
}
