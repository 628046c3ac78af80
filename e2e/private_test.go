//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
	"github.com/kubemint/kubemint/internal/testutil"
)

const privateSpec = `
  config_path     = var.config
  ssh_host        = var.bastion
  ssh_host_key    = var.host_key
  ssh_private_key = var.private_key
`

const privateByProvider = wiring + `
variable "private_key" { ephemeral = true }
provider "kubemint" {` + privateSpec + `}
ephemeral "kubemint_tunnel" "app" {
  cluster   = module.cluster.ref
  namespace = var.namespace
  target    = "svc/app"
  port      = 80
}
locals { tunnel = ephemeral.kubemint_tunnel.app.address }
`

const privateByModules = `
variable "private_key" { sensitive = true }
module "access" {
  source = "../../modules/cluster"` + privateSpec + `}
module "tunnel" {
  source    = "../../modules/tunnel"
  namespace = var.namespace
  target    = "svc/app"
  port      = 80` + privateSpec + `}
provider "helm" { kubernetes = module.access.kubernetes }
locals { tunnel = module.tunnel.address }
`

// privateStack stops between its workloads and the rest, until the file $MARK is gone.
const privateStack = workloads + `
variable "config" {}
variable "bastion" {}
variable "host_key" {}
resource "terraform_data" "halfway" {
  depends_on = [helm_release.app, kubernetes_config_map_v1.plain]
  provisioner "local-exec" { command = "touch $MARK; while [ -e $MARK ]; do sleep 0.05; done" }
}
resource "helm_release" "later" {
  name       = "later"
  namespace  = var.namespace
  chart      = "../chart"
  depends_on = [terraform_data.halfway]
}
resource "kubernetes_config_map_v1" "last" {
  metadata {
    name      = "last"
    namespace = var.namespace
  }
  depends_on = [terraform_data.halfway]
}
resource "terraform_data" "through_the_tunnel" {
  triggers_replace = var.greeting
  depends_on       = [terraform_data.halfway]
  provisioner "local-exec" { command = "echo name | socat -t 120 - TCP:${local.tunnel} >reached" }
}
`

func TestAPrivateClusterThroughTheProvider(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := providerProject(t, engine, "test")
		p.write("main.tf", privateByProvider+privateStack)
		applyPrivately(t, p, engine, "apply", "next.tfplan")
	})
}

func TestAPrivateClusterThroughTheModules(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := checkOut(t, engine, "test")
		p.write("main.tf", privateByModules+privateStack)
		p.write("kubernetes.tf", contents(p.path("../one-apply/kubernetes.tf")))
		applyPrivately(t, p, "kubemint", "run", "--plan", "next.tfplan", "--", engine, "apply", "next.tfplan")
	})
}

// applyPrivately applies p while the bastion boots and reboots, and then a saved plan on a wiped machine.
func applyPrivately(t *testing.T, p project, applySaved ...string) {
	s, b := newSite(t).withApp(), newBastion(t)
	config, mark := s.m.write("config", s.kubeconfig(&api.AuthInfo{Token: s.token("admin")})), s.m.path("mark")
	p.machine = b.isolate(p.machine).with("TF_VAR_config="+config, "TF_VAR_namespace="+s.namespace, "MARK="+mark,
		"TF_VAR_bastion="+b.login(), "TF_VAR_host_key="+b.hostKey.Public, "TF_VAR_private_key="+b.userKey.Private)
	p.whoami(config).fails(1, "refused")

	apply := p.init().start("", p.engine, "apply", "-auto-approve")
	time.Sleep(10 * time.Second)
	b.start()
	apply.until("the apply is halfway", func() bool { return exists(mark) })
	shown := strings.Join(b.commandLines(), "\n")
	contains(t, shown, p.engine+" apply")
	b.stop()
	s.m.run("rm", mark).ok()
	time.Sleep(3 * time.Second)
	b.start()
	out := apply.wait()
	contains(t, out.ok(), "Apply complete!")
	equal(t, "the pod behind the tunnel", contents(p.path("reached")), "one\n")
	equal(t, "ConfigMaps", s.configMaps(), []string{"app", "last", "later", "plain"})
	b.expectNothingLeft()

	kubeconfigs := filesUnder(p.path(".terraform/kubemint"))
	equal(t, "there is a kubeconfig", len(kubeconfigs) > 0, true)
	for _, path := range kubeconfigs {
		shown += contents(path)
	}
	shown += out.stdout + out.stderr + p.tf("plan", "-var=greeting=again", "-out=next.tfplan").ok()
	lacks(t, "a command line, a kubeconfig or the log", shown, b.secret())

	p = p.moveTo("next.tfplan")
	contains(t, p.run(applySaved[0], applySaved[1:]...).ok(), "1 added, 2 changed, 1 destroyed")
	equal(t, "the pod behind the saved plan's tunnel", contents(p.path("reached")), "one\n")
	b.expectNothingLeft()
}

// A privateSite is a site whose machine is behind a bastion.
type privateSite struct {
	site
	b    *bastion
	user string
}

