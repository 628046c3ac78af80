package kubeconfig

import (
	"cmp"
	"maps"
	"slices"
)

// Contexts returns the sorted names of the contexts in some kubeconfigs' texts, and the current one.
func Contexts(contents ...string) (names []string, current string, err error) {
	for _, content := range contents {
		config, err := decode(content, ".")
		if err != nil {
			return nil, "", err
		}
		names = slices.AppendSeq(names, maps.Keys(config.Contexts))
		current = cmp.Or(current, config.CurrentContext)
	}
	slices.Sort(names)
	return slices.Compact(names), current, nil
}
