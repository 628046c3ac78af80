package access

import (
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/recipe"
)

// EachContext returns r once for each context of its kubeconfig, pinned to that context, and the current one's name.
func EachContext(r Request) (requests []Request, current string, err error) {
	// One credential must not go to every cluster, nor every credential to one server.
	stray := append(OneServer(r.Spec), SourceKeys(r.Spec)...)
	if len(stray) == 0 && r.Spec["source"] != "" && r.Spec["source"] != "kubeconfig" {
		stray = []string{"source"}
	}
	if len(stray) > 0 {
		return nil, "", diagnose.Usage("--all-contexts takes each server and identity from the kubeconfig, so it excludes %s",
			diagnose.Keys(stray, " and ")).Fix("Leave one of them out.")
	}
	names, current, err := Contexts(r.Spec, r.Env)
	for _, name := range names {
		r.Pin = recipe.Pin{Context: name}
		requests = append(requests, r)
	}
	return requests, current, err
}
