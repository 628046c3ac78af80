//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// grant lets a user do these things to all that is in c's namespace, and to that namespace itself, but to no other.
func (c cluster) grant(user string, verbs ...string) {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/NS/"
	c.do(http.MethodPost, rbac+"roles", `{"metadata": {"name": %q}, "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["%s"]}]}`,
		user, strings.Join(verbs, `", "`))
	c.do(http.MethodPost, rbac+"rolebindings", `{"metadata": {"name": %q}, "subjects": [{"kind": "User", "name": %[1]q}],
		"roleRef": {"kind": "Role", "name": %[1]q}}`, user)
}

// users returns the user of each request so far in c's namespace.
func (c cluster) users() (users []string) {
	for _, r := range must(c.Audit())(c.t) {
		if strings.Contains(r.RequestURI, "/namespaces/"+c.namespace+"/") {
			users = append(users, r.User.Username)
		}
	}
	return users
}

// usersDuring returns who makes requests in c's namespace while step runs.
func (c cluster) usersDuring(step func()) []string {
	before := len(c.users())
	step()
	return slices.Compact(slices.Sorted(slices.Values(c.users()[before:])))
}

// signIn is a plugin that prints the token of the profile that it is given, if the machine has that profile.
const signIn = `token=$(cat "$HOME/profile-$1") || exit 1
printf '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$token"`

// plainMap is the cheapest workload.
const plainMap = `
variable "namespace" {}
resource "kubernetes_config_map_v1" "plain" {
  metadata {
    name      = "plain"
    namespace = var.namespace
  }
}
`

func TestOneIdentityPlansAnotherAppliesAndAThirdUsesTheStack(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		const secret = "an-ephemeral-argument"
		c := sharedCluster(t)
		c.grant("reader", "get", "list")
		c.grant("colleague", "get")
		runner := func(profile string) project {
			p := providerProject(t, engine, "test").on(c, secret)
			p.write(filepath.Join(p.home, "profile-"+profile), c.token(profile))
			p.script("sign-in", signIn)
			p.write("main.tf", wiring+workloads+strings.Replace(pendingHost, "token                  = var.token", `namespace = var.namespace
  exec {
    command = "./sign-in"
    args    = [terraform.applying ? "admin" : "reader", "-t", var.token]
  }`, 1))
			return p.init()
		}
		reader, admin := runner("reader"), runner("admin")
		planAndApply := func(variables ...string) {
			planners := c.usersDuring(func() { lacks(t, "the plan", reader.with(variables...).tf("plan", "-out=plan").ok(), "Warning") })
			admin.write("plan", contents(reader.path("plan")))
			appliers := c.usersDuring(func() { lacks(t, "the apply", admin.tf("apply", "plan").ok(), "Cannot confirm") })
			lacks(t, "who planned", fmt.Sprint(planners), "admin")
			equal(t, "who applied", appliers, []string{"admin"})
			reader.write("terraform.tfstate", contents(admin.path("terraform.tfstate")))
			lacks(t, "the state or the plan", contents(admin.path("terraform.tfstate"))+unzipped(t, admin.path("plan")), secret)
		}
		planAndApply()
		planAndApply("TF_VAR_tag=second", "TF_VAR_greeting=again") // the address is unknown, and the administrator was the last to apply
		equal(t, "greetings", c.greetings("app", "plain"), []string{"again", "again"})

		own := reader.in("../chart")
		own.write("token", c.token("colleague"))
		contains(t, own.run(kubemintPath(), "whoami", "--stack", "../test", "--token-file", "token").ok(), "colleague")

		// Someone who can write the state names another program.
		state := contents(reader.path("terraform.tfstate"))
		changed := strings.NewReplacer(`\"command\":\"./sign-in\"`, `\"command\":\"touch\",\"args\":\"[\\\"ran\\\"]\"`,
			`\"withheld\":[\"args\"],`, "").Replace(state)
		reader.write("terraform.tfstate", changed)
		equal(t, "who planned", c.usersDuring(func() { reader.tf("plan", "-var=tag=third").ok() }), []string{"reader"})
		reader.run(kubemintPath(), "run", "--stack", ".", "--", "true").fails(1, `only the state says to run "touch"`)
		for _, answer := range []string{"n", "y"} {
			equal(t, "the program has run", exists(reader.path("ran")), false)
			terminal := reader.atTerminal(kubemintPath(), "whoami", "--stack", ".")
			eventually(t, "the question", func() bool { return strings.Contains(terminal.text(), "Allow it?") })
			contains(t, terminal.text(), "touch ran")
			fmt.Fprintln(terminal, answer)
			equal(t, "a program that prints no credential fails", terminal.wait() != nil, true)
		}
		equal(t, "the confirmed program has run", exists(reader.path("ran")), true)
	})
}

