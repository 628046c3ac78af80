package wiring

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

const (
	endpointType = "kubemint_endpoint"
	planType     = "kubemint_plan"

	useAfter = "Remove it. To wait for a resource, set `after` to a computed value of it, such as its id, in the kubemint provider block."
	// What follows from an endpoint that is not opened at plan.
	dropsReleases = "The providers then have no cluster at plan, and helm drops its releases from the state."
)

// RunAdopt is the remedy for a provider block that `adopt` is to convert.
const RunAdopt = "Run `kubemint adopt`."

// A Finding is a place in the configuration that needs a person's attention.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy,omitempty"`
}

// At returns a finding for the start of a range.
func At(at hcl.Range, format string, args ...any) Finding {
	return Finding{File: at.Filename, Line: at.Start.Line, Problem: fmt.Sprintf(format, args...)}
}

// Fix adds what the user should do.
func (f Finding) Fix(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// Sorted orders findings by their place. It drops the repeats that a module with several calls gives.
func Sorted(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Problem, b.Problem))
	})
	return slices.Compact(findings)
}

// Check returns every wiring that can lose state or fail later, on either engine, unless a comment silences it.
func (m *Module) Check() (findings []Finding) {
	planners := map[Object]Object{} // the first kubemint_plan of each provider block
	for _, o := range m.Objects() {
		switch {
		case o.isKubemintEphemeral():
			findings = slices.Concat(findings, o.deferred(), o.closedEarly(), o.crossedAliases())
		case o.Is("data", planType):
			findings = slices.Concat(findings, o.deferred(), o.secondState(planners))
		case o.Is("provider", "kubemint"):
			findings = append(findings, o.checkSettings()...)
		case o.Child() != nil && o.Child().isAccessModule():
			findings = append(findings, o.deferredReads()...)
		case o.Is("resource", "helmfile_release_set"):
			findings = append(findings, o.checkReleaseSet()...)
		}
	}
	for _, client := range m.Clients() {
		findings = append(findings, client.check()...)
	}
	if slices.ContainsFunc(m.Clients(), Client.UsesEndpoint) {
		for _, resource := range m.MissingBlocks() {
			findings = append(findings, resource.Finding)
		}
	}
	return m.withoutIgnored(Sorted(findings))
}

// MissingBlocks is Unconfigured without the optional resources of called modules, many of which have dozens that are turned off.
func (m *Module) MissingBlocks() []Unconfigured {
	optional := func(resource Unconfigured) bool { return !resource.LeavesState && m.Files[resource.File] == nil }
	return slices.DeleteFunc(m.Unconfigured(), optional)
}

// An Engine is the program that runs the configuration.
type Engine struct {
	OpenTofu bool
	Version  string
}

// Refusals returns the wirings with which this engine can lose state or replace live objects, and that nothing else would stop.
func (m *Module) Refusals(engine Engine) (findings []Finding) {
	for _, o := range m.Objects() {
		switch {
		case o.Is("ephemeral", endpointType):
			findings = append(findings, o.deferred()...)
			if engine.OpenTofu {
				findings = append(findings, o.closedEarly()...)
			}
		case o.Is("data", planType) && !o.isGuarded():
			findings = append(findings, o.deferred()...)
		}
	}
	findings = append(findings, m.overriddenEndpoints()...)
	// OpenTofu 1.11 plans the opening of an ephemeral resource as a change.
	if engine.OpenTofu && strings.HasPrefix(engine.Version, "1.11.") {
		for _, d := range m.Deferrals(Object.isKubemintEphemeral) {
			findings = append(findings, At(d.Cause,
				"Because of this line, OpenTofu 1.11 defers %s until apply in every plan, and so changes or replaces what uses it.",
				d.Data.Name()).
				Fix("Use OpenTofu 1.12.6 or later. Or remove it, and order the objects by referring to a value of what they wait for."))
		}
	}
	return Sorted(findings)
}

func anyObject(Object) bool { return true }

func (o Object) isKubemintEphemeral() bool {
	return o.Type == "ephemeral" && strings.HasPrefix(o.Labels[0], "kubemint_")
}

// isGuarded reports whether a count in the module fails the plan when this data source is deferred.
func (o Object) isGuarded() bool {
	return slices.ContainsFunc(o.In.Blocks, func(b *Block) bool {
		return slices.Contains(o.In.Origin(b.Attributes["count"]).Objects, o)
	})
}

