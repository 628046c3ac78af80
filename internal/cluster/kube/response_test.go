package kube_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

func TestRanchers403ForNoUserCountsAsA401(t *testing.T) {
	for user, want := range map[string]struct{ code, refusals int }{"system:unauthenticated": {401, 1}, "u-abc": {403, 0}} {
		source := &minter{}
		c := newClient(t, source, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			_, _ = w.Write(kube.StatusJSON(403, "Forbidden", fmt.Sprintf(`"c-1" is forbidden: User %q cannot get resource "clusters"`, user)))
		})
		_, err := kube.Get[struct{}](t.Context(), c, "/api")
		if kube.Code(err) != want.code || kube.Known(err) != (want.code == 403) || int(source.refusals.Load()) != want.refusals {
			t.Errorf("%s: %v, after %d renewals", user, err, source.refusals.Load())
		}
	}
}
