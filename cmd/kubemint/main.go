//go:build !manual

// Command kubemint gives Terraform, helm and kubectl cluster access that does
// not expire mid-run.
package main

import (
	"os"

	"github.com/kubemint/kubemint/internal/app/cli"
	_ "github.com/kubemint/kubemint/internal/app/fastpath" // answers a cache hit from its init
)

// version is set by the linker.
var version string

func main() { os.Exit(cli.Main(version)) }
