package infra

import (
	"net/http"
	"strings"
	"testing"

	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

func TestInfra(t *testing.T) {
	address, ca := st.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, known := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer key-of-")
		switch {
		case !known || r.Header.Get("Infra-Version") == "":
			st.Respond(w, http.StatusUnauthorized, st.Object{"message": "expired: " + r.Header.Get("Authorization")})
		case r.Method == http.MethodPost && r.URL.Path == "/api/tokens":
			st.Respond(w, http.StatusCreated, st.Object{"token": user})
		default:
			st.Respond(w, http.StatusOK, st.Object{"items": []st.Object{{"name": "prod", "connection": st.Object{"url": "prod:443", "ca": "CA"}}}})
		}
	})
	in := st.Input(t, spec.Spec{"infra_url": address, "issuer_ca_certificate": ca, "access_key_file": "key", "destination": "prod"})
	st.Write(t, in, "key", "key-of-team")
	st.Mints(t, Kind, in, "team")
	cluster, err := lookUp(t.Context(), in)
	if err != nil || cluster.Server != "https://prod:443" || string(cluster.CA) != "CA" {
		t.Errorf("got %+v, %v", cluster, err)
	}
	in.Spec["destination"] = "pro"
	_, err = lookUp(t.Context(), in)
	st.Reports(t, err, 1, `no destination "pro"`)
	st.Write(t, in, "key", "lapsed-key")
	st.Fails(t, Kind, in, 1, "expired: [redacted]")
	st.Rereads(t, Kind, in, "key")
}
