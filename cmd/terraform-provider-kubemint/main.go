// Command terraform-provider-kubemint is kubemint as a provider for Terraform and OpenTofu.
package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/kubemint/kubemint/internal/app/cli"
	"github.com/kubemint/kubemint/internal/app/provider"
	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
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
	case os.Args[1] == session.StandbyCommand:
		err = endpoint.ServeStandby(os.Stdin)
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
			Fix("Run `kubemint install` to put it where they look for it.")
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
	cli.SetUpLog(p.Log())
	// Killed, the engine tells no provider, and an endpoint would go on minting.
	var engineEnded <-chan struct{}
	if engine, found := proc.Find(os.Getppid()); found {
		engineEnded = engine.Ended()
	}
	served := make(chan error, 1)
	go func() { served <- tf6server.Serve(provider.Address, p.Server) }()
	select {
	case err := <-served:
		return err
	case <-engineEnded:
		return nil
	}
}