// deferred finds what keeps the engine from reading or opening o at plan.
func (o Object) deferred() (findings []Finding) {
	// Only a write-only argument takes a credential, and that can wait for the apply.
	if o.Labels[0] == "kubemint_credential" {
		return nil
	}
	effect := dropsReleases
	if o.Labels[0] == "kubemint_tunnel" {
		effect = "A provider that uses the tunnel then has no address at plan."
	}
	if attribute := o.Attributes["depends_on"]; len(o.In.References(attribute)) > 0 {
		findings = append(findings, At(attribute.Range, "depends_on can defer %s until apply. %s", o.Address(), effect).Fix(useAfter))
	}
	if at, ok := o.In.dependsOn(anyObject); ok {
		findings = append(findings, At(at, "depends_on can defer %s until apply. %s", o.Name(), effect).Fix(useAfter))
	}
	if at, ok := o.condition(); ok {
		findings = append(findings, At(at, "A condition can defer %s until apply. %s", o.Address(), effect).
			Fix("Move the condition to a resource or an output."))
	}
	if cluster := o.Attributes["cluster"]; o.In.Origin(cluster).Has("resource", "") {
		findings = append(findings, At(cluster.Range,
			"This refers to a resource, whose change can defer %s until apply. %s", o.Address(), effect).
			Fix("Set it to the `ref` of modules/cluster-state alone. To wait for the resource, set the kubemint provider's `after` to its id."))
	}
	return findings
}

func (o Object) closedEarly() []Finding {
	if o.In.Parent == nil {
		return nil
	}
	return []Finding{At(o.Header, "%s is inside a module, where OpenTofu closes it before the apply ends.", o.Address()).
		Fix("Move it to the root module, together with the provider blocks that use it.")}
}

// crossedAliases finds an ephemeral resource that has another provider block than the module that it takes its ref from.
func (o Object) crossedAliases() []Finding {
	own, _ := o.Provider()
	for _, source := range o.In.Origin(o.Attributes["cluster"]).Objects {
		if !source.Is("data", planType) {
			continue
		}
		if planner, ok := source.Provider(); ok && planner != own {
			return []Finding{At(o.Header, "%s uses another kubemint provider block than %s, which gives its `cluster`.", o.Address(), source.Name()).
				Fix("Set provider = %s in it.", strings.TrimPrefix(planner.Address(), "provider."))}
		}
	}
	return nil
}

func (o Object) secondState(planners map[Object]Object) []Finding {
	provider, _ := o.Provider()
	first, taken := planners[provider]
	if !taken {
		planners[provider] = o
		return nil
	}
	at := o.Header
	if o.In.Parent != nil {
		at = o.In.Call.Header
	}
	return []Finding{At(at, "%s and %s share a kubemint provider block, which records one cluster.", o.Name(), first.Name()).
		Fix("Call modules/cluster-state once for each provider block, with providers = { kubemint = kubemint.ALIAS } for an alias.")}
}

func (o Object) deferredReads() []Finding {
	at, ok := o.Child().dependsOn(anyObject)
	if !ok {
		return nil
	}
	return []Finding{At(at, "depends_on defers the reads of %s whenever its target has a change. %s", o.Address(), dropsReleases).
		Fix("Remove it, and set that module's `after` to a computed value of the target, such as its id.")}
}

func (o Object) checkReleaseSet() (findings []Finding) {
	if variables := o.Attributes["environment_variables"]; variables != nil && entriesOf(variables.Expr)["KUBECONFIG"] != nil {
		findings = append(findings, At(variables.Range, "With KUBECONFIG among these variables, the helmfile provider skips updates.").
			Fix("Give the path as the argument `kubeconfig`."))
	}
	provider, ok := o.Provider()
	opensEndpoint := ok && provider.In.Origin(provider.AllAttributes()...).Has("ephemeral", endpointType)
	if path := o.Attributes["kubeconfig"]; o.In.Origin(path).Has("resource", "kubemint_cluster") && !opensEndpoint {
		findings = append(findings, At(path.Range, "This file is missing when a saved plan is applied on another machine.").
			Fix("Make the helmfile provider's block refer to the endpoint, which writes it: see docs/guides/helmfile.md."))
	}
	return findings
}

func (o Object) checkSettings() (findings []Finding) {
	if o.Constant("cluster_gone") != "" {
		findings = append(findings, At(o.Attributes["cluster_gone"].Range,
			"cluster_gone is set for every run. With a restored state it would drop every object of that cluster.").
			Fix("Remove it, and set KUBEMINT_CLUSTER_GONE for the one run that needs it."))
	}
	return append(findings, o.checkRenewal()...)
}
