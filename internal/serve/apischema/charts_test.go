package apischema

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/kubemint/kubemint/internal/testutil"
)

func crdWith(plural, field string) string {
	return fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%s.a.test"},
 "spec": {"group": "a.test", "scope": "Cluster", "names": {"kind": %[1]q, "plural": %[1]q},
 "versions": [{"name": "v1", "served": true, "schema": {"openAPIV3Schema": {"properties": {%q: {}}}}}]}}`, plural, field)
}

func TestACRDsFolderCountsOnlyUntilItsChartIsInstalled(t *testing.T) {
	rendered := "---\n# Source: op/crds/two.yaml\n" + crdWith("same", "a") + "\n---\n" + crdWith("changed", "new") +
		"\n---\n# Source: op/charts/sub/crds/added.yaml\n" + crdWith("added", "a") +
		"\n---\n# Source: op/templates/crds/templated.yaml\n" + crdWith("templated", "new")
	crds := testutil.Must(CRDs{}.Add(rendered))(t)
	for want, installed := range map[string][]json.RawMessage{
		"4 []":                            {[]byte(crdWith("templated", "a"))},
		"1 [changed.a.test added.a.test]": {[]byte(crdWith("same", "a")), []byte(crdWith("changed", "a"))},
	} {
		installable, outdated := crds.Installable(installed)
		if got := fmt.Sprint(len(installable), outdated); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
