//go:build unix

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
)

func TestGlassOnChunkedState(t *testing.T) {
	t.Parallel()
	s := newStage(t, "{}")
	noise := make([]byte, 600<<10)
	must(rand.NewChaCha8([32]byte{}).Read(noise))(t)
	// The state holds it twice, as input and output.
	main := twoResources + `resource "terraform_data" "big" { input = sensitive(file("` +
		s.m.write("noise", base64.StdEncoding.EncodeToString(noise)) + `")) }`
	s.seed("terraform", main, "secret_suffix = \"app\"\nlabels = { team = \"core\" }")
	// As when the controller's labels changed before the state grew.
	s.do(http.MethodPatch, statePath, `{"metadata": {"labels": {"old": "yes"}}}`)
	large := s.stored()
	equal(t, "chunks", len(large), 2)

	s.inside("true", "--engine=tofu").fails(2, "OpenTofu reads only the first")
	shrunk := s.inside("terraform plan -detailed-exitcode; terraform state rm terraform_data.big").fails(0, "removed terraform_data.big")
	small := s.stored()
	equal(t, "chunks", len(small), 1)

	grown := s.runPrinted(shrunk.stderr, "--restore").fails(0, "added terraform_data.big")
	s.expectStored(large)
	// The runner finds the new chunk by its own labels.
	backend := fmt.Sprintf("backend \"kubernetes\" {\nsecret_suffix = \"app\"\nlabels = { team = \"core\" }\nnamespace = %q\n}", s.namespace)
	contains(t, s.runner("terraform", main, backend).tf("state", "list").ok(), "big")

	// With half a state, the controller must not run.
	torn := s.inside("kubectl delete secret tfstate-default-app-part-1").fails(1, "stays suspended: the state is damaged")
	s.glass("--resume").fails(1, "stays suspended")
	s.glass("--resume", "--force").fails(0, "resumed")
	s.inside("true").fails(1, "the state is damaged", "--restore")
	s.runPrinted(torn.stderr, "--restore").fails(0, "kept the damaged state")
	s.expectStored(large)
	s.expectLeft("null")

	s.runPrinted(grown.stderr, "--restore").fails(0, "removed terraform_data.big")
	s.expectStored(small)

	// That name may also be the state of a stack called app-part-1.
	s.do(http.MethodPost, secretsPath, `{"metadata": {"name": "tfstate-default-app-part-1", "labels": {"tfstateSecretSuffix": "app-part-1"}},
		"stringData": {"tfstate": "theirs"}}`)
	small = s.stored()
	s.runPrinted(grown.stderr, "--restore").ok()
	s.runPrinted(shrunk.stderr, "--restore").fails(1, "belongs to another stack", "resumed")
	s.expectStored(small)
	s.expectLeft("null")
}

// killAfterWrites serves the API through a proxy. It kills the job that it is
// handed once the server has taken that job's nth change to a Secret.
func (s stage) killAfterWrites() (flags []string, arm func(n int, start func() *job) *job) {
	var mu sync.Mutex
	var left int
	var victim *job
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.CA.Certificate))
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.Host()))(s.t))
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(resp *http.Response) error {
		mu.Lock()
		defer mu.Unlock()
		if resp.Request.Method != http.MethodGet && strings.Contains(resp.Request.URL.Path, "/secrets") {
			left--
			if left == 0 {
				return victim.cmd.Process.Kill()
			}
		}
		return nil
	}
	server := httptest.NewTLSServer(proxy)
	s.t.Cleanup(server.Close)
	flags = []string{"--host", server.URL, "--insecure", "--token-file", s.m.write("token", s.token("admin-ada")), "--no-wait"}
	return flags, func(n int, start func() *job) *job {
		mu.Lock()
		defer mu.Unlock()
		left, victim = n, start()
		return victim
	}
}

func TestGlassRestoreKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	s := newStage(t, "{}")
	runner := s.runner("terraform", twoResources,
		fmt.Sprintf("backend \"kubernetes\" {\nsecret_suffix = \"app\"\nnamespace = %q\n}", s.namespace))
	runner.apply().ok()
	text := must(tfstate.Decompress([]byte(s.stored()["tfstate-default-app"])))(t)
	// Terraform skips a field that it does not know.
	backup := func(padding int) string {
		noise := make([]byte, padding)
		must(rand.NewChaCha8([32]byte{}).Read(noise))(t)
		padded := fmt.Appendf(nil, `{"padding": "%s", %s`, base64.StdEncoding.EncodeToString(noise), text[1:])
		location := &tfstate.Location{Namespace: s.namespace, Workspace: "default", Suffix: "app"}
		b := tfstate.Backup{Object: s.namespace + "/app", Location: location,
			Copy: tfstate.Copy{Engine: "terraform", Data: tfstate.Compress(padded)}}
		path := s.m.path(unique("backup"))
		check(t, b.Save(path))
		return path
	}
	small, large := backup(0), backup(2<<20) // one Secret, and three

	flags, arm := s.killAfterWrites()
	with := func(args ...string) []string { return slices.Concat(flags, args) }
	for _, backups := range [][2]string{{small, large}, {large, small}} {
		for writes := 1; writes <= 3; writes++ {
			s.glass(with("--restore", backups[0])...).ok()
			killed := arm(writes, func() *job { return s.m.start("", "kubemint", s.args(with("--restore", backups[1])...)...) })
			equal(t, "the restore's ending", fmt.Sprint(killed.cmd.Wait()), "signal: killed")
			// Each state on the way is whole, so none needs to stay suspended.
			s.glass(with("--resume")...).fails(0, "resumed")
			contains(t, runner.tf("state", "list").ok(), "terraform_data.a")
		}
	}
	s.expectLeft("null")
}

func TestGlassRefusesAnEngineThatDoesNotSuitTheStack(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "terraform")
	text := must(tfstate.Decompress([]byte(s.stored()["tfstate-default-app"])))(t)
	text = regexp.MustCompile(`"terraform_version": ?"[^"]*"`).ReplaceAll(text, []byte(`"terraform_version": "1.3.9"`))
	s.do(http.MethodPatch, statePath, `{"data": {"tfstate": %q}}`, base64.StdEncoding.EncodeToString(tfstate.Compress(text)))
	s.m.write("checkout/checked.tf", "variable \"x\" {\ndefault = 1\nvalidation {\ncondition = var.x > 0\nerror_message = \"No.\"\n}\n}")
	const apply = "terraform apply -auto-approve"
	lacks(t, "the messages", s.inside(apply).fails(2, "terraform 1.3.9 wrote the state", "--force").stderr, "suspended")
	forced := s.inside(apply, "--force", "--no-wait").fails(1, "stays suspended: the runner cannot read the state")
	s.runPrinted(forced.stderr, "--restore").fails(0, "resumed")

	s.setSpec(`{"backendConfig": {"secretSuffix": "vpc-eu-west-1"}}`)
	s.seed("tofu", twoResources, `secret_suffix = "vpc-eu-west-1"`)
	lacks(t, "the messages", s.inside("true", "--engine=terraform").fails(2, "refuses the backend's secret_suffix").stderr, "suspended")
	s.expectLeft("null")
}

func TestGlassStopsIfTheEngineMissesTheState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := seededStage(t, engine)
		const name = "tfstate-default-app"
		before := s.stored()[name]
		redirects := []string{"secret_suffix=elsewhere"}
		if engine == "terraform" {
			// Unguarded, init itself would store an empty state under the same name.
			redirects = append(redirects, `'labels={no="match"}'`)
		}
		for _, redirect := range redirects {
			equal(t, "stdout", s.with("TF_CLI_ARGS_init=-backend-config="+redirect).inside("echo ran").fails(1, "reads an empty state").stdout, "")
			equal(t, "the state is as it was", s.stored()[name] == before, true)
			equal(t, "the lock", s.lockHolder(), "")
			s.expectLeft("null")
		}
		s.do(http.MethodPatch, statePath, `{"metadata": {"labels": {"tfstateWorkspace": null}}}`)
		if out := s.inside("true"); engine == "terraform" {
			out.fails(1, "Terraform would find []", "tfstateWorkspace=default")
		} else {
			out.ok()
		}
	})
}

