package view

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// ReadOnly lets through only what cannot change the cluster.
func ReadOnly(next http.RoundTripper) http.RoundTripper {
	return restrict(next, onlyReads, "this plan reads the remembered cluster, because the kubemint provider's settings are unknown or empty, "+
		"and may not change it; use depends_on to put this step off until the apply")
}

// DeleteOnly lets through reads, deletes, and what else helm writes to uninstall a release.
func DeleteOnly(next http.RoundTripper) http.RoundTripper {
	allowed := func(req *http.Request) bool { return onlyReads(req) || onlyRemoves(req) }
	return restrict(next, allowed, "the kubemint provider's settings are empty, so this apply may only delete from the remembered cluster; "+
		"turn this resource off with the cluster, or give the provider its settings again")
}

func restrict(next http.RoundTripper, allowed func(*http.Request) bool, refusal string) http.RoundTripper {
	return kube.RoundTripperFunc(func(req *http.Request) (*http.Response, error) {
		if endpoint.Connects(req) || !allowed(req) {
			return endpoint.Failure(req, http.StatusForbidden, errors.New(refusal)), nil
		}
		return next.RoundTrip(req)
	})
}

func onlyReads(req *http.Request) bool {
	t := endpoint.TargetOf(req)
	return endpoint.IsRead(req) || endpoint.IsDryRun(req) || t.IsReview() && strings.HasPrefix(t.Resource, "selfsubject")
}

func onlyRemoves(req *http.Request) bool {
	switch req.Method {
	case http.MethodDelete:
		return true
	case http.MethodPut:
		return isUninstallRecord(req)
	case http.MethodPatch:
		return releasesFields(req)
	case http.MethodPost:
		var object metav1.PartialObjectMetadata
		body, _ := endpoint.ReadBody(req) // a body that cannot be read is no hook
		return json.Unmarshal(body, &object) == nil && strings.Contains(object.Annotations["helm.sh/hook"], "-delete")
	}
	return false
}

// isUninstallRecord reports whether req updates a release's record. An upgrade never gets that far, since it starts with a create.
func isUninstallRecord(req *http.Request) bool {
	t := endpoint.TargetOf(req)
	return t.Group == "" && strings.HasPrefix(t.Name, endpoint.HelmRecordPrefix)
}
