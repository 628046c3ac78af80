package kubeconfig_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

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
		var before, after runtime.MemStats
		text := withContexts(n)
		runtime.ReadMemStats(&before)
		parse(t, text)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(100), allocated(1000); many > 15*few {
		t.Errorf("100 contexts take %d bytes, and 1,000 take %d", few, many)
	}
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