func TestGlassChoosesTheEngineAndChecksTheBackup(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "terraform")
	// As after an upload by hand.
	s.do(http.MethodPatch, statePath, `{"metadata": {"managedFields": [{}]}}`)
	s.inside("true").fails(2, "not clear which engine wrote the state")
	s.m.run("sh", "-ec", `mkdir bin; ln -s "$(command -v tofu)" "$(command -v sh)" "$0" bin`, kubemintPath()).ok()
	equal(t, "the only engine", s.with("PATH="+s.m.path("bin")).inside("echo $KUBEMINT_ENGINE").ok(), "tofu")
	backup := filesUnder(filepath.Join(s.m.cache(), "backups"))[0]

	s.addStack("other", "{}")
	s.m.run("kubemint", "break-glass", "other", "-n", s.namespace, "--restore", backup).fails(2, "is a backup of")
	// As in another cluster: the same name, but another object and another state.
	s.do(http.MethodDelete, stackPath, "")
	s.do(http.MethodDelete, statePath, "")
	s.addStack("app", "{}")
	s.seed("tofu", `resource "terraform_data" "theirs" {}`, `secret_suffix = "app"`)
	s.glass("--restore", backup).fails(2, "matches neither")
	equal(t, "resources", s.resources("tfstate-default-app"), []string{"theirs"})
	s.glass("--restore", backup, "--force").fails(0, "removed terraform_data.theirs")
	equal(t, "resources", s.resources("tfstate-default-app"), []string{"a", "b"})
	s.expectLeft("null")
}

func TestGlassOnEncryptedState(t *testing.T) {
	t.Parallel()
	const encryption = `key_provider "pbkdf2" "k" {
  passphrase = "correct horse battery"
  iterations = 200000
}
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
state { method = method.aes_gcm.m }`
	s := newStage(t, "{}")
	s.setSpec(`{"runnerPodTemplate": {"spec": {"env": [{"name": "TF_ENCRYPTION", "value": %q}]}}}`, encryption)
	s.seed("tofu", twoResources, `secret_suffix = "app"`, "TF_ENCRYPTION="+encryption)
	before := s.stored()
	out := s.inside("tofu state rm terraform_data.a").fails(0, "the state is encrypted")
	equal(t, "the state changed", s.stored()["tfstate-default-app"] != before["tfstate-default-app"], true)
	s.runPrinted(out.stderr, "--restore").ok()
	s.expectStored(before)
}

func TestGlassOpensAStackThatFailsInit(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := seededStage(t, engine)
		// No provider can be installed, and no registry is asked.
		s = s.with("TF_CLI_CONFIG_FILE=" + s.m.write("offline.tfrc",
			fmt.Sprintf("provider_installation {\nfilesystem_mirror { path = %q }\n}", t.TempDir())))
		const state = `$KUBEMINT_ENGINE -chdir="$KUBEMINT_STATE_DIR" `

		// The cause is in the state, where no checkout can mend it.
		s.inside(state+"state replace-provider -auto-approve terraform.io/builtin/terraform example.invalid/gone/terraform").
			fails(0, "changed terraform_data.a")
		s.inside(state+"state replace-provider -auto-approve example.invalid/gone/terraform terraform.io/builtin/terraform").
			fails(0, "warning: "+engine+" init failed", "example.invalid/gone/terraform", "changed terraform_data.a")

		s.m.write("checkout/broken.tf", `module "m" { source = "./absent" }`)
		before := s.stored()
		s.inside(state+"apply -auto-approve -var only_state_commands_work_here=yes").fails(1, "a plan would destroy everything")
		s.inside(engine+" apply -auto-approve").fails(1, "resumed")
		equal(t, "stdout", s.with("TF_CLI_ARGS_init=-backend-config=secret_suffix=elsewhere").inside("echo ran").
			fails(1, "reads an empty state").stdout, "")
		equal(t, "the state is as it was", s.stored()["tfstate-default-app"] == before["tfstate-default-app"], true)

		s.inside(state+"state rm terraform_data.a; rm broken.tf; "+engine+" init; "+engine+" state mv terraform_data.b terraform_data.c").
			fails(0, "Unreadable module directory", "moved terraform_data.b to terraform_data.c removed terraform_data.a")
		equal(t, "resources", s.resources("tfstate-default-app"), []string{"c"})
		s.expectLeft("null")
	})
}
