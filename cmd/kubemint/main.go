//go:build !manual

// Command kubemint gives Terraform, helm and kubectl cluster access that does
// not expire mid-run.
package main

import (
	"os"

	"github.com/kubemint/kubemint/internal/app/cli"
)

// version is set by the linker.
var version string

func main() { os.Exit(cli.Main(version)) }
