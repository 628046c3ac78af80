//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// The permissions that the manual lists.
var operatorRules = []string{
	"infra.contrib.fluxcd.io terraforms get,patch", " secrets get,list,create,update,delete",
	"coordination.k8s.io leases get,create,update", " pods get", " configmaps get",
}

func TestGlassRebuildsTheRunnerAndEditsTheLiveState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newStage(t, `{"path": "./stacks/app", "workspace": "blue", "tfVarsFiles": ["env/prod.tfvars"],
			"backendConfig": {"secretSuffix": "net", "inClusterConfig": true, "labels": {"team": "core"}},
			"values": {"zone": "${{ .up.zone }}"}, "readInputsFromSecrets": [{"name": "outputs", "as": "up"}],
			"vars": [{"name": "size", "value": 1}], "varsFrom": [{"kind": "Secret", "name": "inputs", "varsKeys": ["pw:password"]}],
			"fileMappings": [{"secretRef": {"name": "inputs", "key": "file"}, "location": "workspace", "path": "keys/one"}],
			"runnerPodTemplate": {"spec": {"env": [{"name": "TF_VAR_region", "valueFrom": {"secretKeyRef": {"name": "inputs", "key": "region"}}}],
				"volumeMounts": [{"mountPath": "/data"}]}}}`)
		s.addSecret("outputs", `{"zone": "z1"}`)
		s.addSecret("inputs", `{"pw": "hunter2 ${x} \"q\"", "file": "mapped-secret", "region": "north-secret"}`)
		s.setStatus(`{"lastAppliedRevision": "main@sha1:old"}`)
		// The label "old" is one that an earlier controller copied from the object.
		const backend = "secret_suffix = \"net\"\nlabels = { team = \"core\", old = \"yes\" }"
		s.seed(engine, `resource "terraform_data" "a" { input = "z1 3 hunter2 $${x} \"q\" north-secret mapped-secret blue" }
resource "terraform_data" "b" { input = "Z1" }`, backend, "TF_WORKSPACE=blue")
		flux := s.publish("v1", "GitRepository", map[string]string{
			"env/prod.tfvars":        "size = 3",
			"stacks/app/main.tf.tpl": `resource "terraform_data" "b" { input = {{ .Values.zone | upper | quote }} }`,
			"stacks/app/terraform.tfstate": `{"version": 4, "serial": 9, "lineage": "committed by mistake",
				"outputs": {"x": {"value": 1, "type": "number"}}}`,
			"stacks/app/a.tf": `variable "values" {}
variable "size" {}
variable "password" {}
variable "region" {}
resource "terraform_data" "a" {
  input = "${var.values.zone} ${var.size} ${var.password} ${var.region} ${file("keys/one")} ${terraform.workspace}"
}`})
		user := unique("ada")
		s.allow(user, operatorRules...)
		flux.allow(user, " pods/portforward get,create", " pods list,watch", " services get", "source.toolkit.fluxcd.io gitrepositories get")
		s = s.as(user).with("TF_DATA_DIR="+t.TempDir(), "TF_WORKSPACE=mine", "KUBE_TOKEN=stray", "KUBEMINT_LOG=log")
		before := s.stored()

		out := s.glass("--", "sh", "-ec", `echo "$KUBEMINT_ENGINE"
			kubectl get terraform app -o jsonpath='{.spec.suspend} {.metadata.annotations}' >&2
			$KUBEMINT_ENGINE plan -detailed-exitcode >&2
			$KUBEMINT_ENGINE state rm terraform_data.b >&2
			$KUBEMINT_ENGINE state mv terraform_data.a terraform_data.c >&2`)
		equal(t, "stdout", out.ok(), engine)
		contains(t, out.stderr, "true {", user, "No changes.", "the source is at main@sha1:new, but the controller last applied main@sha1:old",
			`the volume at "/data"`,
			"moved terraform_data.a to terraform_data.c removed terraform_data.b", "resumed Terraform")
		lacks(t, "the messages", out.stderr+contents(s.m.path("log")), "hunter2", "mapped-secret", "north-secret")
		equal(t, "resources", s.resources("tfstate-blue-net"), []string{"c"})
		equal(t, "state Secrets", len(s.stored()), len(before))
		s.expectLeft("null")
		backups := filesUnder(filepath.Join(s.m.cache(), "backups"))
		equal(t, "backups", len(backups), 1)
		equal(t, "the backup's mode", must(os.Stat(backups[0]))(t).Mode(), 0o600)

		restored := s.runPrinted(out.stderr, "--restore")
		restored.fails(0, "added terraform_data.b moved terraform_data.c to terraform_data.a", "resumed")
		s.expectStored(before)
		s.expectLeft("null")
		equal(t, "the engine after a restore", s.glass("--", "sh", "-c", "echo $KUBEMINT_ENGINE").ok(), engine)
	})
}

