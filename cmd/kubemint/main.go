//go:build !manual

// Command kubemint gives Terraform, helm and kubectl cluster access that does
// not expire mid-run.
package main

import "os"

func main() { os.Exit(execute()) }
