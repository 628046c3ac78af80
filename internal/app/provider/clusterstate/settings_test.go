package clusterstate

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

// host is never contacted.
const host = "https://127.0.0.1:1"

// newMachine has programs that do nothing on its PATH.
func newMachine(t *testing.T) environ.Environment {
	bin := t.TempDir()
	for _, name := range []string{"aws", "aws-iam-authenticator", "tsh", "touch", "nc"} {
		testutil.WriteFile(t, filepath.Join(bin, name), "#!/bin/sh\n")
		testutil.WriteFile(t, filepath.Join(bin, name+".exe"), "")
	}
	vars := environ.Vars{environ.CacheDirVar + "=" + filepath.Join(t.TempDir(), "cache"), environ.StoreVar + "=file", "PATH=" + bin}
	return environ.Environment{Dir: t.TempDir(), Vars: vars, Executable: "/no/provider"}
}

func open(t *testing.T, r access.Request) *access.Access {
	t.Helper()
	a := testutil.Must(access.Open(t.Context(), r))(t)
	t.Cleanup(a.Close)
	return a
}

// applied returns the state that an apply with these settings leaves, and leaves the rest on the machine.
func applied(t *testing.T, env environ.Environment, settings spec.Spec) *State {
	t.Helper()
	a := open(t, access.Request{Spec: spec.Spec{"host": host}.With(settings), Env: env})
	st := New(env, "").Of(a, Address(a), false)
	testutil.Check(t, st.Owner().Keep(t.Context(), a))
	return st
}

// written returns a state with whatever settings its writer likes.
func written(settings spec.Spec) *State {
	return &State{Record: Record{Host: host, Spec: spec.Spec{"host": host}.With(settings), ClusterKey: spec.JSON([]string{host, "name"})}}
}

func list(items ...string) string { return spec.JSON(items) }

func expectSettings(t *testing.T, name string, st *State, p Partial, want spec.Spec) {
	t.Helper()
	got, err := st.Complete(t.Context(), newMachine(t), p)
	if err != nil || !maps.Equal(got.Spec, spec.Spec{"host": host}.With(want)) {
		t.Errorf("%s: got %v, %v; want %v", name, got.Spec, err, want)
	}
}

func TestTheStateSuppliesOnlyWhatIsUnknown(t *testing.T) {
	for name, test := range map[string]struct{ recorded, known, gaps, want spec.Spec }{
		"a known value": {spec.Spec{"profile": "admin"}, spec.Spec{"profile": "reader"}, nil, spec.Spec{"profile": "reader"}},
		"a null":        {spec.Spec{"profile": "admin", "region": "eu"}, nil, spec.Spec{"region": Unknown}, spec.Spec{"region": "eu"}},
		"an element, by its position": {spec.Spec{"args": list("admin", "prod")}, nil,
			spec.Spec{"args": list("reader", Unknown)}, spec.Spec{"args": list("reader", "prod")}},
		"an element, by its option": {spec.Spec{"args": list("--profile", "admin", "--name", "prod")}, nil,
			spec.Spec{"args": list("--name", Unknown, "--profile", "reader")}, spec.Spec{"args": list("--name", "prod", "--profile", "reader")}},
		"an element of a shorter list": {spec.Spec{"args": list("--profile", "admin", "--name", "prod")}, nil,
			spec.Spec{"args": list("--name", Unknown)}, spec.Spec{"args": list("--name", "prod")}},
		"an entry": {spec.Spec{"env": `{"A":"admin","B":"prod","C":"theirs"}`}, nil,
			spec.Spec{"env": spec.JSON(spec.Spec{"A": "reader", "B": Unknown})}, spec.Spec{"env": `{"A":"reader","B":"prod"}`}},
		"a token comes before exec": {spec.Spec{"token": "t"}, spec.Spec{"command": "aws"},
			spec.Spec{"token": Unknown, "args": list(Unknown)}, spec.Spec{"token": "t"}},
		"unless it was empty": {spec.Spec{"command": "tsh"}, spec.Spec{"command": "aws"},
			spec.Spec{"token": Unknown}, spec.Spec{"command": "aws"}},
	} {
		expectSettings(t, name, written(test.recorded), Partial{Known: test.known, Gaps: test.gaps.With(spec.Spec{"host": Unknown})}, test.want)
	}
	for _, gaps := range []spec.Spec{
		{"args": list("a", Unknown)}, {"args": list("--last", Unknown)}, {"env": spec.JSON(spec.Spec{"B": Unknown})},
	} {
		_, err := written(spec.Spec{"args": list("a", "b", "--last")}).Complete(t.Context(), newMachine(t), Partial{Gaps: gaps})
		testutil.Fails(t, err, 1, "has nothing in its place")
	}
}

