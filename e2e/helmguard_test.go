//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAReleaseStaysInTheStateWhicheverLookupFails(t *testing.T) {
	eachGeneration(t, func(t *testing.T, engine string, g generation) {
		c := sharedCluster(t)
		var healthy atomic.Int32 // how many more lookups pass
		var answer atomic.Pointer[http.HandlerFunc]
		host := c.behind(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if strings.Contains(r.URL.RawQuery, "owner") && healthy.Add(-1) < 0 {
				(*answer.Load())(w, r)
				return
			}
			forward.ServeHTTP(w, r)
		})
		release, _, _ := strings.Cut(workloads, `resource "kubernetes_config_map_v1"`)
		p := providerProject(t, engine, "test").on(c, c.token("admin")).with("TF_VAR_host="+host).withStack(g, wiring+knownHost+release)
		p.set(`wait = "1s"`)
		healthy.Store(100)
		p.init().apply().ok()
		state := contents(p.path("terraform.tfstate"))

		healthy.Store(0)
		answer.Store(new(page(504, 2*time.Second)))
		p.apply().fails(1, "cannot look up the release")
		equal(t, "the state", contents(p.path("terraform.tfstate")), state)

		healthy.Store(2) // those of the refresh
		answer.Store(new(page(403, 0)))
		p.tf("destroy", "-auto-approve").fails(1, "cannot look up the release")
		equal(t, "releases in the state", p.state().ids("helm_release"), []string{"app"})

		// One endpoint serves the plan and the apply, and upgrade_install makes the number of lookups odd.
		p.write("kubemint_override.tf", "")
		p.write("main.tf", strings.Replace(release, "{\n  name", "{\n  upgrade_install = true\n  name", 1))
		healthy.Store(3)
		p.run(kubemintPath(), "run", "--proxy", "--wait=1s", "--host", host, "--cluster-ca-certificate", c.CA.Certificate,
			"--token-file", p.write("token", c.token("admin")), "--", "sh", "-c",
			`"$0" state rm module.cluster && "$0" init && "$0" destroy -auto-approve`, engine).fails(1, "cannot look up the release")
		equal(t, "releases in the state under run --proxy", p.state().ids("helm_release"), []string{"app"})
	})
}
