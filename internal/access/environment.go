package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/tfexternal"
)

// SpecVar holds a whole spec as JSON.
const SpecVar = "KUBEMINT_SPEC"

const (
	cacheDirVar = "KUBEMINT_CACHE_DIR"
	storeVar    = "KUBEMINT_STORE"
)

// Here returns this process's folder and environment.
func Here() (environ.Environment, error) {
	root, err := os.Getwd()
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	place := environ.Environment{Dir: root, Vars: os.Environ()}
	// Processes that we start may run in other folders.
	for _, name := range []string{cacheDirVar, "KUBEMINT_LOG"} {
		if path := place.Vars.Get(name); path != "" && !filepath.IsAbs(path) {
			place.Vars = append(place.Vars, name+"="+place.Abs(path))
		}
	}
	return place, err
}

func environmentSpec(env environ.Vars) (spec.Spec, error) {
	text := env.Get(SpecVar)
	if strings.TrimSpace(text) == "" {
		return spec.Spec{}, nil
	}
	raw, err := tfexternal.ParseQuery([]byte(text))
	if err != nil {
		return nil, diagnose.Usage("%s is %w", SpecVar, err).Fix(`It takes a spec, such as {"host": "…", "token_file": "…"}.`)
	}
	s, err := Schema.Parse(raw)
	if err != nil {
		return nil, diagnose.Usage("%s: %w", SpecVar, err)
	}
	return s, nil
}

// Amend returns KUBEMINT_SPEC with flags on top. The two may not name
// different clusters or identities: one's credential would go to the other's server.
func Amend(flags spec.Spec, env environ.Vars) (spec.Spec, error) {
	base, err := environmentSpec(env)
	if err != nil || len(base) == 0 {
		return flags, err
	}
	for _, name := range flags.Given(Selectors()...) {
		if base[name] != "" && base[name] != flags[name] {
			return nil, diagnose.Usage("the flags and %s differ on %s", SpecVar, name).Fix("Unset %s, or drop that flag.", SpecVar)
		}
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
func WithDefaultKubeconfig(s spec.Spec, place environ.Environment) (spec.Spec, error) {
	if namesCluster(s) {
		return s, nil
	}
	paths, looked := filepath.SplitList(place.Vars.Get("KUBECONFIG")), "KUBECONFIG names no file that exists"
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