func newPrivateSite(t *testing.T) privateSite {
	s := privateSite{site: newSite(t).withApp(), b: newBastion(t), user: unique("admin")}
	s.m = s.b.isolate(s.m).with("KUBECONFIG=" + s.m.write("config", s.kubeconfig(&api.AuthInfo{Token: s.token(s.user)})))
	s.m.write("key", s.b.userKey.Private)
	return s
}

// kubemint runs a command with the bastion's flags. Those in args come later, and win.
func (s privateSite) kubemint(command string, args ...string) outcome {
	s.t.Helper()
	return s.m.run("kubemint", slices.Concat([]string{command, "--ssh-host", s.b.login(), "--ssh-private-key-file=key"}, args)...)
}

func TestEveryCommandWorksThroughABastion(t *testing.T) {
	t.Parallel()
	s := newPrivateSite(t)
	s.b.start()
	s.m.write(s.m.home+"/.ssh/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", s.b.port, s.b.hostKey.Public))
	whoami := []string{"--", "kubectl", "auth", "whoami"}
	contains(t, s.kubemint("run", whoami...).ok(), s.user)
	contains(t, s.kubemint("run", append([]string{"--proxy"}, whoami...)...).ok(), s.user)
	contains(t, s.kubemint("run", append([]string{"--all-contexts"}, whoami...)...).ok(), s.user)
	contains(t, s.kubemint("whoami").ok(), s.user)
	contains(t, s.kubemint("doctor").ok(), "ssh-forward", "the bastion reaches "+s.Address(), "client-go runs kubemint")
	equal(t, "the pod", s.kubemint("run", "-n", s.namespace, "--forward=APP=svc/app:80", "--",
		"sh", "-c", `echo name | socat -t 60 - TCP:$APP`).ok(), "one")

	kubeconfig := s.kubemint("kubeconfig").ok()
	equal(t, "kubectl's user, with nothing started beforehand", s.m.whoami(kubeconfig).ok(), s.user)
	contains(t, s.m.run("kubemint", "whoami", "--kubeconfig", kubeconfig).ok(), s.user)
	s.kubemint("kubeconfig", "--insecure").fails(2, "insecure is refused")

	// Nothing resolves this name. The program stands in for a cloud's, and checks what it is told.
	carry := s.m.script("carry", `[ "$1" = "i-0abc:22; id" ] && exec socat - UNIX:`+s.b.socket())
	name, _, _ := strings.Cut(s.b.login(), "@")
	contains(t, s.m.run("ssh-agent", "sh", "-ec", `ssh-add -q key; exec "$@"`, "-", "kubemint", "run", "--ssh-host="+name+"@i-0abc",
		"--ssh-accept-new", "--ssh-proxy-command="+carry, "--ssh-proxy-command=%h:%p; id", "--", "kubectl", "auth", "whoami").ok(), s.user)
	s.b.expectNothingLeft()
}

func TestABastionsFaultsAreToldApart(t *testing.T) {
	t.Parallel()
	s := newPrivateSite(t)
	failingStep := func(args ...string) string {
		type step struct{ Name, Status string }
		report := decode[struct{ Steps []step }](t, s.kubemint("doctor", append(args, "--json", "--ssh-accept-new")...).fails(1).stdout)
		return report.Steps[slices.IndexFunc(report.Steps, func(s step) bool { return s.Status == "failed" })].Name
	}
	equal(t, "with no bastion", failingStep(), "tcp")
	s.b.start("AllowTcpForwarding no")
	equal(t, "with forwarding forbidden", failingStep(), "ssh-forward")
	s.b.stop()
	s.b.start()
	equal(t, "with no server", failingStep("--kubeconfig=config", fmt.Sprint("--host=127.0.0.1:", testutil.FreePort())), "ssh-reach")
	equal(t, "with a wrong key", failingStep("--ssh-private-key-file="+s.m.write("other", hoptest.NewKey(t).Private)), "ssh-login")

	s.b.stop()
	known := s.b.hostKey
	s.b.hostKey = hoptest.NewKey(t)
	s.b.start()
	equal(t, "with a changed host key", failingStep(), "ssh-host")
	fingerprint := strings.Fields(s.m.input(s.b.hostKey.Public, "ssh-keygen", "-lf", "-").ok())[1]
	s.kubemint("run", "--ssh-host-key="+known.Public, "--", "true").fails(1, "has changed", fingerprint)
	contains(t, s.b.log(), "Connection from")
	lacks(t, "sshd's log", s.b.log(), "publickey", "Accepted key")
	for _, r := range must(s.Audit())(t) {
		equal(t, "a credential reached the server", r.User.Username == s.user, false)
	}
}

func TestGlassThroughABastion(t *testing.T) {
	t.Parallel()
	s, b := seededStage(t, "terraform"), newBastion(t).start()
	s.m = b.isolate(s.m)
	s.inside("$KUBEMINT_ENGINE state rm terraform_data.b",
		"--ssh-host", b.login(), "--ssh-host-key", b.hostKey.Public, "--ssh-private-key-file", s.m.write("key", b.userKey.Private)).ok()
	equal(t, "resources", s.resources("tfstate-default-app"), []string{"a"})
	s.expectLeft("null")
	b.expectNothingLeft()
}
