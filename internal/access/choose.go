package access

import (
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/source/kubeuser"
	"github.com/kubemint/kubemint/internal/spec"
)

// chooseSource returns the source that s names, or the only one that takes all its keys.
func chooseSource(s spec.Spec) (source.Kind, error) {
	name, given := s.Get(sourceKey), identityKeys(s)
	if name == "" && len(given) == 0 {
		if !s.Has(textKey, pathKey) {
			return source.Kind{}, diagnose.Usage("the spec names no identity").
				Fix("Set kubeconfig, config_path, token, client_key or command, or another source's keys: `kubemint help keys` lists them.")
		}
		name = kubeuser.Kind.Name
	}
	fitting := slices.DeleteFunc(slices.Clone(sources), func(k source.Kind) bool {
		return k.Name != name && (name != "" || len(s.Given(k.Keys...)) < len(given))
	})
	switch {
	case len(fitting) == 0 && name != "":
		return source.Kind{}, diagnose.Usage("source must be one of %s", sourceNames(sources, ""))
	case len(fitting) == 0:
		return source.Kind{}, diagnose.Usage("%s belong to different sources", strings.Join(given, " and ")).Fix("Keep the keys of one.")
	case len(fitting) > 1:
		return source.Kind{}, diagnose.Usage("several sources take %s", strings.Join(given, " and ")).Fix("Set source to one of %s.", sourceNames(fitting, ""))
	}
	own := s.Given(fitting[0].Keys...)
	if stray := slices.DeleteFunc(given, func(n string) bool { return slices.Contains(own, n) }); len(stray) > 0 {
		return source.Kind{}, diagnose.Usage("source %s does not take %s", name, strings.Join(stray, " or ")).Fix("Remove it, or leave source out.")
	}
	return fitting[0], nil
}
