package cachekey_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

func newPlugin(t *testing.T, program string) *cachekey.Plugin {
	home := t.TempDir()
	path := testutil.WriteFile(t, filepath.Join(home, program), "binary")
	return &cachekey.Plugin{Path: path, Env: environ.Environment{Dir: home, Vars: environ.Vars{"HOME=" + home, "USERPROFILE=" + home}}}
}

// apply makes changes, which stand between semicolons. Each is an argument (--flag), a file in the home folder
// (path:text), a variable (NAME=value), another folder (cd), or the user's word (env NAME, file PATH).
func apply(t *testing.T, p *cachekey.Plugin, changes string) {
	for change := range strings.SplitSeq(changes, "; ") {
		path, text, isFile := strings.Cut(change, ":")
		verb, word, _ := strings.Cut(change, " ")
		switch {
		case strings.HasPrefix(change, "--"):
			p.Args = append(p.Args, strings.Fields(change)...)
		case isFile:
			testutil.WriteFile(t, filepath.Join(p.Env.Home(), path), text)
		case verb == "cd":
			p.Env.Dir = t.TempDir()
		case verb == "touch":
			testutil.Check(t, os.Chtimes(p.Env.Abs(word), time.Time{}, time.Now().Add(time.Hour)))
		case verb == "env":
			p.Vars = append(p.Vars, word)
		case verb == "file":
			p.Files = append(p.Files, word)
		default:
			p.Env.Vars = append(p.Env.Vars, change)
		}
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
		{"custom", "", "cd", true},
		{"custom", "", "custom:edited program", true},
		{"custom", "", ".aws/credentials:bob", true},
		{"custom", "--key=k.json", "k.json:bob", true},
		{"custom", "--key k.json", "k.json:bob", true},
		{"custom", "TOKEN_FILE=jwt", "jwt:bob", true},
		{"custom", "--log-file=log", "log:a line", false},
		{"custom", "AUDIT_LOG_FILE=log", "log:a line", false},
		{"custom", "CA_PROD_TOKEN_FILE=jwt", "jwt:bob", true},
		{"custom", "--log-reader-key=k.json", "k.json:bob", true},
		{"custom", "token_file=jwt", "jwt:bob", true},
		{"custom", "--key=$HOME/k.json", "k.json:bob", true},
		{"custom", "env DO_*", "do_token=bob", true},
		{"custom", "file ~/.tool; .tool/profiles/current:alice", ".tool/profiles/current:bob", true},
		{"custom", "file $HOME/doctl.yaml", "doctl.yaml:bob", true},
		{"aws", "", "aws_profile=bob", true},
		{"aws", "AWS_SHARED_CREDENTIALS_FILE=$HOME/work", "work:bob", true},
		{"aws", "AWS_CONFIG_FILE=%USERPROFILE%/work", "work:bob", true},
		{"custom", "", "PLUGIN_CLIENT_CERT=random; TF_LOG_PROVIDER=debug", false},
		{"custom", "", "TMUX_PANE=%7; TERM_SESSION_ID=x; VSCODE_IPC_HOOK_CLI=/x; WT_SESSION=x; SSH_TTY=/x", false},
		{"custom", "env DO_*", "cd; ANYTHING=1", false},
		{"custom", "env DO_*", "DO_TOKEN=bob", true},
		{"custom", "file ~/doctl.yaml", "doctl.yaml:bob", true},
		{"custom", "file ~/.doctl", ".doctl/config:bob", true},
		{"custom", "file ~/.oci/config", "OCI_CLI_PROFILE=viewer", true},
		{"custom", "file ~/.oci/config; env KUBEMINT_WRAPPED", "OCI_CLI_PROFILE=viewer", true},
		{"custom", "env DO_*", "KUBEMINT_WRAPPED=user=twin", true},
		{"aws-iam-authenticator", "", "DEFAULT_ROLE=admin", true},
		{"aws-iam-authenticator", "", "KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=prod", true},
		{"gke-gcloud-auth-plugin", "", ".kube/gke_gcloud_auth_plugin_cache:bob", true},
		{"gke-gcloud-auth-plugin", "KUBECONFIG=work/config", "work/gke_gcloud_auth_plugin_cache:bob", true},
		{"kubelogin", "", ".kube/cache/kubelogin/AzurePublicCloud-server.json:bob", true},
		{"kubelogin", "--token-cache-dir tokens", "tokens/any.json:bob", true},
		{"kubelogin", ".kube/cache/kubelogin/auth.json:ada", "touch .kube/cache/kubelogin/auth.json", true},
		{"aws", "", "cd; ANYTHING=1", false},
		{"aws", "", "AWS_PROFILE=bob", true},
		{"aws", "", ".aws/credentials:bob", true},
		{"aws", "", ".aws/sso/cache/session.json:bob", true},
		{"aws", "env OTHER", ".aws/credentials:bob", true},
		{"aws", "AWS_CONFIG_FILE=other", "other:bob", true},
		{"aws", "AWS_WEB_IDENTITY_TOKEN_FILE=jwt", "jwt:bob", true},
		{"aws", ".aws/config:web_identity_token_file = jwt", "jwt:bob", true},
		{"aws", ".aws/config:[default]\ncredential_process = vault", "ANYTHING=1", true},
		{"aws", "aws:#!/bin/sh", "ANYTHING=1", true},
		{"aws", "aws:#!/bin/sh", ".aws/credentials:bob", true},
		{"aws", "aws:#!/usr/bin/env python", "cd", true},
		{"aws.cmd", "", ".aws/credentials:bob", true},
		{"aws.cmd", "", "cd", true},
		{"shims/aws", "", "cd", true},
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
		p := newPlugin(t, tc.program)
		apply(t, p, tc.before)
		before := p.Key().String()
		apply(t, p, tc.change)
		if miss := p.Key().String() != before; miss != tc.miss || before == cachekey.Off {
			t.Errorf("%s with %q, then %q: miss is %v, and the key was %q", tc.program, tc.before, tc.change, miss, before)
		}
	}
}

