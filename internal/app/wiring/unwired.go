package wiring

import (
	"slices"
	"strings"
)

// overriddenEndpoints finds the settings that lead a client past its endpoint, or make it act as another user there.
func (m *Module) overriddenEndpoints() (findings []Finding) {
	// The endpoint admits only its own token, so other credentials change nothing. Nor does a context without a kubeconfig.
	counts := func(name string) bool {
		unused := slices.Contains([]string{"exec", "client_certificate", "client_key", "password"}, name)
		return !unused && !strings.HasPrefix(name, "config_context")
	}
	for _, client := range m.Clients() {
		if client.UsesEndpoint() {
			findings = append(findings, client.overrides(counts)...)
		}
	}
	return findings
}

// loadsDefaultKubeconfig holds for a kubectl provider that may read ~/.kube/config.
func (c Client) loadsDefaultKubeconfig() bool {
	loads := c.Constant("load_config_file") != "false"
	return c.Kind == "kubectl" && loads && !c.In.Origin(c.Attributes["config_path"]).Has("ephemeral", endpointType)
}

// An Unconfigured resource has a kubernetes or helm provider that takes its cluster from the environment, if from anywhere.
type Unconfigured struct {
	Finding
	// LeavesState says that it is a helm release without a count, which a plan drops if the environment names no cluster.
	LeavesState bool
}

// Unconfigured returns the resources whose provider has no block, or one without connection settings.
func (m *Module) Unconfigured() (found []Unconfigured) {
	for _, o := range m.Objects() {
		if o.Type != "resource" {
			continue
		}
		name, _, _ := strings.Cut(o.Labels[0], "_")
		kind := o.In.ProviderType(name)
		if kind != "kubernetes" && kind != "helm" {
			continue
		}
		if provider, ok := o.Provider(); ok && len(Client{provider, kind}.Settings()) > 0 {
			continue
		}
		finding := At(o.Header, "%s has no provider %q block that names a cluster.", o.Name(), kind).
			Fix("Add one that takes its settings from the kubemint_endpoint, as in docs/guides/one-apply.md.")
		found = append(found, Unconfigured{finding, kind == "helm" && !o.isCounted()})
	}
	return found
}

// isCounted reports whether o, or a module that holds it, may have no instance.
func (o Object) isCounted() bool {
	counted := o.Attributes["count"] != nil || o.Attributes["for_each"] != nil
	return counted || o.In.Parent != nil && Object{o.In.Call, o.In.Parent}.isCounted()
}
