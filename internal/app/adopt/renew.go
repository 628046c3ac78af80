package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

// A renewal is the value of `renew` while it is put together. It copies the arguments that choose the account from the block of
// the cloud's provider. That need not be complete, since the kubemint provider compares the two accounts before it switches.
type renewal struct {
	body
	scope
	token wiring.Origin
	// obstacle is why an argument could not be copied.
	obstacle *wiring.Finding
}

// addRenew puts `renew` after the token in the settings of a provider block, if that is a cloud's token. Otherwise it may return a note.
func addRenew(block wiring.Object, settings *body) (note *wiring.Finding) {
	token, ok := settings.find("token")
	if !ok || token.isBlock || token.isEmpty() || settings.has("renew", "client_key") {
		return nil
	}
	r := renewal{body: body{step: settings.step}, scope: scopeOf(block), token: block.In.Origin(attributeOf(token))}
	reader, isShort := r.token.ShortToken()
	switch {
	case !isShort:
		return fixedToken(block, token, *settings)
	case reader.Labels[0] == wiring.EKSToken:
		r.fromAWS(reader)
	default:
		r.set("credential_source", `"gke"`)
		r.fromGoogle(reader, 0)
	}
	if r.obstacle == nil {
		settings.replace(named("token"), token, entry{name: "renew", text: r.String()})
	}
	return r.obstacle
}

// fixedToken returns the note for a token that is not known to be a cloud's.
func fixedToken(block wiring.Object, token entry, settings body) *wiring.Finding {
	if f, ok := block.In.ExpiringToken([]*hcl.Attribute{attributeOf(token)}); ok {
		return &f
	}
	note := wiring.At(token.at, "This token is fixed, and kubemint cannot renew it.")
	switch {
	case !settings.has("exec"):
		return new(note.Fix("If it expires, set `renew` to a source for the same account: see docs/guides/renewing.md."))
	case block.In.Origin(attributeOf(token)).MayBeUnset():
		return nil
	}
	note = note.Fix("It also keeps the exec block from running. If that is the same account, remove token from the kubemint provider block.")
	return &note
}

// set adds a key, unless there is no text for it.
func (r *renewal) set(key, text string) {
	if text != "" {
		r.entries = append(r.entries, entry{name: key, text: text})
	}
}

// copy sets keys that have no value yet to the arguments of a block. A name is "argument" or "argument:key".
func (r *renewal) copy(to *body, in *wiring.Module, block *wiring.Block, names ...string) {
	for _, name := range names {
		argument, key, _ := strings.Cut(name, ":")
		key = cmp.Or(key, argument)
		if attribute := block.Attributes[argument]; attribute != nil && !to.has(key) {
			to.entries = append(to.entries, entry{name: key, text: r.text(in, attribute)})
		}
	}
}

// text returns an argument as the kubemint provider block must write it.
func (r *renewal) text(in *wiring.Module, attribute *hcl.Attribute) string {
	const unrenewed = "So the token is not renewed."
	text, ok := r.inRoot(in, attribute.Expr, 0)
	switch {
	case !ok:
		r.obstacle = new(wiring.At(attribute.Range, "The kubemint provider block cannot refer to this %s. %s", attribute.Name, unrenewed).
			Fix("Set `renew` by hand: see docs/guides/renewing.md."))
	case len(secretsIn(attribute.Name, text)) > 0:
		r.obstacle = new(wiring.At(attribute.Range, "This %s is a constant secret, which adopt does not copy. %s", attribute.Name, unrenewed).
			Fix("Move it to a variable or a local value, and %s", again))
	}
	return text
}

func (r *renewal) fromAWS(reader wiring.Object) {
	r.set("cluster_name", r.clusterName(reader))
	if reader.Attributes["for_each"] == nil && reader.Attributes["count"] == nil {
		r.copy(&r.body, reader.In, reader.Block, "region")
	}
	provider, ok := reader.Provider()
	if !ok {
		return
	}
	r.enter(provider)
	r.copy(&r.body, provider.In, provider.Block, "region", "profile", "shared_config_files", "shared_credentials_files",
		"access_key:aws_access_key_id", "secret_key:aws_secret_access_key", "token:aws_session_token")
	for _, web := range provider.Nested("assume_role_with_web_identity") {
		r.copy(&r.body, provider.In, web, "role_arn:web_identity_role_arn", "web_identity_token", "web_identity_token_file", "session_name")
	}
	r.copyRoles(provider)
}