func TestAProfileOfOnesOwnPlansAndUsesTheStack(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		c.grant("reader", "get")
		runner := func(profile string) project {
			p := providerProject(t, engine, "test").on(c, "")
			p.write(filepath.Join(p.home, ".aws", "credentials"),
				fmt.Sprintf("[%s]\naws_access_key_id = %[1]s\naws_secret_access_key = secret-of-%[1]s\n", profile))
			p.write("main.tf", wiring+plainMap+strings.Replace(pendingHost, "token                  = var.token", `
  cluster_name = terraform_data.cluster.output.tag == "" ? "" : "demo"
  region       = "eu-west-1"
  namespace    = var.namespace
  profile      = terraform.applying ? "admin" : "reader"`, 1))
			return p.init()
		}
		admin, reader := runner("admin"), runner("reader")
		admin.apply().ok()
		reader.write("terraform.tfstate", contents(admin.path("terraform.tfstate")))
		equal(t, "who planned", c.usersDuring(func() { reader.tf("plan", "-var=tag=second").ok() }), []string{"reader"})
		contains(t, reader.run(kubemintPath(), "whoami", "--stack", ".", "--profile", "reader", "--json").ok(), `"reader"`)
		reader.run(kubemintPath(), "whoami", "--stack", ".").fails(2, `no AWS profile "admin"`)
	})
}

// kubeconfigOf returns a kubeconfig with a context for each token, all for one address.
func (c cluster) kubeconfigOf(host, current string, tokens map[string]string) string {
	config := api.NewConfig()
	config.CurrentContext = current
	config.Clusters["shared"] = &api.Cluster{Server: host, CertificateAuthorityData: []byte(c.CA.Certificate)}
	for name, token := range tokens {
		config.AuthInfos[name] = &api.AuthInfo{Token: token}
		config.Contexts[name] = &api.Context{Cluster: "shared", AuthInfo: name}
	}
	return string(must(clientcmd.Write(*config))(c.t))
}

// The gateway is like Teleport's: all its clusters have one address and CA, and the credential chooses among them.
func TestClustersBehindOneGatewayAreToldApart(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		a := sharedCluster(t)
		b := a.another()
		a.grant("tenant", "*")
		b.grant("tenant", "*")
		tokens := map[string]string{"admin": a.token("admin"), "a": a.token("tenant"), "b": b.token("tenant"), "deleted": "of-a-deleted-cluster"}
		toB := b.forwarder()
		host := a.behind(func(w http.ResponseWriter, r *http.Request, toA http.Handler) {
			switch strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") {
			case tokens["b"]:
				toB.ServeHTTP(w, r)
			case tokens["deleted"]:
				http.Error(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 404}`, http.StatusNotFound)
			default:
				toA.ServeHTTP(w, r)
			}
		})
		p := providerProject(t, engine, "test").on(a, "")
		p.write("main.tf", wiring+plainMap+`provider "kubemint" { config_path = "kubeconfig" }`)
		use := func(context string) { p.write("kubeconfig", a.kubeconfigOf(host, context, tokens)) }

		// No namespace can be read, so the context decides.
		use("admin")
		p.init().apply().ok()
		use("b")
		p.apply().fails(1, "at the same address", `the context is "b" and not "admin"`)

		// With a namespace that the tenant may read, its UID decides.
		use("admin")
		p.set("namespace = var.namespace", `wait = "1s"`)
		p.apply().ok()
		use("a")
		p.planIsEmpty()
		use("b")
		p.apply().fails(1, "its namespace "+a.namespace+" has the UID")
		equal(t, "ConfigMaps in the other cluster", b.configMaps(), nil)

		use("deleted")
		contains(t, p.gone().tf("destroy", "-auto-approve").ok(), "The cluster counts as empty")
	})
}

// The gateway is like Tailscale's in auth mode: it drops the credential and the Impersonate headers, and acts as the caller.
func TestAGatewayThatIgnoresTheLesserIdentityIsRefused(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "deployer"}}`)
	full := c.token("admin-caller")
	host := c.behind(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		r.Header.Del("Impersonate-User")
		r.Header.Set("Authorization", "Bearer "+full)
		forward.ServeHTTP(w, r)
	})
	for _, flag := range []string{"--as=viewer", "--service-account=" + c.namespace + "/deployer"} {
		through := m.with("KUBEMINT_SPEC=" + c.query("host", host, "token", "unused").String())
		through.run("kubemint", "run", flag, "--", "touch", "ran").fails(1, `takes this identity for "admin-caller"`)
		through.run("kubemint", "run", "--proxy", flag, "--", "touch", "ran").fails(1, `takes this identity for "admin-caller"`)
		contains(t, through.run("kubemint", "doctor", flag).fails(1).stdout, "sets the user itself")
		equal(t, "the command ran", exists(m.path("ran")), false)
		m.with("KUBEMINT_SPEC="+c.query("token", full).String()).run("kubemint", "run", flag, "--", "true").ok()
	}
}

func TestDoctorTakesRanchers403ForARejectedCredential(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	host := c.serveTLS(func(w http.ResponseWriter, _ *http.Request) {
		const status = `{"kind": "Status", "message": "\"c-1\" is forbidden: User \"system:unauthenticated\" cannot get resource"}`
		http.Error(w, status, http.StatusForbidden)
	})
	said := newMachine(t).with("KUBEMINT_SPEC="+c.query("host", host, "token", "expired").String()).run("kubemint", "doctor").fails(1).stdout
	contains(t, said, "401")
	lacks(t, "doctor's report", said, "The credential is good")
}

