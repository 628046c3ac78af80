// Package restrict limits what the providers may do to a cluster that only the state names.
package restrict

import (
	"errors"
	"net/http"
	"strings"

	"github.com/kubemint/kubemint/internal/serve/adapter/helm"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// ReadOnly lets through only what cannot change the cluster.
func ReadOnly(next proxy.Handler) proxy.Handler {
	return restrict(next, onlyReads, "this plan reads the recorded cluster, because the kubemint provider's settings are unknown or empty, "+
		"and may not change it; use depends_on to defer this step until the apply")
}

// DeleteOnly lets through reads, deletes, and what else helm writes to uninstall a release.
func DeleteOnly(next proxy.Handler) proxy.Handler {
	allowed := func(req proxy.Request) bool { return onlyReads(req) || onlyRemoves(req) }
	return restrict(next, allowed, "the kubemint provider's settings are empty, so this apply may only delete from the recorded cluster; "+
		"turn this resource off with the cluster, or give the provider its settings again")
}

func restrict(next proxy.Handler, allowed func(proxy.Request) bool, denial string) proxy.Handler {
	return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		if req.Connects() || !allowed(req) {
			return proxy.Failure(req, http.StatusForbidden, errors.New(denial)), nil
		}
		return next.Do(req)
	})
}

func onlyReads(req proxy.Request) bool {
	t := req.Target()
	return req.IsRead() || req.IsDryRun() || t.IsReview() && strings.HasPrefix(t.Resource, "selfsubject")
}

func onlyRemoves(req proxy.Request) bool {
	return req.Method == http.MethodDelete || req.Method == http.MethodPatch && releasesFields(req) || helm.IsForUninstall(req)
}
