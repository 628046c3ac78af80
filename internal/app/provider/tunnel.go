package provider

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// tunnelResource is kubemint_tunnel.
type tunnelResource struct{ provider *Provider }

var (
	_ ephemeral.EphemeralResourceWithClose          = tunnelResource{}
	_ ephemeral.EphemeralResourceWithValidateConfig = tunnelResource{}
)

// tunnelKeys are those that a tunnel adds to cluster access, and a namespace of its own.
func tunnelKeys() spec.Schema {
	own := slices.DeleteFunc(tunnel.Schema.Keys(), func(k spec.Key) bool { return k.Scope&spec.ProviderTunnel == 0 })
	return spec.Schema{{Keys: append(own, access.NamespaceKey, access.OtherUsersKey)}}
}

func (tunnelResource) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "kubemint_tunnel"
}

func (tunnelResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	attributes := map[string]schema.Attribute{
		clusterName:  clusterAttribute(),
		"local_host": result("The address that it listens on, `" + session.LocalHost + "`."),
		"address":    result("`local_host` and `local_port`, joined by a colon."),
	}
	for _, key := range tunnelKeys().Keys() {
		attributes[terraform.VariableName(key.Name)] = tunnelAttribute(key)
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A port-forward to a service or pod, for the length of one plan or apply. It listens at once, and connections " +
			"wait for the pod. Declare it in the root module, with arguments that are known at plan. " +
			"The namespace is the provider's unless it is set here.",
		Attributes: attributes,
	}
}

func tunnelAttribute(key spec.Key) schema.Attribute {
	text := terraform.Description(key)
	switch key.Name {
	case tunnel.TargetKey.Name, tunnel.PortKey.Name:
		return schema.StringAttribute{Required: true, MarkdownDescription: text}
	case tunnel.LocalPortKey.Name:
		return schema.Int64Attribute{Optional: true, Computed: true, MarkdownDescription: text}
	}
	return keyAttribute(key)
}

func (tunnelResource) ValidateConfig(_ context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	readKeys(req.Config.Raw, tunnelKeys(), &resp.Diagnostics)
}

func (r tunnelResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	keys := readKeys(req.Config.Raw, tunnelKeys(), &resp.Diagnostics).Spec
	connection := r.provider.connect(ctx, req, resp)
	if connection == nil {
		return
	}
	opened, err := connection.Tunnel(ctx, keys)
	if err != nil {
		addKeyError(&resp.Diagnostics, "Cannot open the tunnel", err, tunnelKeys(), keys)
		return
	}
	r.provider.keepOpen(ctx, resp, opened)
	address := net.JoinHostPort(session.LocalHost, strconv.Itoa(opened.Port))
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("local_host"), session.LocalHost)...)
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root(tunnel.LocalPortKey.Name), opened.Port)...)
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("address"), address)...)
}

func (r tunnelResource) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	opened := r.provider.takeOpened(ctx, req, resp)
	if opened == nil {
		return
	}
	if err := opened.Close(); err != nil {
		resp.Diagnostics.AddWarning("A connection through the tunnel failed", detail(err))
	}
}
