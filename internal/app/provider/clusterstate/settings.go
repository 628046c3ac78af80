package clusterstate

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/auth/source/eks"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// Unknown stands for a value, or for an element of a list or object, that is not known at plan. No real value holds a NUL.
const Unknown = "\x00"

// Partial settings are those of a provider block or a command line, with gaps for the state to fill.
type Partial struct {
	Known spec.Spec
	// Gaps has each key that the state may supply. Its value is Unknown, or a list or object that holds Unknown.
	Gaps spec.Spec
}

// Settings are partial ones with their gaps filled.
type Settings struct {
	access.Request
	// fromState are the keys whose values the state has supplied, wholly or in part. Whoever can write the state chose them.
	fromState []string
}

// Complete fills the gaps in p with the recorded values. Those that the state withholds come from this machine's store.
// Nothing else is taken from the state, so a known value, or a null, always wins. env.Dir is the root module.
func (st *State) Complete(ctx context.Context, env environ.Environment, p Partial) (Settings, error) {
	if !st.HasCluster() {
		return Settings{}, diagnose.Failure("the state records no cluster").Fix("Apply the stack first.")
	}
	p = Partial{Known: p.Known.With(nil), Gaps: access.RecipeSchema.Only(p.Gaps)}
	// As in client-go, a fixed credential comes before an exec block.
	if slices.ContainsFunc(p.Gaps.Given(static.Kind.Keys...), st.records) {
		for _, key := range plugin.Kind.Keys {
			delete(p.Known, key.Name)
			delete(p.Gaps, key.Name)
		}
	}
	secrets, err := st.loadSecrets(ctx, env, p)
	if err != nil {
		return Settings{}, err
	}
	filled := spec.Spec{}
	var fromState []string
	for _, name := range slices.Sorted(maps.Keys(p.Gaps)) {
		recorded, withheld := secrets[name]
		if !withheld {
			recorded = st.Spec[name]
			fromState = append(fromState, name)
		}
		var found bool
		filled[name], found = fill(p.Gaps[name], recorded)
		if !found {
			return Settings{}, diagnose.Failure("part of %s is unknown, and the recorded value has nothing in its place",
				terraform.VariableName(name))
		}
	}
	filled, err = access.RecipeSchema.Parse(filled)
	request := access.Request{Spec: p.Known.With(filled), Env: env}
	request.HostKey = st.HostKeyFor(request.Spec)
	// Where the state alone names the cluster, it is the context and the server that were found then.
	if p.Gaps.Has(access.HostKey) && p.Gaps.Has(access.ContextKey) {
		request.Pin = recipe.Pin{Context: st.Context, Server: st.FoundServer, CA: []byte(st.FoundCA)}
	}
	return Settings{Request: request, fromState: fromState}, err
}

// records reports whether the last known settings had a key.
func (st *State) records(name string) bool {
	return st.Spec[name] != "" || slices.Contains(st.Withheld, name)
}

// fill returns gap with what is unknown in it taken from recorded, a value of the same key.
func fill(gap, recorded string) (value string, found bool) {
	var list, recordedList []string
	var object, recordedObject map[string]string
	switch {
	case json.Unmarshal([]byte(gap), &list) == nil:
		_ = json.Unmarshal([]byte(recorded), &recordedList) // the key may have been unset
		return fillList(list, recordedList)
	case json.Unmarshal([]byte(gap), &object) == nil:
		_ = json.Unmarshal([]byte(recorded), &recordedObject)
		return fillObject(object, recordedObject)
	}
	return recorded, true
}

// fillList matches an option's value by that option, since another identity's arguments may be more, or in another order.
// Any other element is matched by its position, in a list of the same length.
func fillList(list, recorded []string) (value string, found bool) {
	filled := slices.Clone(list)
	for i, element := range list {
		if element != Unknown {
			continue
		}
		afterOption := i > 0 && strings.HasPrefix(list[i-1], "-")
		place := -1
		switch {
		case len(list) == len(recorded) && (!afterOption || recorded[i-1] == list[i-1]):
			place = i
		case afterOption && slices.Contains(recorded, list[i-1]):
			place = slices.Index(recorded, list[i-1]) + 1
		}
		if place < 0 || place == len(recorded) {
			return "", false
		}
		filled[i] = recorded[place]
	}
	return spec.JSON(filled), true
}

func fillObject(object, recorded map[string]string) (value string, found bool) {
	for name, entry := range object {
		if entry != Unknown {
			continue
		}
		object[name], found = recorded[name]
		if !found {
			return "", false
		}
	}
	return spec.JSON(object), true
}

// beside returns settings that name no cluster as partial ones. If they name a source, the state may supply only what
// describes the cluster. Otherwise it supplies the identity too.
func (st *State) beside(given spec.Spec) Partial {
	p := Partial{Known: given.With(nil), Gaps: spec.Spec{}}
	open := access.RecipeSchema
	if access.NamesSource(given) {
		recorded := st.Spec.With(nil)
		for _, name := range st.Withheld {
			recorded[name] = Unknown
		}
		open = access.SharedKeys(recorded, given)
	}
	for _, group := range open {
		for _, key := range group.Keys {
			// Who may use this machine's tunnels is never the state's to say.
			if given.Has(key) || key.Name == access.OtherUsersKey.Name {
				continue
			}
			for _, form := range (spec.Schema{{Keys: []spec.Key{key}}}).Keys() {
				p.Gaps[form.Name] = Unknown
			}
		}
	}
	return p
}

// WhileOff returns the partial settings of a block whose cluster is turned off. That leaves its values null or empty,
// also among the plugin's arguments and variables.
func (st *State) WhileOff(block spec.Spec) Partial {
	p := st.beside(block)
	args, env := block.List(plugin.ArgsKey), block.Object(plugin.EnvKey)
	for i := range args {
		args[i] = cmp.Or(args[i], Unknown)
	}
	for name := range env {
		env[name] = cmp.Or(env[name], Unknown)
	}
	if slices.Contains(args, Unknown) {
		p.Gaps[plugin.ArgsKey.Name] = spec.JSON(args)
	}
	if slices.Contains(slices.Collect(maps.Values(env)), Unknown) {
		p.Gaps[plugin.EnvKey.Name] = spec.JSON(env)
	}
	return p
}

// ForFlags returns the partial settings of the flags that go with --stack. A user with a source of their own may have neither the recorded
// kubeconfig nor the right to look the cluster up, so they get the address that those led to.
func (st *State) ForFlags(flags spec.Spec) Partial {
	p := st.beside(flags)
	if !access.NamesSource(flags) {
		return p
	}
	for _, name := range p.Gaps.Given(access.KubeconfigKey, access.PathKey, access.ContextKey, access.ContextClusterKey) {
		delete(p.Gaps, name)
	}
	implied := access.AddressIn(st.ClusterKey)
	// The stack's `aws eks get-token` says which cluster --profile is for.
	if kind, _ := access.Choose(flags); kind.Name == eks.Kind.Name {
		cluster, _ := harmlessArguments(plugin.FromSpec(st.Spec))
		implied = implied.With(cluster)
	}
	for name, value := range implied {
		inState := p.Gaps[name] != "" && st.records(name)
		if value != "" && flags[name] == "" && !inState {
			p.Known[name] = value
			delete(p.Gaps, name)
		}
	}
	return p
}
