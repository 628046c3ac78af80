// Package adopt moves a root module's kubernetes, helm, kubectl and flux providers to the kubemint provider.
package adopt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/environ"
)

// A Plan is what adopting a root module comes down to.
type Plan struct {
	Changes []Change
	// Left are the provider blocks that stay as they are, each with what to do by hand.
	Left  []wiring.Finding
	Notes []wiring.Finding
	// Wired counts the provider blocks that use an endpoint already.
	Wired int

	dir string
	// secrets are constants that the diff must not show.
	secrets []string
}

// A target is one kubemint provider block, with its module and its endpoint.
type target struct {
	meaning  string // of the settings
	endpoint string // its address
	// Only a target that is new has these.
	module, text string
}

type adoption struct {
	Plan
	root    *wiring.Module
	edits   map[string][]edit
	targets []target
	taken   map[string]bool // the addresses that the new blocks have
	source  string          // of the module
}

// Prepare reads the root module in env.Dir, and changes nothing.
func Prepare(env environ.Environment) (Plan, error) {
	root, err := wiring.Load(env, true)
	if err != nil {
		return Plan{}, err
	}
	a := &adoption{Plan: Plan{dir: env.Dir}, root: root, edits: map[string][]edit{}, taken: map[string]bool{}}
	a.Left = terragruntBlocks(env.Dir)
	moves := a.moves()
	if len(moves) > 0 {
		a.rewire(moves)
	}
	a.Left, a.Notes = wiring.Sorted(a.Left), wiring.Sorted(a.Notes)
	return a.Plan, a.checkSyntax()
}

func (a *adoption) moves() (moves []*move) {
	for _, client := range a.root.Clients() {
		if client.UsesEndpoint() {
			a.Wired++
			continue
		}
		if len(client.Settings()) == 0 && !a.reachesCluster(client) {
			continue
		}
		obstacle := a.cannotEdit(client.Object)
		var m *move
		if obstacle == nil {
			m, obstacle = newMove(client)
		}
		if obstacle != nil {
			a.Left = append(a.Left, *obstacle)
			continue
		}
		moves = append(moves, m)
	}
	// The blocks without an alias come first, so that their cluster gets the plain names.
	slices.SortStableFunc(moves, func(x, y *move) int { return min(len(x.Constant("alias")), 1) - min(len(y.Constant("alias")), 1) })
	return moves
}

// reachesCluster is false for a helm provider that only renders templates.
func (a *adoption) reachesCluster(client wiring.Client) bool {
	return client.Kind != "helm" || client.Constant("alias") == "" || slices.ContainsFunc(a.root.Objects(), func(o wiring.Object) bool {
		if o.Type != "resource" {
			return false
		}
		provider, _ := o.Provider()
		return provider == client.Object
	})
}

func (a *adoption) rewire(moves []*move) {
	header, obstacle := a.requireProvider()
	if obstacle != nil {
		a.Left = append(a.Left, *obstacle)
		return
	}
	a.source = a.addModule()
	a.targets = a.existingTargets()
	for _, m := range moves {
		t := a.targetFor(m)
		a.replaceBody(m.Header.Filename, m.Syntax, m.rewired(t.endpoint, t.text))
		a.Notes = append(a.Notes, m.notes...)
		a.secrets = append(a.secrets, m.constantSecrets()...)
	}
	a.applyEdits()
	text := header
	for _, t := range a.targets {
		text += t.text
	}
	text += a.imports(moves)
	if text != "" {
		a.addFile(text)
	}
}

// requireProvider adds kubemint to required_providers. If there is no such block, it returns the text of one.
func (a *adoption) requireProvider() (text string, obstacle *wiring.Finding) {
	const source = `{ source = "kubemint/kubemint" }`
	if a.root.Requirement("kubemint") != nil {
		return "", nil
	}
	for _, block := range a.root.Blocks {
		lists := block.Nested("required_providers")
		if block.Type != "terraform" || block.Overridden || len(lists) == 0 && block.Attributes["required_providers"] == nil {
			continue
		}
		if obstacle := a.cannotEdit(wiring.Object{Block: block, In: a.root}); obstacle != nil {
			return "", new(obstacle.Fix("Add kubemint = %s to its required_providers, and %s", source, again))
		}
		list := file(a.root.Files[block.Header.Filename]).blockBody(lists[0].Syntax)
		list.entries = append(list.entries, entry{name: "kubemint", text: source})
		a.replaceBody(block.Header.Filename, lists[0].Syntax, list)
		return "", nil
	}
	return "terraform {\n  required_providers {\n    kubemint = " + source + "\n  }\n}\n\n", nil
}

