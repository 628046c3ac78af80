package provider

import (
	"context"
	"io"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// Server returns p behind the plugin protocol.
func (p *Provider) Server() tfprotov6.ProviderServer {
	return stoppable{ProviderServer: providerserver.NewProtocol6(p)(), stop: p.stop}
}

// stoppable passes Ctrl-C on. The framework cancels only the calls in progress, and an endpoint's retries run outside any call.
type stoppable struct {
	tfprotov6.ProviderServer
	stop func()
}

func (s stoppable) StopProvider(ctx context.Context, req *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	s.stop()
	return s.ProviderServer.StopProvider(ctx, req)
}

// Log returns a writer whose lines go to the engine's log, once the provider is configured.
func (p *Provider) Log() io.Writer { return engineLog{p} }

type engineLog struct{ provider *Provider }

func (l engineLog) Write(line []byte) (int, error) {
	if ctx := l.provider.log.Load(); ctx != nil {
		tflog.Debug(*ctx, strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
