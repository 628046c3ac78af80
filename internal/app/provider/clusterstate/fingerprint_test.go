package clusterstate

import (
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
)

func TestWhatTellsTwoClustersApart(t *testing.T) {
	at := func(context string, e Evidence) Fingerprint {
		return Fingerprint{Host: host, Key: "key", Context: context, Evidence: e}
	}
	admin := at("admin", Evidence{UID: "one", Namespace: "apps", NamespaceUID: "apps-1", Plugin: "aaaa"})
	for _, test := range []struct {
		found      Fingerprint
		difference string
		warns      bool
	}{
		{Fingerprint{Host: "moved", Key: "new", Evidence: Evidence{UID: "one", Namespace: "apps", NamespaceUID: "made again"}}, "", false},
		{at("admin", Evidence{UID: "two"}), "kube-system has the UID two, and not one", false},
		{at("tenant", Evidence{Namespace: "apps", NamespaceUID: "apps-1", Plugin: "bbbb"}), "", false},
		{at("admin", Evidence{Namespace: "apps", NamespaceUID: "apps-2"}), "apps has the UID apps-2", false},
		{at("admin", Evidence{Plugin: "aaaa"}), "", true},
		{at("other", Evidence{Plugin: "aaaa"}), `the context is "other" and not "admin"`, true},
		{at("admin", Evidence{Plugin: "bbbb"}), "arguments differ", true},
		{Fingerprint{Host: host, Key: "new"}, "its CA", true},
		{Fingerprint{Host: "moved", Key: "new"}, "its address", true},
	} {
		got := admin.Difference(test.found)
		warns := admin.Unconfirmed(test.found) != nil
		if (got == "") != (test.difference == "") || !strings.Contains(got, test.difference) || warns != test.warns {
			t.Errorf("%+v: got %q and the warning %v", test.found, got, admin.Unconfirmed(test.found))
		}
		if kept := test.found.Keeping(admin); (kept.UID == "one") != (got == "") {
			t.Errorf("%+v: kept the UID %q", test.found, kept.UID)
		}
	}
}

func TestArgumentsThatChooseOnlyTheAccountLeaveTheClusterTheSame(t *testing.T) {
	digest := func(line string) string {
		words := strings.Fields(line)
		return argumentsDigest(plugin.Command{Name: words[0], Args: words[1:]})
	}
	for pair, same := range map[[2]string]bool{
		{"aws eks get-token --cluster-name a --profile admin", "aws eks get-token --cluster-name a"}: true,
		{"aws eks get-token --cluster-name a", "aws eks get-token --cluster-name b"}:                 false,
		{"tsh kube credentials --kube-cluster=a", "tsh kube credentials --kube-cluster=b"}:           false,
		{"sign-in --password first-secret", "sign-in --password second-secret"}:                      true,
	} {
		if (digest(pair[0]) == digest(pair[1])) != same {
			t.Errorf("%q: want %t", pair, same)
		}
	}
}
