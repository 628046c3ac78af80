//go:build unix

package e2e

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/e2e/lab"
)

// A database is the postgres-tunnel example, with a real server behind its pod.
type database struct {
	site
	server *lab.Postgres
	vars   []string
}

func newDatabase(t *testing.T) database {
	d := database{site: newSite(t)}
	var err error
	d.server, err = lab.StartPostgres(t.Context(), t.TempDir())
	t.Cleanup(d.server.Stop)
	check(t, err)
	config := d.m.write("config", d.kubeconfig(d.Plugin("admin", time.Hour, d.m.path("mints"))))
	d.vars = []string{"TF_VAR_config_path=" + config, "TF_VAR_password=" + d.server.Password, "TF_VAR_namespace=" + d.namespace}
	return d
}

func (d database) exists() bool {
	return must(d.server.Query(context.Background(), "select datname from pg_database where datname = 'app'"))(d.t) == "app"
}

// install runs an apply, and plays the controllers: the pod turns Ready only
// once the provider's connection is waiting for it.
func (d database) install(p project, name string, args ...string) {
	d.m = p.machine
	p.stopTunnelsAtEnd()
	apply := p.start("", name, args...)
	eventually(d.t, "the stateful set exists", func() bool {
		return strings.Contains(d.do(http.MethodGet, "/apis/apps/v1/NS/statefulsets", ""), `"postgres"`) || !alive(apply.cmd.Process.Pid)
	})
	if alive(apply.cmd.Process.Pid) {
		d.addPod("postgres-0", "postgres", "sql", 5432)
		d.node.Bind(d.namespace+"/postgres-0", 5432, d.server.Address)
		d.awaitConnections(1)
		equal(d.t, "the database exists before the pod is Ready", d.exists(), false)
		d.setReady("postgres-0", true)
	}
	apply.wait().ok()
	equal(d.t, "the database exists", d.exists(), true)
}

func (d database) uninstall(p project) {
	p.planIsEmpty()
	p.destroy()
	equal(d.t, "the database exists after destroy", d.exists(), false)
	eventually(d.t, "no tunnel is left", func() bool { return len(p.tunnels()) == 0 })
}

func TestPostgresInOneApply(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		d := newDatabase(t)
		p := checkOut(t, engine, "postgres-tunnel").with(d.vars...).init()
		d.install(p, engine, "apply", "-auto-approve")

		// With wait = "0", `external` has long returned when a connection fails.
		d.setReady("postgres-0", false)
		p.write("quick_override.tf", `module "tunnel" { connection_wait = "1s" }`)
		eventually(t, "the apply's tunnel has ended", func() bool { return len(p.tunnels()) == 0 })
		p.tf("plan").fails(1, "svc/postgres port 5432 was not reachable", "pod postgres-0: Running, not Ready (ProbeSaysSo)")
		p.write("quick_override.tf", "")
		d.setReady("postgres-0", true)
		d.uninstall(p)
	})
}

func TestPostgresFromASavedPlan(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		d := newDatabase(t)
		p := checkOut(t, engine, "postgres-tunnel").with(d.vars...).init()
		p.write("output.tf", `output "address" { value = module.tunnel.address }`)
		p.tf("plan", "-out=db.tfplan").ok()
		planned := decode[struct {
			Changes map[string]struct{ After string } `json:"output_changes"`
		}](t, p.tf("show", "-json", "db.tfplan").ok()).Changes["address"].After
		eventually(t, "the plan's tunnel has ended", func() bool { return isFree(planned) })

		p = p.handOver("db.tfplan")
		p.write("output.tf", `output "address" { value = module.tunnel.address }`)
		squatter := must(net.Listen("tcp", planned))(t)
		p.run("kubemint", "run", "--plan", "db.tfplan", "--", engine, "apply", "db.tfplan").fails(1, "module.tunnel", "is not free")
		check(t, squatter.Close())

		d.install(p, "kubemint", "run", "--plan", "db.tfplan", "--", engine, "apply", "db.tfplan")
		equal(t, "the port is free after the run", isFree(planned), true)
		d.uninstall(p.with(d.vars...))
	})
}

func TestPostgresFromASavedPlanInTheEphemeralForm(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		d := newDatabase(t)
		ephemeral := func() project {
			p := checkOut(t, engine, "postgres-tunnel").with(d.vars...)
			p.write("main.tf", strings.Replace(contents(p.path("main.tf")), `modules/tunnel"`, `modules/tunnel-ephemeral"`, 1))
			return p.init()
		}
		plan := d.m.path("db.tfplan")
		ephemeral().tf("plan", "-out="+plan).ok()
		p := ephemeral()
		d.install(p, engine, "apply", plan)
		d.uninstall(p)
	})
}
