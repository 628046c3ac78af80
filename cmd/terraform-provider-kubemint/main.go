// Command terraform-provider-kubemint is kubemint as a provider for Terraform and OpenTofu.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/kubemint/kubemint/internal/app/cli"
	"github.com/kubemint/kubemint/internal/app/provider"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
)

// version is set by the linker.
var version string

func main() {
	info, ok := debug.ReadBuildInfo()
	if ok && version == "" {
		version = info.Main.Version
	}
	// Only the arguments tell the roles apart: a kubeconfig's exec command inherits the plugin protocol's variables.
	var err error
	switch {
	case len(os.Args) == 1:
		err = serve()
	case os.Args[1] == "install":
		err = newInstall(os.Args[2:]).Execute()
	default:
		os.Exit(cli.Main(version))
	}
	if err != nil {
		report := diagnose.Explain(err)
		fmt.Fprint(os.Stderr, report)
		os.Exit(report.ExitCode())
	}
}

func serve() error {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") == "" {
		return diagnose.Usage("this program is a provider, which Terraform or OpenTofu starts").
			Fix("Run `terraform-provider-kubemint install` to put it where they look for it.")
	}
	env, err := environ.FromOS()
	if err != nil {
		return err
	}
	env.Executable, err = os.Executable()
	if err != nil {
		return err
	}
	p := provider.New(version, env)
	defer p.Close()
	options := providerserver.ServeOpts{Address: provider.Address}
	return providerserver.Serve(context.Background(), func() framework.Provider { return p }, options)
}
