// Package adopt moves a root module's kubernetes, helm, kubectl and flux providers to the kubemint provider.
package adopt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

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

type adoption struct {
	Plan
	root    *wiring.Module
	edits   map[string][]edit
	targets []target
	taken   map[string]bool // the addresses that the new blocks have
	source  string          // of the module
	// generated has the answer of saysGenerated for each file that was looked at.
	generated map[string]bool
	// engineObstacle is one that keeps every block from being converted.
	engineObstacle func() *wiring.Finding
}

// Prepare reads the root module in env.Dir, and changes nothing.
func Prepare(env environ.Environment) (Plan, error) {
	root, err := wiring.Load(env, true)
	if err != nil {
		return Plan{}, err
	}
	a := newAdoption(env, root)
	a.Left = terragruntBlocks(env.Dir)
	a.renewAdopted()
	newFile := a.rewire(a.moves())
	if len(a.edits) > 0 || a.Wired > 0 {
		a.reportMissingBlocks()
	}
	a.applyEdits()
	if newFile != "" {
		a.addFile(newFile)
	}
	a.Left, a.Notes = wiring.Sorted(a.Left), wiring.Sorted(a.Notes)
	return a.Plan, a.checkSyntax()
}

func newAdoption(env environ.Environment, root *wiring.Module) *adoption {
	a := &adoption{Plan: Plan{dir: env.Dir}, root: root, edits: map[string][]edit{}, taken: map[string]bool{}, generated: map[string]bool{}}
	a.engineObstacle = sync.OnceValue(func() *wiring.Finding { return cmp.Or(a.engineTooOld(), a.enginesDiffer()) })
	return a
}

// Advise changes the remedy of each finding that says to run `adopt` on a block that it would leave alone.
func Advise(env environ.Environment, root *wiring.Module, findings []wiring.Finding) {
	a := newAdoption(env, root)
	for _, client := range root.Clients() {
		at := wiring.At(client.Header, "")
		i := slices.IndexFunc(findings, func(f wiring.Finding) bool {
			return f.File == at.File && f.Line == at.Line && f.Remedy == wiring.RunAdopt
		})
		if i < 0 {
			continue
		}
		if _, obstacle := a.newMove(client); obstacle != nil {
			findings[i].Remedy = "`kubemint adopt` cannot convert this block yet. " + obstacle.Problem + "\n" + obstacle.Remedy
		}
	}
}

// renewAdopted adds `renew` to the kubemint provider blocks that are there already.
func (a *adoption) renewAdopted() {
	for _, block := range a.root.Blocks {
		provider := wiring.Object{Block: block, In: a.root}
		if _, short := a.root.Origin(block.Attributes["token"]).ShortToken(); !short || !block.Is("provider", "kubemint") {
			continue
		}
		if obstacle := a.cannotEdit(provider); obstacle != nil {
			if block.Attributes["renew"] == nil {
				a.Left = append(a.Left, *obstacle)
			}
			continue
		}
		f := file(a.root.Files[block.Header.Filename])
		settings := f.blockBody(block.Syntax)
		before := len(settings.entries)
		a.note(addRenew(provider, &settings))
		if len(settings.entries) > before {
			a.replaceBody(block.Header.Filename, block.Syntax, settings)
			a.secrets = append(a.secrets, f.constantSecrets(settings)...)
		}
	}
}

func (p *Plan) note(f *wiring.Finding) {
	if f != nil {
		p.Notes = append(p.Notes, *f)
	}
}

func (a *adoption) moves() (moves []*move) {
	for _, client := range a.root.Clients() {
		switch {
		case client.UsesEndpoint():
			a.Wired++
			continue
		case len(client.Settings()) == 0 && onlyRendersTemplates(client):
			continue
		case !client.IsUsed():
			// Converted, it would make every apply wait for a cluster that nothing needs.
			a.Notes = append(a.Notes, wiring.At(client.Header, "Nothing uses this provider block, so it stays as it is.").
				Fix("Once something does, %s", again))
			continue
		}
		m, obstacle := a.newMove(client)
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

func onlyRendersTemplates(client wiring.Client) bool {
	return client.Kind == "helm" && !slices.ContainsFunc(client.Users(), func(o wiring.Object) bool { return o.Type != "data" })
}

// rewire points the moves' blocks at their endpoints, and returns the text of the new file.
func (a *adoption) rewire(moves []*move) (newFile string) {
	if len(moves) == 0 {
		return ""
	}
	newFile, obstacle := a.requireProvider()
	if obstacle != nil {
		a.Left = append(a.Left, *obstacle)
		return ""
	}
	a.source = a.addModule()
	a.targets = a.existingTargets()
	for _, m := range moves {
		t := a.targetFor(m)
		m.endpoint = t.endpoint
		a.replaceBody(m.Header.Filename, m.Syntax, m.rewired(t.text))
		a.Notes = append(a.Notes, m.notes...)
		a.secrets = append(a.secrets, m.file.constantSecrets(m.whole)...)
	}
	var blocks strings.Builder
	for _, t := range a.targets {
		if t.file == "" {
			blocks.WriteString(t.text)
		} else {
			a.appendTo(t.file, "\n"+strings.TrimSpace(t.text)+"\n")
		}
	}
	a.updateSuites(moves)
	a.noteUnseenUsers(moves)
	return newFile + blocks.String() + a.imports(moves)
}

// noteUnseenUsers names the first block that may turn out to be unused.
func (a *adoption) noteUnseenUsers(moves []*move) {
	for _, m := range moves {
		users := m.Users()
		if len(users) > 0 && !slices.ContainsFunc(users, func(o wiring.Object) bool { return o.Type != "module" }) {
			a.note(new(wiring.At(m.Header, "Only modules that are not installed may use this block. Each apply now needs its cluster.").
				Fix("Run `terraform get` before `kubemint adopt`, which then leaves a block as it is if nothing uses it.")))
			return
		}
	}
}

// reportMissingBlocks is for resources that rely on KUBE_* variables, which the kubemint provider refuses.
func (a *adoption) reportMissingBlocks() {
	for _, resource := range a.root.MissingBlocks() {
		f := resource.Fix("Add one with the settings that KUBE_* variables give it now, and %s", again)
		if resource.LeavesState {
			a.Left = append(a.Left, f)
		} else {
			a.Notes = append(a.Notes, f)
		}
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

// imports keeps the first plan from creating kubemint_cluster, where that would defer a data source and so change what uses it.
func (a *adoption) imports(moves []*move) (text string) {
	deferrals := a.root.Deferrals(func(o wiring.Object) bool {
		return slices.ContainsFunc(moves, func(m *move) bool { return m.Object == o })
	})
	if len(deferrals) == 0 {
		return ""
	}
	a.Notes = append(a.Notes, wiring.At(deferrals[0].Cause,
		"With an endpoint, this line makes OpenTofu 1.11 defer %s in every plan.", deferrals[0].Data.Name()).
		Fix("With OpenTofu, move to 1.12.6 or later first. Terraform needs nothing."))
	for _, t := range a.targets {
		if t.module != "" && t.forEach == "" { // only OpenTofu has for_each, and an import does not help it
			text += "# Creating this resource would defer the data sources that wait for the cluster's objects.\n" +
				fmt.Sprintf("import {\n  to = module.%s.kubemint_cluster.this\n  id = \"current\"\n}\n\n", t.module)
		}
	}
	return text
}