// clusterName returns an expression for the name that the token is made for.
func (r *renewal) clusterName(reader wiring.Object) string {
	name, address := reader.Attributes["name"], reader.Address()
	switch {
	case name == nil:
		return ""
	case reader.In.Parent != nil:
		return r.nameInModule(reader.In, name)
	case reader.Attributes["count"] == nil && reader.Attributes["for_each"] == nil:
		return address + ".name"
	}
	// The instance that the token's expression takes, or else the first. There may be none.
	instance := address + "[0]"
	if reader.Attributes["for_each"] != nil {
		instance = "values(" + address + ")[0]"
	}
	indexed := regexp.MustCompile(regexp.QuoteMeta(address) + `\[(\d+|"[-\w]*"|(var|local|each|terraform)\.[-.\w]+)\]`)
	for _, expr := range r.token.Expressions {
		if text, inRoot := reader.In.Files[expr.Range().Filename]; inRoot {
			instance = cmp.Or(indexed.FindString(file(text).slice(expr.Range())), instance)
		}
	}
	return "try(" + instance + ".name, null)"
}

// nameInModule prefers what the caller passes in, and otherwise looks for an output with the name.
func (r *renewal) nameInModule(m *wiring.Module, name *hcl.Attribute) string {
	_, passedIn := r.inRoot(m, name.Expr, 0)
	single := m.Parent.Parent == nil && m.Call.Attributes["count"] == nil && m.Call.Attributes["for_each"] == nil
	i := slices.IndexFunc(m.Blocks, func(b *wiring.Block) bool {
		value := b.Attributes["value"]
		return b.Type == "output" && value != nil && (b.Labels[0] == "cluster_name" || textOf(m, value.Expr) == textOf(m, name.Expr))
	})
	if passedIn || !single || i < 0 {
		return r.text(m, name)
	}
	return m.Call.Address() + "." + m.Blocks[i].Labels[0]
}

// copyRoles gives one plain role the source's own keys, and anything more the key assume_role.
func (r *renewal) copyRoles(provider wiring.Object) {
	plain, extra := []string{"role_arn", "external_id", "session_name"}, []string{"source_identity", "tags", "transitive_tag_keys"}
	blocks := slices.DeleteFunc(slices.Clone(provider.Blocks), func(b *wiring.Block) bool {
		return b.Type != "assume_role" && !b.Is("dynamic", "assume_role")
	})
	if len(blocks) == 0 {
		return
	}
	hasExtra := slices.ContainsFunc(extra, func(name string) bool { return blocks[0].Attributes[name] != nil })
	if len(blocks) == 1 && blocks[0].Type != "dynamic" && !hasExtra && !r.has("session_name") {
		r.copy(&r.body, provider.In, blocks[0], plain...)
		return
	}
	var lists []string
	for _, block := range blocks {
		role, loop := body{step: r.step}, ""
		if contents := block.Nested("content"); len(contents) == 1 && block.Attributes["for_each"] != nil {
			loop = fmt.Sprintf("for key, value in %s : ", r.text(provider.In, block.Attributes["for_each"]))
			r.iterator = "assume_role"
			if iterator := block.Attributes["iterator"]; iterator != nil {
				r.iterator = hcl.ExprAsKeyword(iterator.Expr)
			}
			block = contents[0]
		}
		r.copy(&role, provider.In, block, slices.Concat(plain, extra)...)
		lists = append(lists, "["+loop+role.String()+"]")
	}
	chain := lists[0]
	if len(lists) > 1 {
		chain = "flatten([" + indented("\n"+strings.Join(lists, ",\n"), cmp.Or(r.step, "  ")) + ",\n])"
	}
	r.set("assume_role", "jsonencode("+chain+")")
}

// fromGoogle follows a token to the credentials behind it. One google provider often gets its access_token through another.
func (r *renewal) fromGoogle(reader wiring.Object, depth int) {
	if reader.Labels[0] == wiring.ImpersonatedToken {
		r.copy(&r.body, reader.In, reader.Block, "target_service_account:impersonate", "delegates:impersonate_delegates", "scopes")
	}
	provider, ok := reader.Provider()
	if !ok {
		return
	}
	r.enter(provider)
	r.copy(&r.body, provider.In, provider.Block, "credentials", "impersonate_service_account:impersonate",
		"impersonate_service_account_delegates:impersonate_delegates")
	if next, ok := provider.In.Origin(provider.Attributes["access_token"]).ShortToken(); ok && depth < maxDepth {
		r.fromGoogle(next, depth+1)
	}
	r.copy(&r.body, provider.In, provider.Block, "scopes")
}
