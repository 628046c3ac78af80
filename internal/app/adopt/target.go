package adopt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

// A target is one kubemint provider block, with its module and its endpoint.
type target struct {
	meaning  string // of the settings
	endpoint string // an expression for it
	alias    string
	forEach  string
	// Only a target that is new has these. file is set if it must not go to the new file.
	module, text, file string
}

// selectors returns the arguments that tell the provider block from others of its type.
func (t target) selectors() (entries []entry) {
	if t.alias != "" {
		entries = append(entries, entry{name: "alias", text: fmt.Sprintf("%q", t.alias)})
	}
	if t.forEach != "" {
		entries = append(entries, entry{name: "for_each", text: t.forEach})
	}
	return entries
}

// instance is the index that a client, or a block with the same keys, gives the target's parts.
func (t target) instance() string {
	if t.forEach == "" {
		return ""
	}
	return "[each.key]"
}

// existingTargets returns the endpoints that an earlier run, or a person, has wired.
func (a *adoption) existingTargets() (targets []target) {
	for _, block := range a.root.Blocks {
		if !block.Is("ephemeral", "kubemint_endpoint") || block.Attributes["count"] != nil || block.Attributes["for_each"] != nil {
			continue
		}
		provider, ok := wiring.Object{Block: block, In: a.root}.Provider()
		if ok && provider.Syntax != nil && !provider.Overridden && provider.Attributes["for_each"] == nil {
			f := file(a.root.Files[provider.Header.Filename])
			meaning := identityOf(f, f.blockBody(provider.Syntax))
			targets = append(targets, target{meaning: meaning, endpoint: block.Address(), alias: provider.Constant("alias")})
		}
	}
	return targets
}

// identityOf is the same for two provider blocks only if they name one cluster and one identity.
func identityOf(f file, settings body) string {
	settings.replace(named("alias", "username", "password", "remember_secrets", "renew",
		"after", "wait", "crds", "openapi", "refuse_kube_env"))
	return f.meaning(settings)
}

// targetFor returns the target with the move's settings, and adds one if there is none.
func (a *adoption) targetFor(m *move) target {
	t := target{meaning: identityOf(m.file, m.settings), alias: m.Constant("alias"), forEach: scopeOf(m.Object).forEach}
	if i := slices.IndexFunc(a.targets, func(other target) bool { return other.meaning == t.meaning && other.forEach == t.forEach }); i >= 0 {
		return a.targets[i]
	}
	if t.alias != "" || a.isTaken("provider.kubemint") {
		t.alias = a.freeName("provider.kubemint.", cmp.Or(t.alias, m.Kind))
	}
	a.taken["provider.kubemint"] = a.taken["provider.kubemint"] || t.alias == ""
	name := a.freeName("ephemeral.kubemint_endpoint.", cmp.Or(t.alias, "main"))
	t.endpoint = "ephemeral.kubemint_endpoint." + name + t.instance()
	if t.alias == "" {
		t.module = a.freeName("module.", "cluster", "kubemint")
	} else {
		t.module = a.freeName("module.", "cluster_"+t.alias, "kubemint_"+t.alias)
	}
	t.text = t.blocks(m.settings, a.source, name)
	// Git may ignore the file that holds a constant secret, so the secret stays in it.
	if len(m.file.constantSecrets(m.settings)) > 0 {
		t.file = m.Header.Filename
	}
	if t.forEach != "" {
		a.Notes = append(a.Notes, wiring.At(m.Header, "Each instance of this provider now has a resource in module.%s.", t.module).
			Fix("Before you take a key out of its for_each, run `tofu state rm 'module.%s[\"KEY\"]'`.", t.module))
	}
	a.targets = append(a.targets, t)
	return t
}

// blocks returns the text of the provider block, the module call and the endpoint.
func (t target) blocks(settings body, moduleSource, endpointName string) string {
	settings.entries = slices.Concat(t.selectors(), settings.entries)
	call := body{entries: []entry{{name: "source", text: fmt.Sprintf("%q", moduleSource)}}}
	var endpoint body
	if t.forEach != "" {
		// The keys alone, since OpenTofu warns of a for_each that is spelled like the provider's.
		keys := entry{name: "for_each", text: "toset([for key, _ in " + t.forEach + " : key])"}
		call.entries, endpoint.entries = append(call.entries, keys), []entry{keys}
	}
	if t.alias != "" {
		provider := "kubemint." + t.alias + t.instance()
		call.entries = append(call.entries, entry{name: "providers", text: "{ kubemint = " + provider + " }"})
		endpoint.entries = append(endpoint.entries, entry{name: "provider", text: provider})
	}
	endpoint.entries = append(endpoint.entries, entry{name: "cluster", text: "module." + t.module + t.instance() + ".ref"})
	return fmt.Sprintf("provider \"kubemint\" %s\n\nmodule %q %s\n\nephemeral \"kubemint_endpoint\" %q %s\n\n",
		settings, t.module, call, endpointName, endpoint)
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
