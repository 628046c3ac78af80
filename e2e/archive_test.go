//go:build unix

package e2e

import (
	"archive/zip"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

// developer returns a machine with the real Go caches and no network for modules.
func developer(t testing.TB) machine {
	m := newMachine(t)
	m.timeout = 18 * time.Minute // three systems, on a cold cache
	m.env = append(os.Environ(), "GOPROXY=off", "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GIT_CONFIG_GLOBAL=/dev/null")
	if _, measuring := t.(*testing.B); measuring {
		return m
	}
	// The Makefile's QUICK, whose build cache this shares.
	return m.with("GOGC=400", "GOFLAGS=-trimpath '-gcflags=all=-N -l -dwarf=false'")
}

// staticBinary builds kubemint without the race detector, and for a benchmark as a release is built.
func staticBinary(t testing.TB) string {
	m := developer(t)
	m.run("go", "build", "-C", repo, "-ldflags=-s -w", "-o", m.path("built"), "./cmd/kubemint").ok()
	// Copied, as an installer does: the pages that the linker wrote count twice as resident.
	m.run("cp", "built", "kubemint").ok()
	return m.path("kubemint")
}

// deployWith does the main job with only this binary and this module.
func deployWith(t *testing.T, binary, module string) {
	c, m := sharedCluster(t), newMachine(t)
	system := strings.SplitN(os.Getenv("PATH"), ":", 2)[1] // less the binary that the other tests use
	p := project{machine: m.with("PATH="+filepath.Dir(binary)+":"+system, "TF_VAR_token="+c.token("admin-"+c.namespace)), engine: "terraform"}
	p.write("main.tf", fmt.Sprintf(`variable "token" {}
module "access" {
  source                 = %q
  host                   = %q
  cluster_ca_certificate = %q
  token                  = var.token
}
provider "helm" { kubernetes = module.access.kubernetes }
resource "helm_release" "app" {
  name      = "app"
  namespace = %q
  chart     = %q
}`, module, c.Host(), c.CA.Certificate, c.namespace, filepath.Join(repo, "examples", "chart")))
	p.init().apply().ok()
	equal(t, "greetings", c.greetings("app"), []string{"hello"})
	equal(t, "writers", c.writers(), []string{"admin-" + c.namespace})
}

// adoptWith follows the README on a machine that has only a release's programs, Terraform and the helm provider.
func adoptWith(t *testing.T, kubemint string) {
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("TF_CLI_CONFIG_FILE="+m.write("empty.tfrc", ""), "PATH="+pathWithoutKubemint())
	const helm = "registry.terraform.io/hashicorp/helm"
	own := filepath.Join(m.home, ".terraform.d/plugins", helm)
	m.run("sh", "-ec", `mkdir -p "$1" && cp -Rs "$0"/. "$1"`, labPath("mirror/"+helm), own).ok()
	m.write("kubeconfig", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
	m.write("main.tf", fmt.Sprintf(`provider "helm" {
  kubernetes = { config_path = "kubeconfig" }
}
resource "helm_release" "app" {
  name      = "app"
  namespace = %q
  chart     = %q
}`, c.namespace, filepath.Join(repo, "examples", "chart")))
	m.run(kubemint, "install").ok()
	m.run(kubemint, "adopt", "--write").ok()
	contains(t, project{machine: m, engine: "terraform"}.init().apply().ok(), "kubemint_endpoint.main", "2 added")
	equal(t, "greetings", c.greetings("app"), []string{"hello"})
}

// published returns the URL of a git repository that has this checkout under the tag v1.2.3.
func published(dev machine) string {
	origin := dev.in("origin")
	origin.run("sh", "-ec", `tar -C "$0" --exclude=./.git --exclude=./.lab --exclude=./bin --exclude=./dist -cf - . | tar -xf - --no-same-owner
		git init -q && git add . && git -c user.name=lab -c user.email=lab@example.com commit -qm "As it stands" && git tag v1.2.3`, repo).ok()
	return "file://" + origin.dir
}

func TestAnInstallWithGo(t *testing.T) {
	t.Parallel()
	const module = "github.com/kubemint/kubemint"
	dev := developer(t)
	url := published(dev)
	// git is sent to the local repository, and the real module cache serves the libraries to an empty one.
	libraries := "file://" + filepath.Join(dev.run("go", "env", "GOMODCACHE").ok(), "cache", "download")
	installer := dev.with("GOBIN="+dev.path("gobin"), "GOMODCACHE="+dev.path("modules"), "GOPROXY="+libraries, "GOSUMDB=off",
		"GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+url+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	installer.run("nice", "-n", "19", "go", "install", "-modcacherw", module+"/cmd/...@v1.2.3").ok()

	contains(t, dev.run(dev.path("gobin/kubemint"), "version").ok(), "kubemint v1.2.3")
	adoptWith(t, dev.path("gobin/kubemint"))
	deployWith(t, dev.path("gobin/kubemint"), "git::"+url+"//modules/cluster?ref=v1.2.3")
}

func TestAnInstallFromTheArchives(t *testing.T) {
	t.Parallel()
	dev := developer(t)
	dev.run("git", "clone", "-q", published(dev), "clone").ok()
	clone := dev.in("clone")
	release(clone, ".goreleaser.yaml")
	dist := clone.in("dist")
	equal(t, "archives with a good checksum", strings.Count(dist.run("sha256sum", "--check", "checksums.txt").ok(), ": OK"), 3)
	var systems []string
	for _, binary := range must(filepath.Glob(dist.path("kubemint_*/kubemint*")))(t) {
		settings := query{}
		for _, s := range must(buildinfo.ReadFile(binary))(t).Settings {
			settings[s.Key] = s.Value
		}
		systems = append(systems, settings["GOOS"]+"/"+settings["GOARCH"]+" cgo="+settings["CGO_ENABLED"])
	}
	equal(t, "systems", systems, []string{"darwin/arm64 cgo=0", "linux/" + runtime.GOARCH + " cgo=0", "windows/amd64 cgo=0"})

	opt := dev.in("opt dir")
	opt.run("tar", "--strip-components=1", "-xf", must(filepath.Glob(dist.path("*_linux_" + runtime.GOARCH + ".tar.gz")))(t)[0]).ok()
	contains(t, opt.run(opt.path("kubemint"), "version").ok(), "kubemint v1.2.3")
	contains(t, contents(opt.path("man/man1/kubemint-doctor.1")), ".TH", "--json")
	contains(t, contents(opt.path("completions/_kubemint")), "#compdef kubemint")
	program := must(elf.Open(opt.path("kubemint")))(t)
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	deployWith(t, opt.path("kubemint"), opt.path("modules/cluster"))

	adoptWith(t, opt.path("kubemint"))
	releaseProvider(t, clone, opt.path("modules/cluster-state"))
}

// release runs goreleaser for three of the six systems. `make lint` has compiled
// those, and each other one would take minutes.
func release(clone machine, config string) {
	const six = "goos: [linux, darwin, windows]\n    goarch: [amd64, arm64]"
	three := "targets: [linux_" + runtime.GOARCH + ", darwin_arm64, windows_amd64]"
	text := contents(clone.path(config))
	equal(clone.t, "builds for all six systems in "+config, strings.Count(text, six), 1)
	narrowed := clone.write("../"+config, strings.Replace(text, six, three, 1))
	// At low priority: the other tests have tokens that run out.
	clone.run("nice", "-n", "19", "goreleaser", "release", "--snapshot", "--parallelism=2", "--config", narrowed).ok()
}

// releaseProvider builds the provider's files, and uses one from a root module's own mirror, as a hosted runner would.
func releaseProvider(t *testing.T, clone machine, module string) {
	release(clone, ".goreleaser.provider.yaml")
	dist := clone.in("dist/provider")
	sums := must(filepath.Glob(dist.path("terraform-provider-kubemint_1.2.3*_SHA256SUMS")))(t)[0]
	prefix := strings.TrimSuffix(filepath.Base(sums), "SHA256SUMS")
	archive := prefix + "linux_" + runtime.GOARCH + ".zip"
	equal(t, "the provider's files with a good checksum", strings.Fields(dist.run("sha256sum", "--check", sums).ok()),
		[]string{
			prefix + "darwin_arm64.zip:", "OK",
			archive + ":", "OK",
			prefix + "manifest.json:", "OK",
			prefix + "windows_amd64.zip:", "OK",
		})

	c, m := sharedCluster(t), newMachine(t)
	files := must(zip.OpenReader(dist.path(archive)))(t)
	defer files.Close()
	name := "terraform-provider-kubemint_v" + strings.Split(prefix, "_")[1]
	// Written by a child, for the reason that machine.script gives.
	m.input(string(must(fs.ReadFile(files, name))(t)), "sh", "-c", `cat >"$0" && chmod +x "$0"`, name).ok()
	m.run(m.path(name), "install", "--dir", "terraform.d/plugins").ok()
	m.write("main.tf", fmt.Sprintf(`terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint", version = "1.2.3" }
  }
}
provider "kubemint" {
  host                   = %q
  cluster_ca_certificate = %q
  token_env              = "TOKEN"
}
module "cluster" { source = %q }`, c.Host(), c.CA.Certificate, module))
	m = m.with("TF_CLI_CONFIG_FILE="+m.write("empty.tfrc", ""), "PATH="+pathWithoutKubemint(), "TOKEN="+c.token("admin"))
	contains(t, project{machine: m, engine: "terraform"}.init().apply().ok(), "1 added")
}
