package view

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// ReadOnly lets through only what cannot change the cluster.
func ReadOnly(next http.Handler) http.Handler {
	refusal := errors.New("this plan reads the remembered cluster, because the kubemint provider's settings are unknown, " +
		"and may not change it; use depends_on to put this step off until the apply")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !onlyReads(r) {
			endpoint.WriteStatus(w, http.StatusForbidden, refusal)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func onlyReads(r *http.Request) bool {
	t := targetOf(r)
	// These reach into a pod or a node, where neither a GET nor dryRun promises anything.
	connects := slices.Contains([]string{"exec", "attach", "portforward", "proxy"}, t.subresource)
	if connects || r.Header.Get("Upgrade") != "" {
		return false
	}
	isReview := strings.HasPrefix(t.Resource, "selfsubject") && (t.Group == "authentication.k8s.io" || t.Group == "authorization.k8s.io")
	return r.Method == http.MethodGet || r.Method == http.MethodHead || isDryRun(r) || isReview
}
