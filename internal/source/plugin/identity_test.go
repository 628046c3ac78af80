package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

// A change is a variable (NAME=value), a file in the home folder (path:text),
// an argument (--flag) or a server (https://…).
func apply(t *testing.T, p *plugin, change string) {
	path, text, isFile := strings.Cut(change, ":")
	switch {
	case strings.HasPrefix(change, "https://"):
		p.in.Cluster.Server = change
	case strings.HasPrefix(change, "--"):
		p.Args = append(p.Args, change)
	case isFile:
		path = filepath.Join(p.in.Place.Root, path)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	default:
		p.in.Place.Env = append(p.in.Place.Env, change)
	}
}

func TestKeyChangesWithTheAccountAndNothingElse(t *testing.T) {
	for _, tc := range []struct {
		program, before, change string
		miss                    bool
	}{
		{"custom", "", "ANYTHING=1", true},
		{"custom", "", "PLUGIN_ACCOUNT=bob", true},
		{"custom", "", "--user=bob", true},
		{"custom", "", "https://other", true},
		{"custom", "", "custom:edited", true},
		{"custom", "", "PLUGIN_CLIENT_CERT=random", false},
		{"custom", "", "TF_LOG_PROVIDER=debug", false},
		{"aws", "", "ANYTHING=1", false},
		{"aws", "", "AWS_PROFILE=bob", true},
		{"aws", "", ".aws/credentials:bob", true},
		{"aws", "", ".aws/sso/cache/session.json:bob", true},
		{"aws", "AWS_CONFIG_FILE=other", "other:bob", true},
		{"aws", "AWS_WEB_IDENTITY_TOKEN_FILE=jwt", "jwt:bob", true},
		{"aws", ".aws/config:credential_process = vault", "ANYTHING=1", true},
		{"aws", "aws:#!/bin/sh", "ANYTHING=1", true},
		{"gke-gcloud-auth-plugin", "", "ANYTHING=1", false},
		{"gke-gcloud-auth-plugin", "", ".config/gcloud/configurations/config_default:bob", true},
		{"gcloud", "CLOUDSDK_CONFIG=[sdk]", "[sdk]/configurations/config_default:bob", true},
		{"kubelogin", "", "ANYTHING=1", false},
		{"kubelogin", "", "AAD_LOGIN_METHOD=spn", true},
		{"kubelogin", "", ".azure/azureProfile.json:bob", true},
		{"kubelogin", "--client-certificate=cert.pfx", "cert.pfx:bob", true},
		{"kubelogin", "--oidc-issuer-url=x", "ANYTHING=1", true},
		{"az", "AZURE_CONFIG_DIR=az-home", "az-home/azureProfile.json:bob", true},
	} {
		home := t.TempDir()
		p := &plugin{path: filepath.Join(home, tc.program), in: source.Input{Place: spec.Place{Root: home, Env: spec.Env{"HOME=" + home, "USERPROFILE=" + home}}}}
		apply(t, p, tc.program+":binary")
		apply(t, p, tc.before)
		before := p.key()
		apply(t, p, tc.change)
		if miss := p.key() != before; miss != tc.miss {
			t.Errorf("%s with %q, then %q: miss is %v", tc.program, tc.before, tc.change, miss)
		}
	}
}

func TestTranscriptBlanksSecretsSplitAcrossWrites(t *testing.T) {
	var live strings.Builder
	tr := &transcript{secrets: []string{"hunter2", "hunter2-long", "on"}, live: &live}
	for _, piece := range []string{"key hunt", "er2-long is wrong\n\x1b[2J\n", `{"access_token": "abc"} eyJhbGc.eyJzdWI.c2ln`} {
		_, _ = tr.Write([]byte(piece))
	}
	tr.close()
	if want := "key [redacted] is wrong\n\\x1b[2J\n{[redacted]} [redacted]\n"; live.String() != want {
		t.Errorf("got %q", live.String())
	}
}
