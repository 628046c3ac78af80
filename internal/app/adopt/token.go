package adopt

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

// renewToken puts the source that renews in place of a cloud's fixed token, if it is sure to be the same account.
func (m *move) renewToken() {
	token, ok := m.settings.find("token")
	if !ok || token.isBlock || token.text == `""` || token.text == "null" {
		return
	}
	var source []entry
	if read := m.In.References(attributeOf(token)); len(read) == 1 && len(token.expr.Variables()) == 1 && !m.settings.has("client_key") {
		switch {
		case read[0].Is("data", "aws_eks_cluster_auth"), read[0].Is("ephemeral", "aws_eks_cluster_auth"):
			source = eksSource(token, read[0])
		case read[0].Is("data", "google_client_config"), read[0].Is("ephemeral", "google_client_config"):
			source = gkeSource(read[0])
		}
	}
	if source == nil {
		m.notes = append(m.notes, m.fixedToken(token))
		return
	}
	source[0].above, source[0].trailing = token.above, token.trailing
	m.settings.replace(named("token"), source...)
	// Beside a token, the plugin never ran.
	m.settings.replace(named("exec"))
}

func (m *move) fixedToken(token entry) wiring.Finding {
	note := wiring.At(token.at, "This token is fixed, and kubemint cannot renew it.")
	short, isShort := m.In.Origin(attributeOf(token)).ShortToken()
	switch {
	case m.settings.has("exec"):
		return note.Fix("It also keeps the exec block from running. If that is the same account, remove token from the kubemint provider block.")
	case isShort:
		return wiring.At(token.at, "This token will not be renewed, since these files do not show for sure whose it is.").
			Fix("%s", wiring.RenewingSource(short))
	}
	return note.Fix("If it expires, put a source that renews in its place: see docs/sources.md.")
}

func eksSource(token entry, auth wiring.Object) []entry {
	attribute := regexp.MustCompile(`\.token\b`)
	provider, ok := auth.Provider()
	if !ok || provider.Syntax == nil || provider.Overridden || len(attribute.FindAllString(token.text, -1)) != 1 {
		return nil
	}
	// The same expression gives the name, so a try() around it and the order of the reads stay as they were.
	source := []entry{{name: "cluster_name", text: attribute.ReplaceAllString(token.text, ".name")}}
	f := file(provider.In.Files[provider.Header.Filename])
	settings := f.blockBody(provider.Syntax)
	account, ok := translate(settings, map[string]string{"region": "region", "profile": "profile"},
		"assume_role", "default_tags", "ignore_tags", "allowed_account_ids", "forbidden_account_ids", "max_retries", "retry_mode",
		"skip_credentials_validation", "skip_metadata_api_check", "skip_region_validation", "skip_requesting_account_id")
	if !ok || auth.Attributes["region"] != nil || len(provider.Nested("assume_role")) > 1 {
		return nil
	}
	source = append(source, account...)
	assume, assumes := settings.find("assume_role")
	if !assumes {
		return source
	}
	inner, written := f.innerBody(assume)
	keys := map[string]string{"role_arn": "role_arn", "external_id": "external_id", "session_name": "session_name"}
	role, ok := translate(inner, keys, "duration")
	if !written || !ok {
		return nil
	}
	return append(source, role...)
}

func gkeSource(config wiring.Object) []entry {
	provider, ok := config.Provider()
	if !ok || provider.Syntax == nil || provider.Overridden {
		return nil
	}
	// The google provider also takes a path there, and only a call of file() is sure to be the text.
	if credentials := provider.Attributes["credentials"]; credentials != nil {
		if call, problems := hcl.ExprCall(credentials.Expr); problems.HasErrors() || call.Name != "file" {
			return nil
		}
	}
	settings := file(provider.In.Files[provider.Header.Filename]).blockBody(provider.Syntax)
	account, ok := translate(settings, map[string]string{"credentials": "credentials", "impersonate_service_account": "impersonate"},
		"project", "region", "zone", "billing_project", "user_project_override", "default_labels", "batching", "request_timeout",
		"add_terraform_attribution_label")
	if !ok {
		return nil
	}
	return append([]entry{{name: "credential_source", text: `"gke"`}}, account...)
}

// translate copies the arguments that kubemint has a key for. It fails on any other but the harmless ones, since it may choose the account.
func translate(settings body, keys map[string]string, harmless ...string) (entries []entry, ok bool) {
	for _, e := range settings.entries {
		switch {
		case keys[e.name] != "" && !e.isBlock:
			entries = append(entries, entry{name: keys[e.name], text: e.text})
		case e.name != "alias" && e.name != "version" && !slices.Contains(harmless, e.name):
			return nil, false
		}
	}
	return entries, true
}
