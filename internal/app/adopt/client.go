package adopt

import (
	"cmp"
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
	// endpoint is an expression for the endpoint that takes their place.
	endpoint string
	notes    []wiring.Finding
}

// newMove returns the move, or else what a person must do first.
func (a *adoption) newMove(client wiring.Client) (*move, *wiring.Finding) {
	obstacle := func(f wiring.Finding) (*move, *wiring.Finding) { return nil, &f }
	switch {
	case client.In.Parent != nil:
		return obstacle(wiring.At(client.Header, "This provider block is inside a module, where an endpoint cannot be.").
			Fix("Move the block to the root module, give it the module's outputs as its values, and %s", again))
	case client.AccessModule() != nil:
		return obstacle(wiring.At(client.Header, "This provider gets its settings from one of kubemint's modules.").
			Fix("Move that module's arguments into a kubemint provider block, and wire the endpoint by hand: see docs/guides/adopting.md."))
	}
	if obstacle := cmp.Or(a.cannotEdit(client.Object), a.engineObstacle()); obstacle != nil {
		return nil, obstacle
	}
	m := &move{Client: client, file: client.In.Files[client.Header.Filename]}
	m.whole = m.file.blockBody(client.Syntax)
	for _, step := range []func() *wiring.Finding{m.takeSettings, m.followKubectl, m.requireIdentity, m.execAsBlock, m.renewToken} {
		if obstacle := step(); obstacle != nil {
			return nil, obstacle
		}
	}
	m.keepPodAccount()
	m.readLocalFile()
	m.rememberSecrets()
	m.noteOtherRole()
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
	if m.Kind == "kubectl" && !ok && m.settings.has("host") && !m.settings.has("config_path", "config_paths") {
		m.notes = append(m.notes, wiring.At(m.Header, "This provider also read ~/.kube/config, and now acts only as the user in its block.").
			Fix("If a token or a certificate in that file was meant to win, set config_path in place of the block's credential."))
	}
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

func attributeOf(e entry) *hcl.Attribute {
	return &hcl.Attribute{Name: e.name, Expr: e.expr, Range: e.at}
}

// mayBeUnset reports whether a setting is missing, or may be turned off.
func (m *move) mayBeUnset(name string) bool {
	e, ok := m.settings.find(name)
	if e.isBlock {
		return e.block != nil && e.block.Type == "dynamic"
	}
	return !ok || m.In.Origin(attributeOf(e)).MayBeUnset()
}

// renewToken adds `renew`. It refuses a block in which a kubeconfig's user may come before the block's own credential:
// the clients prefer that user's certificate, while kubemint replaces the user whole.
func (m *move) renewToken() *wiring.Finding {
	if note := addRenew(m.Object, &m.settings); note != nil {
		m.notes = append(m.notes, *note)
	}
	isSet := func(name string) bool {
		e, ok := m.settings.find(name)
		return ok && !e.isEmpty()
	}
	always := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !m.mayBeUnset(name) })
	}
	// Where a switch decides, the provider checks the kubeconfig at run time. It does that beside exec and renew only.
	unchecked := isSet("token") && !isSet("renew") && (isSet("config_path") || isSet("config_paths"))
	if unchecked || always("config_path", "config_paths") && always("token", "exec") {
		return new(wiring.At(m.Header, "This block has a kubeconfig and a credential of its own, so the file's content decides who signs in.").
			Fix("Keep the kubeconfig alone, or put host and cluster_ca_certificate in its place, and %s", again))
	}
	return nil
}

// keepPodAccount is for a kubeconfig that is turned off in a pod, where a client with no settings uses the pod's service account.
func (m *move) keepPodAccount() {
	path, ok := m.settings.find("config_path")
	onlyKubeconfig := !slices.ContainsFunc(m.settings.entries, func(e entry) bool { return !strings.HasPrefix(e.name, "config_") })
	if !ok || !onlyKubeconfig || m.Kind == "kubectl" || !m.mayBeUnset("config_path") {
		return
	}
	unset := "length(compact([" + path.text + "])) == 0"
	for i, e := range m.settings.entries {
		if strings.HasPrefix(e.name, "config_context") {
			m.settings.entries[i].text = unset + " ? null : " + e.text
		}
	}
	inPod := `fileexists("/var/run/secrets/kubernetes.io/serviceaccount/token")`
	m.settings.entries = append(m.settings.entries, entry{name: "credential_source", text: unset + " && " + inPod + ` ? "in-cluster" : null`,
		above: []string{"", "# With no kubeconfig, the providers use the service account of the pod that they run in."}})
}

// readLocalFile takes the text of a kubeconfig that the stack writes, since a fresh checkout lacks the file.
func (m *move) readLocalFile() {
	path, _ := m.settings.find("config_path")
	address, ok := strings.CutSuffix(path.text, ".filename")
	// A provisioner may edit the file after it is written, and then only the file says who the user is.
	hasProvisioner := func(o wiring.Object) bool {
		return len(o.Nested("provisioner")) > 0 || o.Attributes["provisioner"] != nil
	}
	if !ok || slices.ContainsFunc(m.In.Objects(), hasProvisioner) {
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
		return len(origin.Objects) > 0 && !origin.ReadsFile() && !slices.ContainsFunc(origin.Objects, elsewhere)
	}
	if len(secrets) > 0 && len(slices.DeleteFunc(secrets, inState)) == 0 {
		m.settings.entries = append(m.settings.entries, entry{
			name: "remember_secrets", text: "true", above: []string{"", "# The secret is an attribute in this state already."},
		})
	}
}

// noteOtherRole points out an exec block that signs in as whoever runs Terraform, and not as the aws provider's role.
func (m *move) noteOtherRole() {
	exec, _ := m.settings.find("exec")
	provider, ok := m.In.Find("provider.aws")
	if !ok || !strings.Contains(exec.text, "get-token") || !strings.Contains(exec.text, "eks") || strings.Contains(exec.text, "role") {
		return
	}
	if slices.ContainsFunc(provider.Blocks, func(b *wiring.Block) bool { return strings.Contains(b.Address(), "assume_role") }) {
		m.notes = append(m.notes, wiring.At(exec.at, "The aws provider assumes a role, and this exec block does not. That stays as it is.").
			Fix("If the cluster is to see that role, add --role-arn to the arguments."))
	}
}

// rewired returns the block's body with the endpoint in place of its settings. Any comment that is not in moved stays.
func (m *move) rewired(moved string) body {
	endpoint := m.endpoint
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
