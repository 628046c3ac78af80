package environ_test

import (
	"slices"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
)

func TestOuterUndoesChildThroughSeveralRuns(t *testing.T) {
	outer := environ.Vars{"HOME=/home", "KUBECONFIG=/own", "KUBE_TOKEN=stray"}
	child := environ.ForChild(append(slices.Clone(outer), environ.SpecVar+"={}"), "/first")
	if child.Get("KUBE_TOKEN")+child.Get(environ.SpecVar) != "" || child.Get("KUBE_CONFIG_PATH") != "/first" {
		t.Errorf("the child has %q", child)
	}
	if got := environ.OfParent(environ.OfParent(environ.ForChild(child, "/second"))); !slices.Equal(got, outer) {
		t.Errorf("got %q", got)
	}
}
