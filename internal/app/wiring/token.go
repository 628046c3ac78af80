package wiring

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

const notRenewed = "The token of %s is not renewed, so a long apply or a saved plan fails with Unauthorized."

// ExpiringToken reports a token among the settings of a provider block that expires during a long run, or is likely to.
// The finding is at the block's `token`, and its remedy is RunAdopt if that can add `renew`.
func (m *Module) ExpiringToken(settings []*hcl.Attribute) (Finding, bool) {
	i := slices.IndexFunc(settings, func(setting *hcl.Attribute) bool { return setting.Name == "token" })
	if i < 0 {
		return Finding{}, false
	}
	at, origin := settings[i].Range, m.Origin(settings[i])
	// Some blocks run a plugin, unless a switch turns a token on in its place.
	if origin.MayBeUnset() && slices.ContainsFunc(settings, func(setting *hcl.Attribute) bool { return setting.Name == "exec" }) {
		return Finding{}, false
	}
	if token, ok := origin.ShortToken(); ok {
		return At(at, notRenewed, token.Name()).Fix(RunAdopt), true
	}
	for _, o := range origin.Objects {
		switch {
		case o.Type == "module":
			return At(at, "The token comes from %s, which is not installed. If that is a cloud's token, it is not renewed.", o.Name()).
				Fix("Run `terraform get`, and then `kubemint adopt`."), true
		case o.Is("data", "external") && !o.In.isAccessModule():
			return At(at, notRenewed, o.Name()).
				Fix("In a kubemint provider block, set `renew` to a source or a plugin for the same account: see docs/guides/renewing.md."), true
		}
	}
	return Finding{}, false
}

// checkRenewal is for a kubemint provider block.
func (o Object) checkRenewal() (findings []Finding) {
	if f, ok := o.In.ExpiringToken(settingsIn(o.Block)); ok && o.Attributes["renew"] == nil {
		findings = append(findings, f)
	}
	kubeconfig := o.Attributes["kubeconfig"]
	if token, ok := o.In.Origin(kubeconfig).ShortToken(); ok {
		findings = append(findings, At(kubeconfig.Range, notRenewed, token.Name()).
			Fix("Give the token as `token`, beside the kubeconfig or in its place, and run `kubemint adopt`."))
	}
	return findings
}
