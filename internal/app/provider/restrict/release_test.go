package restrict

import (
	"testing"

	"github.com/kubemint/kubemint/internal/serve/proxy/proxytest"
)

func TestAPatchThatOnlyGivesUpFieldsCountsAsADelete(t *testing.T) {
	const object = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "aws-auth", "namespace": "kube-system"}`
	for body, want := range map[string]bool{
		object + `, "data": {}}`:   true,
		object + `, "data": null}`: true,
		object + `, "spec": {"containers": [{"name": "app", "env": []}]}}`: true,
		object + `}`:                                false,
		object + `, "data": {"a": ""}}`:             false,
		object + `, "data": {"name": "x"}}`:         false,
		object + `, "data": {}, "immutable": true}`: false,
		"data: {}": false,
	} {
		req := proxytest.NewRequest(t, "PATCH /api/v1/namespaces/kube-system/configmaps/aws-auth", body)
		req.Header.Set("Content-Type", "application/apply-patch+yaml")
		if onlyRemoves(req) != want {
			t.Errorf("%s: want %t", body, want)
		}
		req.Header.Set("Content-Type", "application/merge-patch+json")
		if onlyRemoves(req) {
			t.Errorf("%s passes as a merge patch", body)
		}
	}
}
