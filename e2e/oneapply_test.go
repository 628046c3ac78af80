//go:build unix

package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/kubemint/kubemint/e2e/lab"
)

// oneApply checks out the example, and returns a way to get the cluster it makes.
func oneApply(t *testing.T, engine string) (project, func() cluster) {
	clusters := t.TempDir()
	p := checkOut(t, engine, "one-apply").with("TF_VAR_clusters=" + clusters)
	dirs := func() []string { return must(filepath.Glob(filepath.Join(clusters, "*")))(t) }
	t.Cleanup(func() {
		for _, dir := range dirs() {
			p.run("lab", "down", dir).ok()
		}
	})
	return p, func() cluster {
		return cluster{Cluster: must(lab.Load(dirs()[0]))(t), t: t, namespace: "default"}
	}
}

func (c cluster) refusals() (refused, all int) {
	requests := must(c.Audit())(c.t)
	for _, r := range requests {
		if r.ResponseStatus.Code == http.StatusUnauthorized {
			refused++
		}
	}
	return refused, len(requests)
}

func (c cluster) greetings(names ...string) (got []string) {
	for _, name := range names {
		got = append(got, decode[struct{ Data query }](c.t, c.do(http.MethodGet, "/api/v1/NS/configmaps/"+name, "")).Data["greeting"])
	}
	return got
}

// The example pauses for 33 s in all, and its tokens last 8 s.
func TestOneApplyOutlastsItsTokens(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p, made := oneApply(t, engine)
		p.init().apply().ok()
		c, names := made(), []string{"first", "from-helm", "from-helmfile", "last"}
		equal(t, "greetings", c.greetings(names...), []string{"hello", "hello", "hello", "hello"})
		if mints := lines(filepath.Join(c.Dir, "mints")); mints < 4 {
			t.Errorf("%d tokens were minted, want at least 4", mints)
		}
		p.planIsEmpty()

		p.wipe()
		p.planIsEmpty()
		p.wipe()
		p = p.with("TF_VAR_greeting=again", "TF_VAR_cluster_tag=changed")
		contains(t, p.apply().ok(), "terraform_data.cluster: Modifications complete")
		equal(t, "greetings", c.greetings(names...), []string{"again", "again", "again", "again"})

		p.wipe()
		before, deleted := len(must(c.Audit())(t)), 0
		p.destroy()
		for _, r := range must(c.Audit())(t)[before:] {
			if r.Verb == "delete" && r.ResponseStatus.Code == http.StatusOK && filepath.Base(filepath.Dir(r.RequestURI)) == "configmaps" {
				deleted++
			}
		}
		equal(t, "ConfigMaps deleted", deleted, len(names))
		if refused, all := c.refusals(); refused > 0 || all == 0 {
			t.Errorf("%d of %d requests were refused", refused, all)
		}
	})
}

// The control for the test above. A provider with a token skips its exec block.
func TestOneApplyFailsOnAStaticToken(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p, made := oneApply(t, engine)
		p.write("static.tf", `data "external" "static" {
  program = ["kubemint", "external"]
  query   = { kubeconfig = local.kubeconfig, include_credentials = true }
}`)
		p.write("static_override.tf", `provider "kubernetes" { token = data.external.static.result.token }`)
		// A first token that is sure to outlive the start of the providers.
		p.init().apply("-var=token_life=20s").fails(1, "Unauthorized", "kubernetes_config_map_v1.last")
		c := made()
		equal(t, "greetings", c.greetings("first"), []string{"hello"})
		if refused, _ := c.refusals(); refused == 0 {
			t.Error("the audit log shows no 401")
		}
	})
}
