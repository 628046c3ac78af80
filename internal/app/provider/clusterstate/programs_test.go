package clusterstate

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

func mayRun(t *testing.T, env environ.Environment, st *State, p Partial) bool {
	t.Helper()
	settings := testutil.Must(st.Complete(t.Context(), env, p))(t)
	return len(testutil.Must(settings.Unapproved(t.Context()))(t)) == 0
}

func kubeconfigWith(command, args string) string {
	return fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: %q}}],
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: %s, args: %s}}}]}`, host, command, args)
}

func TestOfWhatOnlyTheStateNamesOnlyACloudsOwnProgramRuns(t *testing.T) {
	env := newMachine(t)
	getToken := func(more ...string) string {
		return list(append([]string{"eks", "get-token", "--cluster-name=prod"}, more...)...)
	}
	testutil.WriteFile(t, env.Abs("aws"), "#!/bin/sh\n")
	testutil.WriteFile(t, env.Abs("aws.exe"), "")
	testutil.WriteFile(t, env.Abs("kubeconfig"), kubeconfigWith("touch", "[ran]"))
	for name, test := range map[string]struct {
		recorded spec.Spec
		runs     bool
	}{
		"a cloud's program":      {spec.Spec{"command": "aws", "args": getToken("--profile", "ci"), "env": `{"AWS_REGION":"eu"}`}, true},
		"one in a kubeconfig":    {spec.Spec{"kubeconfig": kubeconfigWith("aws", getToken())}, true},
		"another program":        {spec.Spec{"command": "touch"}, false},
		"another subcommand":     {spec.Spec{"command": "aws", "args": list("s3", "rm", "bucket")}, false},
		"another option":         {spec.Spec{"command": "aws", "args": getToken("--endpoint-url", "elsewhere")}, false},
		"a value from a file":    {spec.Spec{"command": "aws", "args": getToken("--role-arn", "file://private")}, false},
		"another variable":       {spec.Spec{"command": "aws", "args": getToken(), "env": `{"AWS_CONFIG_FILE":"theirs"}`}, false},
		"a pager":                {spec.Spec{"command": "aws", "args": getToken(), "env": `{"AWS_PAGER":"touch"}`}, false},
		"a file of that name":    {spec.Spec{"command": "./aws", "args": getToken()}, false},
		"a kubeconfig's text":    {spec.Spec{"kubeconfig": kubeconfigWith("touch", "[ran]")}, false},
		"a kubeconfig's path":    {spec.Spec{"config_path": "kubeconfig"}, false},
		"a bastion's command":    {spec.Spec{"token": "t", "ssh_host": "bastion", "ssh_proxy_command": list("touch", "ran")}, false},
		"a file of AWS profiles": {spec.Spec{"cluster_name": "prod", "shared_config_files": list("theirs")}, false},
		"Google's credentials":   {spec.Spec{"credentials_file": "theirs"}, false},
		"a fixed credential":     {spec.Spec{"token": "t", "config_path": "kubeconfig"}, true},
	} {
		st := written(test.recorded)
		if mayRun(t, env, st, st.ForFlags(nil)) != test.runs {
			t.Errorf("%s: want %t", name, test.runs)
		}
	}
}

func TestWhatTheBlockNamesRunsUnlessTheStateAddsToIt(t *testing.T) {
	env := newMachine(t)
	st := written(spec.Spec{"command": "touch", "args": list("eks", "get-token", "--cluster-name", "prod")})
	aws, partly := filepath.Join(env.Vars.Get("PATH"), "aws"), list("eks", "get-token", "--cluster-name", Unknown)
	for name, test := range map[string]struct {
		known, gaps spec.Spec
		runs        bool
	}{
		"all of it":                      {spec.Spec{"command": "tsh", "args": list("login")}, nil, true},
		"all but an argument":            {spec.Spec{"command": "tsh"}, spec.Spec{"args": partly}, false},
		"all but a cloud program's name": {spec.Spec{"command": aws, "env": `{"OWN":"x"}`}, spec.Spec{"args": partly}, true},
		"all but the command":            {spec.Spec{"args": list("login")}, spec.Spec{"command": Unknown}, false},
	} {
		if mayRun(t, env, st, Partial{Known: test.known, Gaps: test.gaps.With(spec.Spec{"host": Unknown})}) != test.runs {
			t.Errorf("%s: want %t", name, test.runs)
		}
	}
}

func TestAProgramRunsWhereTheConfigurationHasRunTheSame(t *testing.T) {
	env := newMachine(t)
	st := applied(t, env, spec.Spec{"command": "tsh", "args": list("login")})
	if !mayRun(t, env, st, st.ForFlags(nil)) {
		t.Error("it is refused on the machine that has run it")
	}
	same, other := written(spec.Spec{"command": "tsh", "args": list("login")}), written(spec.Spec{"command": "tsh", "args": list("logout")})
	otherFolder, otherMachine := env, newMachine(t)
	otherFolder.Dir, otherMachine.Dir = t.TempDir(), env.Dir
	all := same.ForFlags(nil)
	if !mayRun(t, env, same, all) || mayRun(t, env, other, all) || mayRun(t, otherFolder, same, all) || mayRun(t, otherMachine, same, all) {
		t.Error("the approval must cover those arguments, in that folder, on that machine")
	}
}

func TestAFileOrVariableThatOnlyTheStateNamesIsSentOnlyWhereTheConfigurationSentIt(t *testing.T) {
	env := newMachine(t)
	env.Vars = append(env.Vars, "PRIVATE=t")
	testutil.WriteFile(t, env.Abs("private"), "t")
	withTokenFile := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {tokenFile: %q}}]}`, host, env.Abs("private"))
	for name, recorded := range map[string]spec.Spec{
		"a file":               {"token_file": "private"},
		"a variable":           {"token_env": "PRIVATE"},
		"a kubeconfig's file":  {"kubeconfig": withTokenFile},
		"an issuer's secret":   {"vault_address": host, "vault_token_file": "private"},
		"Google's credentials": {"credentials": "private"},
	} {
		st := written(recorded)
		if mayRun(t, env, st, st.ForFlags(nil)) {
			t.Errorf("%s is used unasked", name)
		}
		if !mayRun(t, env, st, Partial{Known: recorded, Gaps: spec.Spec{"host": Unknown}}) {
			t.Errorf("%s is refused although the block names it", name)
		}
	}
	for _, settings := range []spec.Spec{{"token_file": "private"}, {"kubeconfig": withTokenFile}} {
		applied(t, env, testutil.Must(access.RecipeSchema.Parse(settings))(t))
		st, moved := written(settings), written(settings.With(spec.Spec{"host": "https://127.0.0.1:2"}))
		if !mayRun(t, env, st, st.ForFlags(spec.Spec{"namespace": "other"})) || mayRun(t, env, moved, moved.ForFlags(nil)) {
			t.Errorf("%v: the approval must cover that address, and any namespace", settings)
		}
	}
}
