package provider

import (
	"context"
	"crypto/rand"
	"io"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/kubemint/kubemint/internal/app/provider/session"
)

const (
	clusterName = "cluster"
	handleKey   = "handle"
)

func clusterAttribute() schema.Attribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: "The `ref` output of `modules/cluster-state`, or of `kubemint_plan`."}
}

func result(text string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: text}
}

func secretResult(text string) schema.Attribute {
	return schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: text}
}

// connect returns the connection that a block's `cluster` asks for, or nil after an error.
func (p *Provider) connect(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) *session.Connection {
	var ref string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(clusterName), &ref)...)
	if resp.Diagnostics.HasError() {
		return nil
	}
	connection, warnings, err := p.session.Connect(ctx, ref)
	addWarnings(&resp.Diagnostics, append(warnings, p.session.RenewWarnings()...))
	if err != nil {
		p.session.Record(ctx, err)
		addAttributeError(&resp.Diagnostics, path.Root(clusterName), "Cannot use the cluster", err)
	}
	return connection
}

// keepOpen registers what Open started under a handle, which the engine passes to Close.
func (p *Provider) keepOpen(ctx context.Context, resp *ephemeral.OpenResponse, started io.Closer) {
	handle := strconv.Quote(rand.Text()) // private data must be JSON
	p.opened.Store(handle, started)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, handleKey, []byte(handle))...)
}

// takeOpened returns what keepOpen registered, for the caller to close, or nil.
func (p *Provider) takeOpened(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) io.Closer {
	handle, diags := req.Private.GetKey(ctx, handleKey)
	resp.Diagnostics.Append(diags...)
	value, _ := p.opened.LoadAndDelete(string(handle))
	started, _ := value.(io.Closer)
	return started
}
