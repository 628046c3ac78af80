package wiring_test

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestResourcesWhoseProviderNamesNoClusterAreFound(t *testing.T) {
	dir := t.TempDir()
	testutil.WriteFile(t, filepath.Join(dir, "addon", "main.tf"), `resource "helm_release" "inner" {}`)
	testutil.WriteFile(t, filepath.Join(dir, "main.tf"), `provider "kubernetes" {}
resource "kubernetes_secret_v1" "empty_block" {}
resource "helm_release" "no_block" {}
resource "helm_release" "counted" { count = 0 }
resource "helm_release" "wired" { provider = helm.main }
resource "null_resource" "other" {}
provider "helm" {
  alias      = "main"
  kubernetes = ephemeral.kubemint_endpoint.main.helm
}
module "addon" {
  source = "./addon"
  count  = 0
}`)
	leavesState := map[int]bool{} // by line
	for _, found := range testutil.Must(wiring.Load(environ.Environment{Dir: dir}, false))(t).Unconfigured() {
		leavesState[found.Line] = found.LeavesState
	}
	if want := map[int]bool{1: false, 2: false, 3: true, 4: false}; !maps.Equal(leavesState, want) {
		t.Errorf("got %v, want %v", leavesState, want)
	}
}
