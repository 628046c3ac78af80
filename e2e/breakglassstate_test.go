//go:build unix

package e2e

import (
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"testing"
)

func TestGlassOnChunkedState(t *testing.T) {
	t.Parallel()
	r := newRig(t, "{}")
	noise := make([]byte, 600<<10)
	must(rand.NewChaCha8([32]byte{}).Read(noise))(t)
	// The state holds it twice, as input and output.
	main := twoResources + `resource "terraform_data" "big" { input = sensitive(file("` + r.m.write("noise", base64.StdEncoding.EncodeToString(noise)) + `")) }`
	r.seed("terraform", main, "secret_suffix = \"app\"\nlabels = { team = \"core\" }")
	// As when the controller's labels changed before the state grew.
	r.do(http.MethodPatch, statePath, `{"metadata": {"labels": {"old": "yes"}}}`)
	large := r.stored()
	equal(t, "chunks", len(large), 2)

	r.inside("true", "--engine=tofu").fails(2, "OpenTofu reads only the first")
	shrunk := r.inside("terraform plan -detailed-exitcode; terraform state rm terraform_data.big").fails(0, "removed terraform_data.big")
	small := r.stored()
	equal(t, "chunks", len(small), 1)

	grown := r.runPrinted(shrunk.stderr, "--restore").fails(0, "added terraform_data.big")
	r.expectStored(large)
	// The runner finds the new chunk by its own labels.
	contains(t, r.runner("terraform", main, "backend \"kubernetes\" {\nsecret_suffix = \"app\"\nlabels = { team = \"core\" }\nnamespace = \""+r.namespace+"\"\n}").tf("state", "list").ok(), "big")

	// With half a state, the controller must not run.
	torn := r.inside("kubectl delete secret tfstate-default-app-part-1").fails(1, "stays suspended: the state is damaged")
	r.glass("--resume").fails(1, "stays suspended")
	r.runPrinted(torn.stderr, "--restore").fails(0, "kept the damaged state")
	r.expectStored(large)
	r.expectLeft("null")

	r.runPrinted(grown.stderr, "--restore").fails(0, "removed terraform_data.big")
	r.expectStored(small)

	// That name may also be the state of a stack called app-part-1.
	r.do(http.MethodPost, secretsPath, `{"metadata": {"name": "tfstate-default-app-part-1", "labels": {"tfstateSecretSuffix": "app-part-1"}}, "stringData": {"tfstate": "theirs"}}`)
	small = r.stored()
	r.runPrinted(grown.stderr, "--restore").ok()
	r.runPrinted(shrunk.stderr, "--restore").fails(1, "belongs to another stack", "resumed")
	r.expectStored(small)
	r.expectLeft("null")
}

func TestGlassStopsIfTheEngineMissesTheState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		r := seededRig(t, engine)
		const name = "tfstate-default-app"
		before := r.stored()[name]
		redirects := []string{"secret_suffix=elsewhere"}
		if engine == "terraform" {
			// Unguarded, init itself would store an empty state under the same name.
			redirects = append(redirects, `'labels={no="match"}'`)
		}
		for _, redirect := range redirects {
			equal(t, "stdout", r.with("TF_CLI_ARGS_init=-backend-config="+redirect).inside("echo ran").fails(1, "reads an empty state").stdout, "")
			equal(t, "the state is as it was", r.stored()[name] == before, true)
			equal(t, "the lock", r.lockHolder(), "")
			r.expectLeft("null")
		}
		r.do(http.MethodPatch, statePath, `{"metadata": {"labels": {"tfstateWorkspace": null}}}`)
		if out := r.inside("true"); engine == "terraform" {
			out.fails(1, "Terraform would find []", "tfstateWorkspace=default")
		} else {
			out.ok()
		}
	})
}

func TestGlassChoosesTheEngineAndChecksTheBackup(t *testing.T) {
	t.Parallel()
	r := seededRig(t, "terraform")
	// As after an upload by hand.
	r.do(http.MethodPatch, statePath, `{"metadata": {"managedFields": [{}]}}`)
	r.inside("true").fails(2, "not clear which engine wrote the state")
	r.m.run("sh", "-ec", `mkdir bin; ln -s "$(command -v tofu)" "$(command -v sh)" "$0" bin`, kubemintPath()).ok()
	equal(t, "the only engine", r.with("PATH="+r.m.path("bin")).inside("echo $KUBEMINT_ENGINE").ok(), "tofu")
	backup := filesUnder(filepath.Join(r.m.cache(), "backups"))[0]

	r.addStack("other", "{}")
	r.m.run("kubemint", "break-glass", "other", "-n", r.namespace, "--restore", backup).fails(2, "is a backup of")
	// As in another cluster: the same name, but another object and another state.
	r.do(http.MethodDelete, stackPath, "")
	r.do(http.MethodDelete, statePath, "")
	r.addStack("app", "{}")
	r.seed("tofu", `resource "terraform_data" "theirs" {}`, `secret_suffix = "app"`)
	r.glass("--restore", backup).fails(2, "matches neither")
	equal(t, "resources", r.resources("tfstate-default-app"), []string{"theirs"})
	r.glass("--restore", backup, "--force").fails(0, "removed terraform_data.theirs")
	equal(t, "resources", r.resources("tfstate-default-app"), []string{"a", "b"})
	r.expectLeft("null")
}

func TestGlassOnEncryptedState(t *testing.T) {
	t.Parallel()
	const encryption = `key_provider "pbkdf2" "k" {
  passphrase = "correct horse battery"
  iterations = 200000
}
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
state { method = method.aes_gcm.m }`
	r := newRig(t, "{}")
	r.setSpec(`{"runnerPodTemplate": {"spec": {"env": [{"name": "TF_ENCRYPTION", "value": %q}]}}}`, encryption)
	r.seed("tofu", twoResources, `secret_suffix = "app"`, "TF_ENCRYPTION="+encryption)
	before := r.stored()
	out := r.inside("tofu state rm terraform_data.a").fails(0, "the state is encrypted")
	equal(t, "the state changed", r.stored()["tfstate-default-app"] != before["tfstate-default-app"], true)
	r.runPrinted(out.stderr, "--restore").ok()
	r.expectStored(before)
}
