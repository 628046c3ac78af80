package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/safefile"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/kubeconfig"
	"github.com/kubemint/kubemint/tfexternal"
)

// SpecVar holds a whole spec as JSON.
const SpecVar = "KUBEMINT_SPEC"

const (
	cacheDirVar = "KUBEMINT_CACHE_DIR"
	storeVar    = "KUBEMINT_STORE"
)

// KubeVars are the variables from which Terraform's kubernetes and helm
// providers take a cluster or an identity.
var KubeVars = []string{
	"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_CTX", "KUBE_CTX_AUTH_INFO", "KUBE_CTX_CLUSTER",
	"KUBE_HOST", "KUBE_INSECURE", "KUBE_TLS_SERVER_NAME", "KUBE_PROXY_URL", "KUBE_CLUSTER_CA_CERT_DATA",
	"KUBE_TOKEN", "KUBE_USER", "KUBE_USERNAME", "KUBE_PASSWORD", "KUBE_CLIENT_CERT_DATA", "KUBE_CLIENT_KEY_DATA",
}

// Here returns this process's folder and environment.
func Here() (spec.Place, error) {
	root, err := os.Getwd()
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	place := spec.Place{Root: root, Env: os.Environ()}
	// Processes that we start may run in other folders.
	for _, name := range []string{cacheDirVar, "KUBEMINT_LOG"} {
		if path := place.Env.Get(name); path != "" && !filepath.IsAbs(path) {
			place.Env = append(place.Env, name+"="+filepath.Join(root, path))
		}
	}
	return place, err
}

// CheckKubeEnv carries out refuse_kube_env.
func CheckKubeEnv(s spec.Spec, place spec.Place) error {
	if !s.Bool(RefuseKey) {
		return nil
	}
	stray := slices.DeleteFunc(slices.Clone(KubeVars), func(name string) bool {
		value := place.Env.Get(name)
		if name == "KUBE_CONFIG_PATH" {
			// One of ours, as `run` sets, holds only an exec block, which the provider's own replaces.
			if data, err := safefile.Read(place.Abs(value)); err == nil && kubeconfig.Rendered(data) {
				return true
			}
		}
		return value == ""
	})
	if len(stray) == 0 {
		return nil
	}
	return diagnose.Usage("the environment sets %s, which the kubernetes and helm providers would use in place of this identity", strings.Join(stray, ", ")).
		Fix("Unset it. If something else needs it, set refuse_kube_env = false and give the providers every setting in the module's `kubernetes` output.")
}

func environmentSpec(env spec.Env) (spec.Spec, error) {
	text := env.Get(SpecVar)
	if strings.TrimSpace(text) == "" {
		return spec.Spec{}, nil
	}
	raw, err := tfexternal.ParseQuery([]byte(text))
	if err != nil {
		return nil, diagnose.Usage("%s is %w", SpecVar, err).Fix(`It takes a spec, such as {"host": "…", "token_file": "…"}.`)
	}
	s, err := Table.Parse(raw)
	if err != nil {
		return nil, diagnose.Usage("%s: %w", SpecVar, err)
	}
	return s, nil
}

// Amend returns KUBEMINT_SPEC with flags on top. The two may not name
// different clusters or identities: one's credential would go to the other's server.
func Amend(flags spec.Spec, env spec.Env) (spec.Spec, error) {
	base, err := environmentSpec(env)
	if err != nil {
		return nil, err
	}
	for what, keysOf := range map[string]func(spec.Spec) []string{
		"a cluster":   func(s spec.Spec) []string { return s.Given(hostKey, textKey, pathKey) },
		"an identity": identityKeys,
	} {
		differs := slices.ContainsFunc(keysOf(flags), func(name string) bool { return flags[name] != base[name] })
		if differs && len(keysOf(base)) > 0 {
			return nil, diagnose.Usage("both the flags and %s name %s", SpecVar, what).Fix("Unset %s, or drop those flags.", SpecVar)
		}
	}
	return base.With(flags), nil
}

// WithDefaultKubeconfig finds a kubeconfig as kubectl does, if s names no cluster.
func WithDefaultKubeconfig(s spec.Spec, place spec.Place) (spec.Spec, error) {
	if namesCluster(s) {
		return s, nil
	}
	paths, looked := filepath.SplitList(place.Env.Get("KUBECONFIG")), "KUBECONFIG names no file that exists"
	if len(paths) == 0 {
		paths, looked = []string{"~/.kube/config"}, "there is no ~/.kube/config"
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(place.Abs(path))
		return path == "" || err != nil
	})
	if len(paths) == 0 {
		return nil, diagnose.Usage("no cluster was named, and %s", looked).Fix("Pass --kubeconfig or --host.")
	}
	return s.With(spec.Spec{pathKey.Name: strings.Join(paths, string(filepath.ListSeparator))}), nil
}