func TestASavedPlanCarriesTheDeclarationThatItsClusterIsGone(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		a := sharedCluster(t)
		b := a.another()
		p := providerProject(t, engine, "test").on(a, a.token("admin"))
		p.write("main.tf", wiring+pendingHost+plainMap)
		p.init().apply().ok()

		p = p.on(b, b.token("admin"))
		p.gone().tf("plan", "-replace=terraform_data.cluster", "-out=plan").ok()
		p.tf("apply", "plan").ok()
		equal(t, "ConfigMaps in the successor", b.configMaps(), []string{"plain"})
		p.planIsEmpty()
	})
}

func TestTurningAClusterOffRemovesWhatIsDestroyedByAPatch(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		c.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": "theirs"}, "data": {"theirs": "stays"}}`)
		p := providerProject(t, engine, "test").on(c, "")
		p.write(filepath.Join(p.home, "profile-admin"), c.token("admin"))
		p.script("sign-in", signIn)
		p.write("main.tf", wiring+`
variable "host" {}
variable "ca" {}
variable "namespace" {}
variable "clusters" { default = 1 }
resource "terraform_data" "cluster" {
  count = var.clusters
  input = { host = var.host, ca = var.ca, name = "prod" }
}
provider "kubemint" {
  host                   = one(terraform_data.cluster[*].output.host)
  cluster_ca_certificate = one(terraform_data.cluster[*].output.ca)
  exec {
    command = "./sign-in"
    args    = ["admin", "--cluster", one(terraform_data.cluster[*].output.name)]
  }
}
resource "kubernetes_config_map_v1_data" "ours" {
  count = var.clusters
  metadata {
    name      = "theirs"
    namespace = var.namespace
  }
  data = { ours = "goes" }
}
resource "kubernetes_labels" "ours" {
  count         = var.clusters
  api_version   = "v1"
  kind          = "ConfigMap"
  field_manager = "labels"
  metadata {
    name      = "theirs"
    namespace = var.namespace
  }
  labels = { ours = "goes" }
}`)
		p.init().apply().ok()
		p.apply("-var=clusters=0").ok()
		left := c.do(http.MethodGet, "/api/v1/NS/configmaps/theirs", "")
		contains(t, left, "stays")
		lacks(t, "the ConfigMap", left, "goes")
	})
}

func TestFollowingTheRemedyForAKubeVariableKeepsTheClusterTheUserAndTheState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, "")
		tokens := map[string]string{"prod": c.token("admin-prod"), "dev": c.token("admin-dev")}
		path := p.write("kubeconfig", c.kubeconfigOf(c.Host(), "dev", tokens))
		p.write("main.tf", workloads)
		before := p.with("KUBE_CONFIG_PATH="+path, "KUBE_CTX=prod")
		before.init().apply().ok()

		// The stack moves to kubemint, and its helm provider still has no block.
		const helm = `provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }`
		p.write("main.tf", workloads+strings.Replace(wiring, helm, `provider "kubemint" {}`, 1))
		before.init().apply().fails(1, `has no provider "helm" block`, "KUBE_CONFIG_PATH as config_path, KUBE_CTX as config_context")
		p.set(`config_path = "kubeconfig"`, `config_context = "prod"`)
		p.apply().fails(1, `has no provider "helm" block`)
		equal(t, "releases in the state", p.state().ids("helm_release"), []string{"app"})
		p.write("helm.tf", helm)
		users := c.usersDuring(func() { contains(t, p.apply("-var=greeting=again").ok(), "2 changed, 0 destroyed") })

		// The other way on, for a variable that something else needs.
		p.set(`config_path = "kubeconfig"`, `config_context = "prod"`, "refuse_kube_env = false")
		users = append(users, c.usersDuring(func() { contains(t, before.apply().ok(), "0 added, 2 changed, 0 destroyed") })...)
		equal(t, "the users", users, []string{"admin-prod", "admin-prod"})
	})
}

func TestFollowingTheRemedyOfAQueryOrOfDoctorKeepsTheUser(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	tokens := map[string]string{"prod": c.token("admin-prod"), "dev": c.token("admin-dev")}
	q := query{"config_path": m.write("kubeconfig", c.kubeconfigOf(c.Host(), "dev", tokens)), "refuse_kube_env": "true"}
	for variable, move := range map[string][2]string{"KUBE_CTX": {"config_context", "prod"}, "KUBE_TOKEN": {"token", tokens["prod"]}} {
		stray, remedy := m.with(variable+"="+move[1]), variable+" as "+move[0]
		stray.external(q).fails(2, remedy)
		contains(t, stray.run("kubemint", "doctor", "--kubeconfig=kubeconfig").stdout, remedy)
		equal(t, "the user", m.whoami(m.external(q.with(move[0], move[1])).result()["kubeconfig_path"]).ok(), "admin-prod")
	}
}
