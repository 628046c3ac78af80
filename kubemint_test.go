package kubemint_test

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kubemint/kubemint"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestAClientsErrorSaysThatASignInIsNeeded(t *testing.T) {
	spec := map[string]string{"host": "cluster.invalid", "issuer": "https://id.invalid", "client_id": "kube", "grant": "browser"}
	access := testutil.Must(kubemint.Open(t.Context(), spec, kubemint.WithEnv("KUBEMINT_CACHE_DIR="+t.TempDir(), "KUBEMINT_STORE=file")))(t)
	config := access.RESTConfig()
	_, err := testutil.Must(rest.HTTPClientFor(config))(t).Get(config.Host) //nolint:bodyclose // there is none
	if !errors.Is(err, kubemint.ErrSignInNeeded) || errors.Is(err, kubemint.ErrBadSpec) ||
		!strings.Contains(kubemint.Remedy(err), "kubemint login") {
		t.Errorf("got %v, with the remedy %q", err, kubemint.Remedy(err))
	}
}