func TestWhatKubemintCannotSeeIntoIsOpaque(t *testing.T) {
	const profiles = ".aws/config:[profile helped] # note\ncredential_process = helper\n[profile role]\nsource_profile = helped\n[default]"
	for _, tc := range []struct {
		program, changes string
		opaque           bool
	}{
		{"tsh", "", true},
		{"tsh", "file ~/.tsh", false},
		{"tsh", "env TELEPORT_*", false},
		{"aws", "", false},
		{"aws", profiles, false},
		{"aws", profiles + "; AWS_PROFILE=helped", true},
		{"aws", profiles + "; --profile role", true},
		{"aws", profiles + "; --prof=role", true},
		{"aws", profiles + "; --profile role; file ~/.helper", false},
		{"aws", ".aws/credentials:[default]\ncredential_process=helper", true},
		{"aws", ".aws/credentials:[default]\ncredential_process=helper; --profile other", false},
		{"aws", "aws:#!/bin/sh\nexec aws-vault exec $(cat ~/.current)", true},
		{"aws", "aws:#!/usr/bin/python\nimport awscli.clidriver", false},
		{"shims/aws", "", true},
		{"gcloud", ".config/gcloud/configurations/config_default:access_token_file = token", true},
		{"kubelogin", "--oidc-issuer-url=x", true},
	} {
		p := newPlugin(t, tc.program)
		apply(t, p, tc.changes)
		if why := p.Key().With(cachekey.New("narrowed")).WhyOpaque(); (why != "") != tc.opaque {
			t.Errorf("%s with %q: want opaque to be %v", tc.program, tc.changes, tc.opaque)
		}
	}
}

func TestARefreshedSessionChangesTheKeyAndNotItsSettings(t *testing.T) {
	p := newPlugin(t, "aws")
	before := p.Key()
	apply(t, p, ".aws/sso/cache/session.json:refreshed")
	if after := p.Key(); after.String() == before.String() || after.Settings() != before.Settings() {
		t.Errorf("%v became %v", before, after)
	}
}

func TestAnInputThatCannotBeHashedTurnsTheCacheOff(t *testing.T) {
	p := newPlugin(t, "aws")
	apply(t, p, "AWS_CONFIG_FILE="+os.DevNull)
	if p.Key().String() == cachekey.Off {
		t.Error("the null device turns the cache off")
	}
	apply(t, p, ".aws/credentials:")
	testutil.Check(t, os.Truncate(p.Env.Abs(".aws/credentials"), 65<<20))
	key := p.Key()
	settings := key.Settings()
	if key.With(cachekey.New("more")).String() != cachekey.Off || key.Settings() == settings {
		t.Errorf("a file too large to read gives %v", key)
	}
}

func TestATreeFollowsLinksAndEndsInALoop(t *testing.T) {
	root, accounts := t.TempDir(), t.TempDir()
	link, file := filepath.Join(root, "current"), testutil.WriteFile(t, filepath.Join(accounts, "name"), "alice")
	testutil.Check(t, os.Symlink(accounts, link))
	before := cachekey.Tree(root).String()
	testutil.WriteFile(t, file, "bob")
	if after := cachekey.Tree(root).String(); after == before || after == cachekey.Off {
		t.Errorf("%s became %s", before, after)
	}
	testutil.Check(t, os.Symlink(root, filepath.Join(root, "loop")))
	if cachekey.Tree(root).String() != cachekey.Off {
		t.Error("a loop leaves the cache on")
	}
}

func TestCacheEnvRefusesWhatMatchesNothing(t *testing.T) {
	for entry, good := range map[string]bool{"A": true, "DO_*": true, "*": true, "A,B": false, "*_USER": false, "A=b": false, "$A": false} {
		if _, err := cachekey.EnvKey.Parse(`["` + entry + `"]`); (err == nil) != good {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
