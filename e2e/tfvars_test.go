//go:build unix

package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"testing"
)

func (s stage) tfvars(args ...string) outcome {
	s.t.Helper()
	return s.m.run("kubemint", append([]string{"tfvars", "app", "-n", s.namespace}, args...)...)
}

func TestTfvarsFollowsTheController(t *testing.T) {
	t.Parallel()
	s := newStage(t, `{"readInputsFromSecrets": [{"name": "outputs", "as": "up"}],
		"values": {"id": "${{ .up.id }}", "second": "${{ index .up.zones 1 }}"},
		"vars": [{"name": "list", "value": [1, {"a": true}]}, {"name": "shadowed", "value": "vars"},
			{"name": "unread", "valueFrom": {"secretKeyRef": {"name": "all", "key": "plain"}}}],
		"varsFrom": [
			{"kind": "Secret", "name": "all"},
			{"kind": "Secret", "name": "some", "varsKeys": ["old:new", "no_such_key"]},
			{"kind": "ConfigMap", "name": "map", "varsKeys": ["shadowed", "binary", "skipped"]},
			{"kind": "Secret", "name": "absent", "optional": true, "varsKeys": ["blank"]},
			{"kind": "ConfigMap", "name": "absent", "optional": true}]}`)
	s.addSecret("outputs", `{"id": "vpc-1", "zones": "[\"a\", \"b\"]", "zones__type": "[\"list\", \"string\"]"}`)
	s.addSecret("all", `{"plain": "${not} \"code\"\n", "shadowed": "secret", "number": "1"}`)
	s.addSecret("some", `{"old": "renamed", "unlisted": "x"}`)
	s.addConfigMap("map", `"data": {"shadowed": "map"}, "binaryData": {"binary": "Ynl0ZXM="}`)
	version := s.object().Metadata.ResourceVersion

	printed := s.tfvars()
	equal(t, "variables", decode[any](t, printed.ok()),
		decode[any](t, `{"values": {"id": "vpc-1", "second": "b"}, "list": [1, {"a": true}], "unread": null,
		"plain": "${not} \"code\"\n", "number": "1", "shadowed": "map", "new": "renamed", "no_such_key": "", "binary": "bytes", "blank": ""}`))
	equal(t, "stderr", printed.stderr, "")

	file := s.m.write("terraform.tfvars.json", "old")
	check(t, os.Chmod(file, 0o644))
	equal(t, "stdout", s.tfvars("-o", file).ok(), "")
	equal(t, "the file", contents(file), printed.stdout)
	equal(t, "its mode", must(os.Stat(file))(t).Mode(), 0o600)
	s.m.write("main.tf", `variable "plain" {}`)
	for _, engine := range []string{"terraform", "tofu"} {
		contains(t, s.m.input("base64encode(var.plain)", engine, "console").ok(), base64.StdEncoding.EncodeToString([]byte("${not} \"code\"\n")))
	}
	equal(t, "the object's version", s.object().Metadata.ResourceVersion, version)

	check(t, os.Symlink(file, s.m.path("link")))
	s.tfvars("-o", "link").fails(2, "not a regular file")
	s.tfvars("-o", "").fails(2, "--output is empty")
	s.do(http.MethodPatch, secretsPath+"/outputs", `{"stringData": {"id": "top\"secret"}}`)
	lacks(t, "the error", s.tfvars("-o", file).fails(1, "spec.values: it is not JSON").stderr, "top")
	equal(t, "the file after a failure", contents(file), printed.stdout)
}

// The runner may well read what the operator may not, so the variables would differ.
func TestTfvarsDoesNotTakeForbiddenForAbsent(t *testing.T) {
	t.Parallel()
	s := newStage(t, `{"varsFrom": [{"kind": "Secret", "name": "inputs", "optional": true}]}`)
	user := unique("ada")
	s.allow(user, "infra.contrib.fluxcd.io terraforms get")
	equal(t, "stdout", s.as(user).tfvars().fails(1, `cannot get resource "secrets"`).stdout, "")
}

func TestTfvarsReadsVariableFiles(t *testing.T) {
	t.Parallel()
	s := newStage(t, `{"path": "app", "vars": [{"name": "a", "value": "vars"}, {"name": "c", "value": "vars"}], "tfVarsFiles": ["one.tfvars",
		"/env/two.tfvars.json"]}`)
	s.publish("v1beta2", "OCIRepository", map[string]string{
		"one.tfvars": "a = { n = 12345678901234567890, l = [\"$${x}\", null] }\nb = 1", "env/two.tfvars.json": `{"b": "${kept}"}`,
	})
	temp := t.TempDir()
	contains(t, s.with("TMPDIR="+temp).tfvars().ok(),
		`{ "a": { "l": [ "${x}", null ], "n": 12345678901234567890 }, "b": "${kept}", "c": "vars" }`)
	equal(t, "files left", filesUnder(temp), nil)

	s.m.write("checkout/one.tfvars", "a = top_secret")
	lacks(t, "the error", s.tfvars("--source-dir=checkout").fails(1, "one.tfvars:1,5").stderr, "top_secret")
}
