package adopt

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

const again = "run `kubemint adopt` again."

// A move is one provider block on its way to the endpoint.
type move struct {
	wiring.Client
	file  file
	whole body
	// settings start as the block's connection settings, and become the kubemint provider's arguments.
	settings body
	notes    []wiring.Finding
}

// newMove returns the move, or else what a person must do first.
func newMove(client wiring.Client) (*move, *wiring.Finding) {
	obstacle := func(f wiring.Finding) (*move, *wiring.Finding) { return nil, &f }
	switch {
	case client.In.Parent != nil:
		return obstacle(wiring.At(client.Header, "This provider block is inside a module, where an endpoint cannot be.").
			Fix("Move the block to the root module, give it the module's outputs as its values, and %s", again))
	case client.AccessModule() != nil:
		return obstacle(wiring.At(client.Header, "This provider gets its settings from one of kubemint's modules.").
			Fix("Move that module's arguments into a kubemint provider block, and wire the endpoint by hand: see docs/guides/adopting.md."))
	case client.Attributes["for_each"] != nil:
		return obstacle(wiring.At(client.Header, "This provider block has for_each.").
			Fix("Write one block with an alias for each cluster, and %s", again))
	}
	m := &move{Client: client, file: client.In.Files[client.Header.Filename]}
	m.whole = m.file.blockBody(client.Syntax)
	for _, step := range []func() *wiring.Finding{m.takeSettings, m.followKubectl, m.requireIdentity, m.execAsBlock} {
		if obstacle := step(); obstacle != nil {
			return nil, obstacle
		}
	}
	m.renewToken()
	m.readLocalFile()
	m.rememberSecrets()
	return m, nil
}

func isConnection(e entry) bool { return wiring.IsConnectionSetting(e.name) }

func (m *move) takeSettings() *wiring.Finding {
	if !m.NestsSettings() {
		m.settings.entries = slices.DeleteFunc(slices.Clone(m.whole.entries), func(e entry) bool { return !isConnection(e) })
		m.settings.step = m.whole.step
		return nil
	}
	nest, ok := m.whole.find("kubernetes")
	if !ok {
		return nil
	}
	m.settings, ok = m.file.innerBody(nest)
	if !ok || slices.ContainsFunc(m.settings.entries, func(e entry) bool { return !isConnection(e) }) {
		return new(wiring.At(nest.at, "The settings under `kubernetes` are not written out, or one of them is new to kubemint.").
			Fix("Write them there one by one, with the kubernetes provider's names, and %s", again))
	}
	return nil
}

// followKubectl drops the settings that the kubectl provider was told to ignore.
func (m *move) followKubectl() *wiring.Finding {
	load, ok := m.whole.find("load_config_file")
	if m.Kind != "kubectl" || !ok || load.isBlock {
		return nil
	}
	switch wiring.Constant(load.expr) {
	case "false":
		m.settings.replace(func(e entry) bool { return strings.HasPrefix(e.name, "config_") })
	case "":
		return new(wiring.At(load.at, "load_config_file is no constant, so the identity is not clear.").
			Fix("Set it to true or false, and %s", again))
	}
	return nil
}

func (m *move) requireIdentity() *wiring.Finding {
	s := m.settings
	if s.has("config_path", "config_paths") || s.has("host") && s.has("token", "client_key", "exec") {
		return nil
	}
	return new(wiring.At(m.Header, "This block leaves the cluster or the identity to the environment, such as KUBE_CONFIG_PATH.").
		Fix("Name them in it, as with config_path = \"~/.kube/config\" and config_context, unset the KUBE_* variables, and %s", again))
}

// execAsBlock turns the exec object of helm and flux into the kubernetes provider's block.
func (m *move) execAsBlock() *wiring.Finding {
	exec, ok := m.settings.find("exec")
	if !ok || exec.isBlock {
		return nil
	}
	inner, ok := m.file.innerBody(exec)
	if !ok {
		return new(wiring.At(exec.at, "exec is not written out.").Fix("Write its command and args there, and %s", again))
	}
	exec.text, exec.isBlock = "exec "+inner.String(), true
	m.settings.replace(named("exec"), exec)
	return nil
}

