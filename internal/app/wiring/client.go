package wiring

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// IsConnectionSetting reports whether an argument of a client says which cluster to reach, or as whom.
func IsConnectionSetting(name string) bool {
	return slices.Contains([]string{
		"host", "cluster_ca_certificate", "tls_server_name", "proxy_url", "insecure",
		"token", "client_certificate", "client_key", "username", "password", "exec",
		"config_path", "config_paths", "config_context", "config_context_cluster", "config_context_auth_info",
	}, name)
}

// A Client is the block of a provider that talks to a cluster.
type Client struct {
	Object
	// Kind is kubernetes, kubectl, helm or flux.
	Kind string
}

// Clients returns those of the module and of all that it calls.
func (m *Module) Clients() (clients []Client) {
	for _, o := range m.Objects() {
		if o.Type != "provider" || o.In.Parent != nil && o.isEmpty() {
			continue
		}
		kind := o.In.ProviderType(o.Labels[0])
		if slices.Contains([]string{"kubernetes", "kubectl", "helm", "flux"}, kind) {
			clients = append(clients, Client{o, kind})
		}
	}
	return clients
}

// NestsSettings reports whether the client has its connection settings under `kubernetes`.
func (c Client) NestsSettings() bool { return c.Kind == "helm" || c.Kind == "flux" }

// Settings returns the connection settings. Those in an exec block are all named exec,
// and an object that is not written out is one setting, named kubernetes.
func (c Client) Settings() (settings []*hcl.Attribute) {
	if !c.NestsSettings() {
		return settingsIn(c.Block)
	}
	for _, block := range c.Nested("kubernetes") {
		settings = append(settings, settingsIn(block)...)
	}
	object := c.Attributes["kubernetes"]
	if object == nil {
		return settings
	}
	pairs, problems := hcl.ExprMap(object.Expr)
	if problems.HasErrors() {
		return append(settings, object)
	}
	for _, pair := range pairs {
		settings = append(settings, &hcl.Attribute{Name: Constant(pair.Key), Expr: pair.Value, Range: pair.Key.Range()})
	}
	return settings
}

func settingsIn(block *Block) (settings []*hcl.Attribute) {
	for _, attribute := range block.AllAttributes() {
		if block.Attributes[attribute.Name] == attribute && IsConnectionSetting(attribute.Name) {
			settings = append(settings, attribute)
		}
	}
	for _, nested := range block.Blocks {
		if nested.Type != "exec" && !nested.Is("dynamic", "exec") {
			continue
		}
		for _, attribute := range nested.AllAttributes() {
			settings = append(settings, &hcl.Attribute{Name: "exec", Expr: attribute.Expr, Range: nested.Header})
		}
	}
	return settings
}

// UsesEndpoint reports whether the client is wired to a kubemint_endpoint.
func (c Client) UsesEndpoint() bool {
	return c.In.Origin(c.Settings()...).Has("ephemeral", endpointType)
}

// Users returns the resources of any mode that use the client, and the calls of modules that are not installed and may.
func (c Client) Users() []Object {
	all := c.In.users()
	calls := slices.DeleteFunc(slices.Clone(all.unseen), func(o Object) bool { return !slices.Contains(o.providers(c.Labels[0]), c.Object) })
	return slices.Concat(all.resources[c.Object], calls)
}

// IsUsed reports whether the client has a user. It also holds in a folder that has only provider blocks, for others to include.
func (c Client) IsUsed() bool {
	hasContent := slices.ContainsFunc(c.In.Blocks, func(b *Block) bool { return b.Type == "resource" || b.Type == "module" })
	return !hasContent || len(c.Users()) > 0
}

// AccessModule returns the call of modules/cluster or modules/cluster-ephemeral that the client is wired to, or nil.
func (c Client) AccessModule() *Block {
	for _, o := range c.In.Origin(c.Settings()...).Objects {
		if o.In.isAccessModule() {
			return o.In.Call
		}
	}
	return nil
}

// isAccessModule knows kubemint's modules for clusters and tunnels by their variables, since a copy may lie anywhere.
func (m *Module) isAccessModule() bool {
	return m.byAddress["var.plugin_command"] != nil && m.byAddress["var.credential_source"] != nil
}

func (c Client) check() []Finding {
	if call := c.AccessModule(); call != nil && !c.UsesEndpoint() {
		return checkAllowUnknown(call)
	}
	if !c.UsesEndpoint() {
		return c.checkDirect()
	}
	return c.overrides(func(string) bool { return true })
}

// overrides finds the settings of a client that can beat those of its endpoint. It looks only at those whose name counts.
func (c Client) overrides(counts func(name string) bool) (findings []Finding) {
	for _, setting := range c.Settings() {
		if counts(setting.Name) && !isUnset(setting.Expr) && !c.In.Origin(setting).Has("ephemeral", endpointType) {
			findings = append(findings, At(setting.Range, "%s is set beside the endpoint's settings, and can override them.", setting.Name).
				Fix("Move it to the kubemint provider block, or remove it."))
		}
	}
	if c.loadsDefaultKubeconfig() {
		findings = append(findings, At(c.Header, "The kubectl provider also reads ~/.kube/config, whose settings can override the endpoint's.").
			Fix("Set load_config_file = false."))
	}
	return findings
}

// isUnset holds for the constants null, "" and false, with which people keep KUBE_* variables out.
func isUnset(expr hcl.Expression) bool { return isEmptyConstant(expr) || Constant(expr) == "false" }

func isEmptyConstant(expr hcl.Expression) bool {
	value, problems := expr.Value(nil)
	return !problems.HasErrors() && (value.IsNull() || value.RawEquals(cty.StringVal("")))
}

func checkAllowUnknown(call *Block) []Finding {
	if call.Constant("allow_unknown") != "true" {
		return nil
	}
	return []Finding{At(call.Attributes["allow_unknown"].Range, "This lets a plan go on while the cluster is unknown. %s", dropsReleases).
		Fix("Remove it, since a provider block uses this module.")}
}

func (c Client) checkDirect() []Finding {
	if !c.IsUsed() {
		return nil
	}
	if f, ok := c.In.ExpiringToken(c.Settings()); ok {
		return []Finding{At(c.Header, "%s", f.Problem).Fix("%s", f.Remedy)}
	}
	for _, o := range c.In.Origin(c.Settings()...).Objects {
		if o.Type == "resource" || o.Type == "module" || o.Type == "data" && o.waitsForResource() {
			return []Finding{At(c.Header, "The settings come from %s. While a change makes them unknown, this provider has no cluster "+
				"at plan, and fails or drops its objects from the state.", o.Name()).Fix(RunAdopt)}
		}
	}
	return nil
}

// waitsForResource reports whether a data source is deferred by a change to a resource.
func (o Object) waitsForResource() bool {
	origin := o.In.Origin(o.AllAttributes()...)
	return o.Attributes["depends_on"] != nil || origin.Has("resource", "") || origin.Has("module", "")
}
