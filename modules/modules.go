// Package modules holds the copy of a Terraform module that `kubemint adopt` writes.
package modules

import "embed"

// ClusterState has the files of the folder cluster-state, under that name.
//
//go:embed cluster-state/*.tf
var ClusterState embed.FS