func attributeOf(e entry) *hcl.Attribute { return &hcl.Attribute{Name: e.name, Expr: e.expr} }

// readLocalFile takes the text of a kubeconfig that the stack writes, since a fresh checkout lacks the file.
func (m *move) readLocalFile() {
	path, _ := m.settings.find("config_path")
	address, ok := strings.CutSuffix(path.text, ".filename")
	if !ok {
		return
	}
	writers := m.In.References(attributeOf(path))
	if len(writers) != 1 || !writers[0].Is("resource", "local_file") && !writers[0].Is("resource", "local_sensitive_file") {
		return
	}
	for _, name := range []string{"content", "sensitive_content"} {
		if writers[0].Attributes[name] != nil {
			path.name, path.text = "kubeconfig", address+"."+name
			m.settings.replace(named("config_path"), path)
		}
	}
}

// rememberSecrets lets any machine plan a change to the cluster, if every secret is in the state already.
func (m *move) rememberSecrets() {
	if _, short := m.In.Origin(m.Settings()...).ShortToken(); short || m.settings.has("exec", "proxy_url") {
		return
	}
	var secrets []*hcl.Attribute
	for _, e := range m.settings.entries {
		if named("token", "client_key", "kubeconfig")(e) {
			secrets = append(secrets, attributeOf(e))
		}
	}
	inState := func(secret *hcl.Attribute) bool {
		origin := m.In.Origin(secret)
		elsewhere := func(o wiring.Object) bool { return o.Type != "resource" && o.Type != "data" }
		return len(origin.Objects) > 0 && !origin.ReadsFile && !slices.ContainsFunc(origin.Objects, elsewhere)
	}
	if len(secrets) > 0 && len(slices.DeleteFunc(secrets, inState)) == 0 {
		m.settings.entries = append(m.settings.entries, entry{
			name: "remember_secrets", text: "true", above: []string{"", "# The secret is an attribute in this state already."},
		})
	}
}

// rewired returns the block's body with the endpoint in place of its settings. Any comment that is not in moved stays.
func (m *move) rewired(endpoint, moved string) body {
	addressOf := func(object string) (entries []entry) {
		for _, name := range []string{"host", "token", "cluster_ca_certificate"} {
			entries = append(entries, entry{name: name, text: object + "." + name})
		}
		return entries
	}
	replaced, entries := isConnection, addressOf(endpoint)
	switch nest, _ := m.whole.find("kubernetes"); {
	case m.Kind == "kubectl":
		replaced = func(e entry) bool { return isConnection(e) || e.name == "load_config_file" }
		entries = append(entries, entry{name: "load_config_file", text: "false"})
	case m.NestsSettings() && nest.isBlock:
		inner := body{entries: addressOf(endpoint + ".helm"), step: m.whole.step}
		replaced, entries = named("kubernetes"), []entry{{name: "kubernetes", text: "kubernetes " + inner.String(), isBlock: true}}
	case m.NestsSettings():
		replaced, entries = named("kubernetes"), []entry{{name: "kubernetes", text: endpoint + ".helm"}}
	}
	if first := m.whole.entries[slices.IndexFunc(m.whole.entries, replaced)]; slices.Index(first.above, "") == 0 {
		entries[0].above = []string{""}
	}
	rewired := m.whole
	rewired.replace(replaced, entries...)
	kept := comments(moved + "\n" + rewired.String())
	for _, comment := range comments(m.whole.String()) {
		if !slices.Contains(kept, comment) {
			entries[0].above = append(entries[0].above, comment)
		}
	}
	rewired = m.whole
	rewired.replace(replaced, entries...)
	return rewired
}
