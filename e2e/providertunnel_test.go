//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestProviderTunnelFromASavedPlan(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		d := newDatabase(t)
		p := providerProject(t, engine, "provider-tunnel").with(d.vars...)
		// As if this apply created the cluster: the first plan has none, and the last reads the remembered one.
		p.write("cluster.tf", `
variable "tag" { default = "first" }
resource "terraform_data" "cluster" { input = var.tag }`)
		p.set("after = terraform_data.cluster.output")
		p.init().tf("plan", "-out=db.tfplan").ok()
		p = p.moveTo("db.tfplan")

		apply := p.start("", engine, "apply", "db.tfplan")
		eventually(t, "the stateful set exists", func() bool {
			return strings.Contains(d.do(http.MethodGet, "/apis/apps/v1/NS/statefulsets", ""), `"postgres"`) || !alive(apply.cmd.Process.Pid)
		})
		d.addPod("postgres-0", "postgres", "sql", 5432)
		d.node.Bind(d.namespace+"/postgres-0", 5432, d.server.Address)
		d.setReady("postgres-0", true)
		apply.wait().ok()
		equal(t, "the database exists", d.exists(), true)

		contains(t, p.tf("plan", "-var=tag=second").ok(), "postgresql_database.app: Refreshing", "0 to add, 2 to change, 0 to destroy")
		p.destroy()
		equal(t, "the database exists after destroy", d.exists(), false)
	})
}