// existingTargets returns the endpoints that an earlier run, or a person, has wired.
func (a *adoption) existingTargets() (targets []target) {
	for _, block := range a.root.Blocks {
		if !block.Is("ephemeral", "kubemint_endpoint") || block.Attributes["count"] != nil || block.Attributes["for_each"] != nil {
			continue
		}
		provider, ok := wiring.Object{Block: block, In: a.root}.Provider()
		if ok && provider.Syntax != nil && !provider.Overridden {
			f := file(a.root.Files[provider.Header.Filename])
			targets = append(targets, target{meaning: identityOf(f, f.blockBody(provider.Syntax)), endpoint: block.Address()})
		}
	}
	return targets
}

// identityOf is the same for two provider blocks only if they name one cluster and one identity.
func identityOf(f file, settings body) string {
	settings.replace(named("alias", "username", "password", "remember_secrets", "after", "wait", "crds", "openapi", "refuse_kube_env"))
	return f.meaning(settings)
}

// targetFor returns the target with the move's settings, and adds one if there is none.
func (a *adoption) targetFor(m *move) target {
	t := target{meaning: identityOf(m.file, m.settings)}
	if i := slices.IndexFunc(a.targets, func(other target) bool { return other.meaning == t.meaning }); i >= 0 {
		return a.targets[i]
	}
	alias := m.Constant("alias")
	if alias != "" || a.isTaken("provider.kubemint") {
		alias = a.freeName("provider.kubemint.", cmp.Or(alias, m.Kind))
	}
	a.taken["provider.kubemint"] = a.taken["provider.kubemint"] || alias == ""
	name := a.freeName("ephemeral.kubemint_endpoint.", cmp.Or(alias, "main"))
	t.endpoint = "ephemeral.kubemint_endpoint." + name

	settings := m.settings
	call := body{entries: []entry{{name: "source", text: fmt.Sprintf("%q", a.source)}}}
	var endpoint body
	if alias == "" {
		t.module = a.freeName("module.", "cluster", "kubemint")
	} else {
		t.module = a.freeName("module.", "cluster_"+alias, "kubemint_"+alias)
		settings.entries = slices.Concat([]entry{{name: "alias", text: fmt.Sprintf("%q", alias)}}, settings.entries)
		call.entries = append(call.entries, entry{name: "providers", text: "{ kubemint = kubemint." + alias + " }"})
		endpoint.entries = []entry{{name: "provider", text: "kubemint." + alias}}
	}
	endpoint.entries = append(endpoint.entries, entry{name: "cluster", text: "module." + t.module + ".ref"})
	t.text = fmt.Sprintf("provider \"kubemint\" %s\n\nmodule %q %s\n\nephemeral \"kubemint_endpoint\" %q %s\n\n",
		settings, t.module, call, name, endpoint)
	a.targets = append(a.targets, t)
	return t
}

func (a *adoption) isTaken(address string) bool {
	_, exists := a.root.Find(address)
	return exists || a.taken[address]
}

// freeName takes the first name that no block of a kind has, or else the last with a number.
func (a *adoption) freeName(kind string, names ...string) string {
	name := firstFree(func(name string) bool { return !a.isTaken(kind + name) }, names...)
	a.taken[kind+name] = true
	return name
}

func firstFree(isFree func(string) bool, names ...string) string {
	if i := slices.IndexFunc(names, isFree); i >= 0 {
		return names[i]
	}
	for n := 2; ; n++ {
		if name := fmt.Sprintf("%s_%d", names[len(names)-1], n); isFree(name) {
			return name
		}
	}
}

// imports keeps the first plan from creating kubemint_cluster, where that would put off a data source and so change what uses it.
func (a *adoption) imports(moves []*move) (text string) {
	deferrals := a.root.Deferrals(func(o wiring.Object) bool {
		return slices.ContainsFunc(moves, func(m *move) bool { return m.Object == o })
	})
	if len(deferrals) == 0 {
		return ""
	}
	a.Notes = append(a.Notes, wiring.At(deferrals[0].Cause,
		"With an endpoint, this line makes OpenTofu 1.11 put off %s in every plan.", deferrals[0].Data.Name()).
		Fix("With OpenTofu, move to 1.12.6 or later first. Terraform needs nothing."))
	for _, t := range a.targets {
		if t.module != "" {
			text += "# Creating this resource would put off the data sources that wait for the cluster's objects.\n" +
				fmt.Sprintf("import {\n  to = module.%s.kubemint_cluster.this\n  id = \"current\"\n}\n\n", t.module)
		}
	}
	return text
}
