package kubeconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/kubeconfig"
)

func withContexts(n int) string {
	var b strings.Builder
	for section, format := range map[string]string{
		"clusters": "- name: c%d\n  cluster:\n    server: https://c%[1]d\n    certificate-authority-data: " + strings.Repeat("AAAA", 350) + "\n",
		"contexts": "- name: c%d\n  context: {cluster: c%[1]d, user: c%[1]d}\n",
		"users":    "- name: c%d\n  user: {token: t%[1]d}\n",
	} {
		b.WriteString(section + ":\n")
		for i := range n {
			fmt.Fprintf(&b, format, i)
		}
	}
	return b.String()
}

func parse(t testing.TB, text string) {
	if c, err := kubeconfig.Parse(text, "", "c7"); err != nil || c.User.Token != "t7" {
		t.Fatal(c.Name, err)
	}
}

// Allocation stands in for time, which BenchmarkParse shows.
func TestWorkIsLinearInTheContexts(t *testing.T) {
	allocated := func(n int) uint64 {
		text := withContexts(n)
		return testutil.Allocated(func() { parse(t, text) })
	}
	if few, many := allocated(100), allocated(1000); many > 15*few {
		t.Errorf("100 contexts take %d bytes, and 1,000 take %d", few, many)
	}
}

func TestErrorsNameTheFieldAndQuoteNoValue(t *testing.T) {
	bomb := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 2000) + "]"
	for text, want := range map[string]string{
		"apiVersion: v1\nkind: config":              "its kind must be Config",
		"apiVersion: v2\nkind: Config":              "its apiVersion must be v1",
		"contexts: [{name: 2024}]":                  "contexts.name must be text, so put that number in quotes",
		"users: [{name: u, user: {token: 123456}}]": "users.user.token must be text",
		"clusters: SECRET":                          "clusters has a value of the wrong type (string)",
		bomb:                                        "its YAML aliases make it larger than 64 MiB",
	} {
		_, err := kubeconfig.Parse(text, "", "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "123456") {
			t.Errorf("%.50q: got %v", text, err)
		}
	}
	parse(t, "extensions: [{name: a, extension: &e {b: c}}, {name: d, extension: *e}]\n"+withContexts(8))
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n, " contexts"), func(b *testing.B) {
			text := withContexts(n)
			for b.Loop() {
				parse(b, text)
			}
		})
	}
}

// What is read can be written, and then holds no secret.
func FuzzParse(f *testing.F) {
	f.Add("current-context: c0\n" + strings.ReplaceAll(withContexts(1), "t0", "SECRET"))
	f.Add("  current-context: c\n  contexts: [{name: c, context: {cluster: c}}]\n  clusters: [{name: c, cluster: {server: a}}]")
	f.Add("users: &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := kubeconfig.Parse(text, t.TempDir(), "")
		if err != nil {
			return
		}
		if data, err := kubeconfig.Render(c); err == nil {
			if again, err := kubeconfig.Parse(string(data), "", ""); err != nil || again.User.Token != "" || len(again.User.ClientKeyData) > 0 {
				t.Errorf("%s gives %v", data, err)
			}
		}
	})
}

func TestAChoiceReplacesTheContextsClusterAndUser(t *testing.T) {
	for choice, want := range map[kubeconfig.Choice]string{
		{Context: "c0", User: "c1"}:    "https://c0 t1",
		{Context: "c0", Cluster: "c1"}: "https://c1 t0",
		{Cluster: "c1", User: "c0"}:    "https://c1 t0",
		{Context: "c0", User: "typo"}:  `it has no user "typo"; choose from ["c0" "c1"]`,
		{Cluster: "typo", User: "c0"}:  `it has no cluster "typo"; choose from ["c0" "c1"]`,
	} {
		c, err := choice.Parse(withContexts(2), "")
		got := c.Cluster.Server + " " + c.User.Token
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%+v gives %s", choice, got)
		}
	}
}
