// Package stackstate finds the cluster that a stack's state records, for the commands' --stack.
package stackstate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/run"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
)

// Find returns what the state of the stack in env.Dir records, and the environment of its root module.
// name is that of a module, and may be empty if the state has one cluster.
func Find(ctx context.Context, env environ.Environment, name string) (*clusterstate.State, environ.Environment, error) {
	engine := engineFor(env)
	state, err := pull(ctx, engine, env)
	if err != nil {
		return nil, env, err
	}
	st, err := choose(state, name)
	if err == nil && engine == terragrunt {
		env.Dir, err = run.RootModule(ctx, []string{terragrunt}, env)
	}
	return st, env, err
}

// An instance has the attributes of a kubemint_cluster.
type instance struct {
	Key        json.RawMessage `json:"index_key"`
	Deposed    string          `json:"deposed"`
	Attributes struct {
		ID             string `json:"id"`
		KubeconfigPath string `json:"kubeconfig_path"`
		Settings       string `json:"settings"`
	} `json:"attributes"`
}

// clustersIn returns the state's clusters by the name of their module, or else of their resource.
func clustersIn(state []byte) (map[string]instance, error) {
	var parsed struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                json.RawMessage // other types have attributes of the same names
		}
	}
	unreadable := diagnose.Failure("`state pull` printed something other than a state").
		Fix("If a script wraps the engine, keep it from printing.")
	if len(bytes.TrimSpace(state)) > 0 && json.Unmarshal(state, &parsed) != nil {
		return nil, unreadable
	}
	clusters := map[string]instance{}
	for _, r := range parsed.Resources {
		if r.Mode != "managed" || r.Type != "kubemint_cluster" {
			continue
		}
		var instances []instance
		if json.Unmarshal(r.Instances, &instances) != nil {
			return nil, unreadable
		}
		name := cmp.Or(strings.TrimPrefix(r.Module, "module."), r.Name)
		if r.Module != "" && r.Name != "this" {
			name += "." + r.Name
		}
		for _, i := range instances {
			if i.Deposed == "" {
				clusters[name+string(i.Key)] = i
			}
		}
	}
	return clusters, nil
}

func choose(state []byte, name string) (*clusterstate.State, error) {
	clusters, err := clustersIn(state)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(clusters))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	chosen, found := clusters[name]
	switch {
	case len(names) == 0:
		return nil, diagnose.Failure("the stack's state has no kubemint_cluster").
			Fix("Select the right workspace, or run `kubemint adopt --write` there and apply.")
	case !found:
		return nil, diagnose.Usage("with --stack, --context must name the module of one of the state's clusters").
			Fix("Choose from %s.", diagnose.Some(names))
	}
	return clusterstate.Parse(chosen.Attributes.ID, chosen.Attributes.KubeconfigPath, chosen.Attributes.Settings)
}