func TestGlassKeepsTheOperatorsMachineTheirOwn(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "terraform")
	s.addSecret("files", `{"key": "the runner's key", "rc": "echo taken over"}`)
	s.addSecret("cli", `{"runner.tfrc": "disable_checkpoint = true"}`)
	s.addConfigMap("env", `"data": {"CLOUD": "overridden", "PATH": "/nowhere", "LD_PRELOAD": "/evil.so", "KUBE_TOKEN": "runner"}`)
	s.setSpec(`{"cliConfigSecretRef": {"name": "cli"}, "fileMappings": [
		{"secretRef": {"name": "files", "key": "key"}, "location": "home", "path": "../../.cloud/key"},
		{"secretRef": {"name": "files", "key": "rc"}, "location": "home", "path": ".bashrc"}],
		"runnerPodTemplate": {"spec": {"envFrom": [{"configMapRef": {"name": "env"}}, {"prefix": "X_", "configMapRef": {"name": "env"}},
			{"secretRef": {"name": "absent", "optional": true}}],
			"env": [{"name": "CLOUD", "value": "runner"}, {"name": "KEY_FILE", "value": "/home/runner/.cloud/key"},
				{"name": "REGION", "value": "theirs"},
				{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]}}}`)
	// A cloud's plugin signs in as whoever its environment says.
	plugin := s.Plugin("unused", time.Hour, s.m.path("mints"))
	plugin.Exec.Args, plugin.Exec.Command = nil, s.m.script("plugin",
		`exec lab token "admin-${CLOUD-ada}-$(basename "$HOME")" 1h `+s.m.path("mints"))
	s = s.with("KUBECONFIG="+s.m.write("config", s.kubeconfig(plugin)), "KUBEMINT_STORE=none", "REGION=mine", "TF_CLI_CONFIG_FILE=")

	out := s.inside(`printf %s "$CLOUD|$X_CLOUD|$REGION|$LD_PRELOAD|$KUBE_TOKEN|$(cat ~/.cloud/key)|$(cat "$KEY_FILE")|"
		echo "$(ls -A ~ | grep -c bashrc)|$(cat "$TF_CLI_CONFIG_FILE")"
		kubectl auth whoami -o 'jsonpath={.status.userInfo.username}'`)
	equal(t, "inside", out.ok(),
		"runner|overridden|mine|||the runner's key|the runner's key|0|disable_checkpoint = true\nadmin-ada-"+filepath.Base(s.m.home))
	contains(t, out.stderr, `["KUBE_TOKEN" "LD_PRELOAD" "PATH"], which a cluster may not set`, `["REGION"], since you have set your own`,
		`"NODE", which comes from the pod`, `"~/.bashrc"`)
	s.addStack("other", `{"backendConfig": {"secretSuffix": "app"}}`)
	s.inside("kubemint break-glass other --source-dir . -n "+s.namespace+" -- true").fails(2, "runs inside break-glass")
	equal(t, "a file reached the real home folder", exists(filepath.Join(s.m.home, ".cloud")), false)
	s.expectLeft("null")
}