func TestFlagsThatNameASourceBorrowNothingThatChoosesAnAccount(t *testing.T) {
	eks := spec.Spec{"cluster_name": "prod", "region": "eu", "profile": "admin", "role_arn": "arn:aws:iam::1:role/admin", "as": "root"}
	exec := spec.Spec{"command": "aws", "args": list("--region", "eu", "eks", "get-token", "--cluster-name", "prod", "--profile", "admin")}
	reader := spec.Spec{"cluster_name": "prod", "region": "eu", "profile": "reader", "tls_server_name": "name"}
	token := spec.Spec{"token_file": "mine", "tls_server_name": "name"}
	for name, test := range map[string]struct{ recorded, flags, want spec.Spec }{
		"no flags":               {eks.With(spec.Spec{"allow_other_users": "true"}), nil, eks},
		"the same source":        {eks, spec.Spec{"profile": "reader"}, reader},
		"the source of a plugin": {exec, spec.Spec{"profile": "reader"}, reader},
		"another source":         {eks, spec.Spec{"token_file": "mine"}, token},
		"a kubeconfig":           {spec.Spec{"config_path": "theirs", "config_context": "admin"}, spec.Spec{"token_file": "mine"}, token},
	} {
		st := written(test.recorded)
		expectSettings(t, name, st, st.ForFlags(test.flags), test.want)
	}
}

func TestABlockWhoseClusterIsOffKeepsItsOwnIdentity(t *testing.T) {
	st := written(spec.Spec{"command": "aws", "args": list("--name", "prod", "--profile", "admin"), "env": `{"AWS_PROFILE":"admin"}`})
	block := spec.Spec{"command": "aws", "args": list("--name", "", "--profile", "reader")}
	expectSettings(t, "exec", st, st.WhileOff(block), spec.Spec{"command": "aws", "args": list("--name", "prod", "--profile", "reader")})
	expectSettings(t, "no identity", st, st.WhileOff(nil), st.Spec)
}

func TestOnlyArgumentsThatKubemintUnderstandsEnterTheState(t *testing.T) {
	for _, test := range []struct {
		settings spec.Spec
		withheld bool
	}{
		{spec.Spec{"command": "tsh", "args": list("-t", "abc")}, true},
		{spec.Spec{"command": "tsh", "args": list("login", "abc")}, true},
		{spec.Spec{"command": "aws", "args": list("eks", "get-token", "--cluster-name", "prod", "abc")}, true},
		{spec.Spec{"command": "aws", "args": list("eks", "get-token", "--cluster-name", "prod")}, false},
		{spec.Spec{"command": "aws-iam-authenticator", "args": list("token", "-i", "prod", "-e", "abc")}, true},
		{spec.Spec{"token_file": "token", "ssh_host": "bastion", "ssh_proxy_command": list("nc", "abc")}, true},
	} {
		env := newMachine(t)
		testutil.WriteFile(t, env.Abs("token"), "t")
		st := applied(t, env, test.settings)
		if inState := st.Spec["args"]+st.Spec["ssh_proxy_command"] != ""; inState == test.withheld {
			t.Errorf("%v: the state holds %v", test.settings, st.Spec)
		}
		got := testutil.Must(st.Complete(t.Context(), env, st.ForFlags(nil)))(t).Spec
		if !maps.Equal(got, test.settings.With(spec.Spec{"host": host})) {
			t.Errorf("%v came back as %v", test.settings, got)
		}
	}
}

func TestAStoredSecretGoesOnlyWhereItWasStoredFor(t *testing.T) {
	env := newMachine(t)
	st := applied(t, env, spec.Spec{"token": "secret", "tls_server_name": "name"})
	for _, change := range []func(spec.Spec){
		func(s spec.Spec) { s["host"] = "https://127.0.0.1:2" },
		func(s spec.Spec) { s["proxy_url"] = "http://127.0.0.1:2" },
		func(s spec.Spec) { delete(s, "tls_server_name") },
	} {
		changed := *st
		changed.Spec = st.Spec.With(nil)
		change(changed.Spec)
		_, err := changed.Complete(t.Context(), env, changed.ForFlags(nil))
		testutil.Fails(t, err, 1, "store lacks it")
	}
	_, err := st.Complete(t.Context(), env, Partial{Known: spec.Spec{"host": "https://127.0.0.1:2"}, Gaps: spec.Spec{"token": Unknown}})
	testutil.Fails(t, err, 1, "store lacks it")
}
