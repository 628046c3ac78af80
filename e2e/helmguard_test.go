//go:build unix

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// outageAtDestroy creates the file "outage" in a destroy's apply, just before helm's turn.
const outageAtDestroy = `
resource "terraform_data" "outage" {
  depends_on = [helm_release.app]
  provisioner "local-exec" {
    when    = destroy
    command = "touch outage"
  }
}`

func TestAReleaseStaysInTheStateWhicheverLookupFails(t *testing.T) {
	eachGeneration(t, func(t *testing.T, engine string, g generation) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		outage := p.path("outage")
		host := c.behind(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			switch {
			case !strings.Contains(r.URL.RawQuery, "owner") || !exists(outage):
				forward.ServeHTTP(w, r)
			case contents(outage) == "slow":
				page(504, 2*time.Second)(w, r)
			default:
				page(403, 0)(w, r)
			}
		})
		release, _, _ := strings.Cut(workloads, `resource "kubernetes_config_map_v1"`)
		p = p.with("TF_VAR_host="+host).withStack(g, wiring+knownHost+release+outageAtDestroy)
		p.set(`wait = "1s"`)
		p.init().apply().ok()
		state := contents(p.path("terraform.tfstate"))

		p.write("outage", "slow")
		p.apply().fails(1, "cannot look up the release")
		equal(t, "the state", contents(p.path("terraform.tfstate")), state)

		check(t, os.Remove(outage))
		p.tf("destroy", "-auto-approve").fails(1, "cannot look up the release")
		equal(t, "releases in the state", p.state().ids("helm_release"), []string{"app"})

		// One endpoint serves a plan and an apply, twice over, and upgrade_install adds a lookup to each plan.
		check(t, os.Remove(outage))
		p.write("kubemint_override.tf", "")
		p.write("main.tf", strings.Replace(release, "{\n  name", "{\n  upgrade_install = true\n  name", 1)+outageAtDestroy)
		const script = `"$0" state rm module.cluster && "$0" init && "$0" apply -auto-approve && "$0" destroy -auto-approve`
		p.run(kubemintPath(), "run", "--proxy", "--wait=1s", "--host", host, "--cluster-ca-certificate", c.CA.Certificate,
			"--token-file", p.write("token", c.token("admin")), "--", "sh", "-c", script, engine).fails(1, "cannot look up the release")
		equal(t, "the destroy reached its apply", exists(outage), true)
		equal(t, "releases in the state under run --proxy", p.state().ids("helm_release"), []string{"app"})
	})
}