func TestGlassFindsAKubernetesBackendInHCL(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "tofu")
	s.addConfigMap("backend", `"data": {"secret_suffix": "app"}`)
	block := fmt.Sprintf("backend \"kubernetes\" {\nin_cluster_config = true\nnamespace = %q\nlabels = { added = \"later\" }\n}", s.namespace)
	s.setSpec(`{"backendConfig": {"customConfiguration": %q}, "backendConfigsFrom": [{"kind": "ConfigMap", "name": "backend"}]}`, block)
	s.inside("tofu plan -detailed-exitcode").fails(0, "would not find this state")

	const elsewhere = "the backend's own kubeconfig"
	s.setSpec(`{"backendConfig": {"customConfiguration": null, "configPath": "/home/runner/other"}}`)
	s.inside("tofu plan -detailed-exitcode").fails(0, elsewhere)
	s.setSpec(`{"backendConfig": {"inClusterConfig": true}}`)
	lacks(t, "the messages", s.inside("true").fails(0).stderr, elsewhere)

	s.setSpec(`{"backendConfig": {"disable": true}}`)
	s.inside("true").fails(1, "no remote backend")
	// It is shared through a link, and under a name that is read last.
	s.m.write("checkout/backend.tf", "terraform {\n"+block+"\n}\n")
	s.m.write("checkout/app/main.tf", twoResources)
	check(t, os.Symlink("../backend.tf", s.m.path("checkout/app/zzzzz_override.tf")))
	s.setSpec(`{"path": "app"}`)
	s.inside("tofu state rm terraform_data.a").fails(0, "removed terraform_data.a", "the backup stays in "+s.m.cache())
	equal(t, "resources", s.resources("tfstate-default-app"), []string{"b"})
}

func TestGlassOnAnotherBackend(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		var state atomic.Value
		var refuse atomic.Bool
		state.Store("")
		current := func() string { return state.Load().(string) }
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch _, password, _ := req.BasicAuth(); {
			case password != `s3cret"${x}`:
				w.WriteHeader(http.StatusUnauthorized)
			case req.Method == http.MethodPost && refuse.Load():
				w.WriteHeader(http.StatusConflict)
			case req.Method == http.MethodPost:
				text, _ := io.ReadAll(req.Body)
				state.Store(string(text))
			default:
				_, _ = io.WriteString(w, current())
			}
		}))
		defer server.Close()
		block := fmt.Sprintf("backend \"http\" {\naddress = %q\nusername = \"runner\"\n}", server.URL)
		s := newStage(t, fmt.Sprintf(`{"backendConfig": {"customConfiguration": %q},
			"backendConfigsFrom": [{"kind": "Secret", "name": "backend"}]}`, block))
		s.addSecret("backend", `{"password": "s3cret\"${x}"}`)
		s.m.write("checkout/main.tf", twoResources)
		s.runner(engine, twoResources, block, `TF_HTTP_PASSWORD=s3cret"${x}`).apply().ok()

		s.inside("true").fails(2, "--engine terraform or --engine tofu")
		out := s.inside(engine+" state rm terraform_data.b", "--engine", engine).fails(0, "removed terraform_data.b")
		lacks(t, "the state", current(), "second")
		broken := s.m.write("checkout/broken.tf", `module "m" { source = "./absent" }`)
		s.runPrinted(out.stderr, "--restore").fails(0, "init failed", "added terraform_data.b")
		check(t, os.Remove(broken))
		contains(t, current(), "second")
		s.expectLeft("null")

		s.do(http.MethodPatch, secretsPath+"/backend", `{"stringData": {"pasword": "misspelt-secret"}}`)
		out = s.with("KUBEMINT_LOG=log").inside("true", "--engine", engine).fails(1, "init failed", `"pasword" is not expected`, "resumed")
		lacks(t, "the messages and the log", out.stderr+contents(s.m.path("log")), "misspelt-secret")
		s.do(http.MethodPatch, secretsPath+"/backend", `{"data": {"pasword": null}}`)

		refuse.Store(true)
		s.m.write("checkout/new.tf", `resource "terraform_data" "third" {}`)
		_, advice, _ := strings.Cut(s.inside(engine+" apply -auto-approve", "--engine", engine).fails(1, "stays suspended").stderr, "To fix")
		refuse.Store(false)
		s.runPrinted(advice, "--restore").fails(0, "added terraform_data.third")
		s.expectLeft("null")
	})
}

