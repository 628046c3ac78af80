package doctor

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
	"github.com/kubemint/kubemint/internal/testutil"
)

// Each fault stops the chain before the last step, which needs the kubemint binary.
func TestTheFirstStepThatFailsIsTheFaultyOne(t *testing.T) {
	c := testutil.APIServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	base := spec.Spec{"host": c.Server, "cluster_ca_certificate": string(c.CA), "token": "SECRET-TOKEN"}
	for step, change := range map[string]spec.Spec{
		"spec":     {"host": "ftp://a.invalid"},
		"tcp":      {"host": fmt.Sprint("127.0.0.1:", testutil.FreePort())},
		"tls":      {"cluster_ca_certificate": testutil.Must(testutil.NewCA())(t).Certificate},
		"identity": {},
	} {
		expectFirstFailure(t, base.With(change), step)
	}

	routes := map[string]string{"api.example.com:443": strings.TrimPrefix(c.Server, "https://")}
	bastion, strict, other := hoptest.New(t, routes).Start(), hoptest.New(t, routes), hoptest.NewKey(t)
	strict.ForbidForwarding = true
	for step, change := range map[string]spec.Spec{
		"tcp":         hoptest.New(t, nil).Spec(),
		"ssh-key":     {"ssh_private_key": "SECRET-KEY"},
		"ssh-host":    {"ssh_host_key": other.Public},
		"ssh-login":   {"ssh_private_key": other.Private},
		"ssh-forward": strict.Start().Spec(),
		"ssh-reach":   {"host": "https://other.invalid"},
		"identity":    {},
	} {
		expectFirstFailure(t, base.With(spec.Spec{"host": "https://api.example.com"}).With(bastion.Spec()).With(change), step)
	}
}

func expectFirstFailure(t *testing.T, s spec.Spec, step string) {
	t.Helper()
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{environ.StoreVar + "=none"}}
	report := Run(t.Context(), access.Request{Spec: s, Env: env}, nil, func(Step) {})
	first := slices.IndexFunc(report.Steps, func(s Step) bool { return s.Status == Failed })
	if report.OK || report.Steps[first].Name != step || strings.Contains(fmt.Sprint(report), "SECRET") {
		t.Errorf("want %s to fail first, and no secret, in %+v", step, report)
	}
}
