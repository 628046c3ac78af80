package access

import (
	"slices"
	"testing"

	"github.com/kubemint/kubemint/internal/base/spec"
)

func TestEachSourceDeclaresItsClustersKeysAmongItsOwn(t *testing.T) {
	for _, kind := range sources {
		for _, shared := range kind.SharedKeys {
			if shared.Secret || !slices.ContainsFunc(kind.Keys, func(k spec.Key) bool { return k.Name == shared.Name }) {
				t.Errorf("%s shares %s", kind.Name, shared.Name)
			}
		}
		if finds := LeadsToCluster(spec.Spec{kind.LookUpKey.Name: "prod"}); finds != (kind.LookUp != nil) {
			t.Errorf("%s: with the key %q, it finds a cluster: %t", kind.Name, kind.LookUpKey.Name, finds)
		}
	}
	if !LeadsToCluster(spec.Spec{"source": "in-cluster"}) || LeadsToCluster(spec.Spec{"source": "eks", "region": "eu-west-1"}) {
		t.Error("only a pod needs no key to find its cluster")
	}
}