func TestGlassRefusesWithTheObjectUntouched(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "terraform")
	flux := s.publish("v1", "GitRepository", map[string]string{"main.tf": twoResources})
	refuses := func(s stage, code int, want string, args ...string) {
		t.Helper()
		version := s.object().Metadata.ResourceVersion
		equal(t, "stdout", s.glass(args...).fails(code, want).stdout, "")
		equal(t, "the object's version after "+want, s.object().Metadata.ResourceVersion, version)
		s.expectLeft("null")
	}
	local := []string{"--source-dir=checkout", "--", "true"}

	s.m.run("kubemint", "break-glass", "other", "-n", s.namespace).
		fails(1, "Terraform "+s.namespace+"/other", "not found", "kubectl get terraforms", "v1alpha2")
	s.m.run("kubemint", "break-glass", "../secrets/x").fails(2, "not a valid name")
	for args, want := range map[string]string{
		"terraform plan": "one Terraform object", "--": "no command", "--engine=pulumi": "terraform or tofu", "--resume -- true": "only one of",
		"--restore=": "--restore is empty", "--namespace=": "--namespace is empty", "--restore=checkout/main.tf": "not a backup",
		"--source-dir=nowhere":                     "not a folder",
		"--source-dir=checkout -- no-such-program": "cannot run the command",
	} {
		refuses(s, 2, want, strings.Fields(args)...)
	}
	refuses(s.with("PATH="+filepath.Dir(kubemintPath())), 2, "terraform wrote the state, and is not on PATH", local...)

	for spec, want := range map[string]string{
		`"varsFrom": [{"kind": "Secret", "name": "absent"}]`:    "spec.varsFrom: cannot read Secret " + s.namespace + "/absent",
		`"varsFrom": [{"kind": "Secret", "name": "../pods/x"}]`: "not a valid name",
		`"backendConfig": {"secretSuffix": "never-ran"}`:        "the stack has no state",
		`"backendConfig": {"inClusterConfig": true}`:            "secretSuffix has no default",
		`"path": "absent"`: `the source has no folder "absent"`,
		`"tfVarsFiles": ["../../../../../../../../etc/hostname"]`: "spec.tfVarsFiles",
	} {
		s.setSpec("{%s}", spec)
		refuses(s, map[bool]int{false: 1, true: 2}[want == "not a valid name"], want, local...)
		name, _, _ := strings.Cut(spec, ":")
		s.setSpec("{%s: null}", name)
	}

	const source = "/apis/source.toolkit.fluxcd.io/v1/NS/gitrepositories/repo/status"
	flux.do(http.MethodPatch, source, `{"status": {"artifact": {"digest": "sha256:00"}}}`)
	refuses(s, 1, "its digest is sha256:", "--", "true")
	flux.do(http.MethodPatch, source, `{"status": {"artifact": {"url": "http://app.%s/gone.tar.gz"}}}`, flux.namespace)
	refuses(s, 1, "404 Not Found To use a local checkout instead, pass --source-dir.", "--", "true")

	// Each permission in turn is the one that is missing.
	user := unique("ada")
	limited := s.as(user)
	for _, rule := range []string{"infra.contrib.fluxcd.io terraforms get", " secrets update", " secrets get", " secrets list",
		"coordination.k8s.io leases get", " pods get", "infra.contrib.fluxcd.io terraforms patch"} {
		parts := strings.Split(rule, " ")
		refuses(limited, 1, fmt.Sprintf("cannot %s resource %q", parts[2], parts[1]), local...)
		s.allow(user, rule)
	}
	limited.glass(local...).fails(1, `cannot update resource "leases"`, "resumed")
	limited.expectLeft("null")
}
