//go:build unix

package access_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/internal/testutil"
)

// switching returns a request for a plugin that reads its account from a file of its own, as tsh does.
func switching(t *testing.T) (r access.Request, signIn func(string), mints func() int) {
	r = newRequest(t, "echo >>mints; "+reply+`"$(cat account)"`)
	r.Spec = spec.Spec{"host": testutil.APIServer(t, apiServer).Server, "insecure": "true", "command": "./plugin"}
	signIn = func(user string) { testutil.WriteFile(t, r.Env.Abs("account"), user) }
	signIn("alice")
	return r, signIn, func() int { return len(testutil.Must(os.ReadFile(r.Env.Abs("mints")))(t)) }
}

// asClient is what one `kubemint credential` answers.
func asClient(t *testing.T, r access.Request) string {
	return testutil.Must(testutil.Must(access.OpenIdentity(t.Context(), r))(t).Credential(t.Context()))(t).Token
}

func cached(t *testing.T, r access.Request) int {
	return len(testutil.Must(testutil.Must(store.ForEnv(r.Env))(t).List(store.Credentials))(t))
}

func TestAnUnknownPluginIsNotCachedBetweenCalls(t *testing.T) {
	r, signIn, _ := switching(t)
	asClient(t, r)
	signIn("bob")
	if got := asClient(t, r); got != "bob" || cached(t, r) != 0 {
		t.Errorf("after a switch it is %s, with %d entries", got, cached(t, r))
	}
}

func TestAnUnknownPluginIsCachedForOneAccess(t *testing.T) {
	r, signIn, mints := switching(t)
	a := testutil.Must(access.Open(t.Context(), r))(t)
	for range 3 {
		expectUser(t, a, "alice")
		testutil.Must(a.Reread(t.Context()))(t)
		a.Transport().Reset()
	}
	if mints() != 1 {
		t.Errorf("%d mints for one lifetime", mints())
	}
	signIn("bob")
	other := testutil.Must(access.Open(t.Context(), r))(t)
	expectUser(t, other, "bob")
	a.EndRun()
	expectUser(t, a, "bob")
	a.Close()
	other.Close()
	if n := cached(t, r); n != 0 {
		t.Errorf("%d entries outlive their accesses", n)
	}
}

func TestAnUnknownPluginIsCachedForOneRun(t *testing.T) {
	r, signIn, mints := switching(t)
	under := func(run string) access.Request {
		r := r
		r.Env.Vars = append(slices.Clone(r.Env.Vars), environ.RunVar+"="+run)
		return r
	}
	owner := exec.Command("sleep", "600")
	testutil.Check(t, owner.Start())
	defer func() { _ = owner.Process.Kill() }()
	id, _ := proc.Find(owner.Process.Pid)
	for range 3 {
		asClient(t, under(id.RunName()))
	}
	if mints() != 1 {
		t.Errorf("%d mints in one run", mints())
	}
	signIn("bob")
	testutil.Check(t, owner.Process.Kill())
	_ = owner.Wait()
	if ended, next := asClient(t, under(id.RunName())), asClient(t, under(proc.NewRun())); ended != "bob" || next != "bob" {
		t.Errorf("a killed run's recipe gets %s, and the next run %s", ended, next)
	}
	if n := cached(t, r); n != 1 {
		t.Errorf("%d entries, want only the live run's", n)
	}
}

func TestAPluginThatForbidsCachingIsUsedAndNotStored(t *testing.T) {
	jwt := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 32503680000}`)) + ".c2ln"
	for _, want := range []string{"opaque", jwt} {
		r := newRequest(t, strings.Replace(reply, "2999", "1970", 1)+want)
		r.Spec = spec.Spec{"command": "./plugin", "cache_env": `["ACCOUNT"]`}
		c := testutil.Must(testutil.Must(access.OpenIdentity(t.Context(), r))(t).Credential(t.Context()))(t)
		if c.Token != want || c.RenewAt.IsZero() || c.RenewAt.After(time.Now()) || cached(t, r) != 0 {
			t.Errorf("got %q, due at %s, and %d entries", c.Token, c.RenewAt, cached(t, r))
		}
	}
}

func TestGKEsPluginIsToldToFollowGcloud(t *testing.T) {
	r := newRequest(t, reply+`"$GKE_AUTH_PLUGIN_STRICT_CACHE_INVALIDATION"`)
	r.Spec = spec.Spec{"command": "./plugin"}
	if got := asClient(t, r); got != "true" {
		t.Errorf("the variable is %q", got)
	}
}

func TestAMissingKubeconfigBesideAnotherCountsAsEmpty(t *testing.T) {
	server, env := testutil.APIServer(t, apiServer).Server, newEnv(t)
	testutil.WriteFile(t, env.Abs("there"), kubeconfig(server, "token: me"))
	expectUser(t, testutil.Must(open(t, env, spec.Spec{"config_path": "missing:there"}))(t), "me")
	_, err := open(t, env, spec.Spec{"config_path": "missing:absent"})
	testutil.Fails(t, err, 2, "cannot read")
}

func TestARecipeLetsNobodyTestAGuessOfItsSecret(t *testing.T) {
	s := spec.Spec{"host": "a.invalid", "token": "weak"}
	recipeOn := func(env environ.Environment) recipe.Recipe {
		_, made := publish.ForClient(testutil.Must(open(t, env, s))(t), publish.Options{})
		return made
	}
	mine, theirs := newEnv(t), newEnv(t)
	made := recipeOn(mine)
	if made.Secrets != recipeOn(mine).Secrets || made.Secrets == recipeOn(theirs).Secrets {
		t.Fatal("the secrets' name must hold on one machine, and the right guess must not give it on another")
	}
	// Another machine takes the secret from KUBEMINT_SPEC only if the exec block vouches for that, and it is the same spec.
	for _, c := range []struct {
		vouched bool
		host    string
		opens   bool
	}{{true, "a.invalid", true}, {false, "a.invalid", false}, {true, "b.invalid", false}} {
		env := theirs
		env.Vars = append(slices.Clone(env.Vars), environ.SpecVar+"="+spec.JSON(s.With(spec.Spec{"host": c.host})))
		made.SpecHasSecrets = c.vouched
		if r, err := access.FromRecipe(t.Context(), made, env); (err == nil && r.Spec["token"] == "weak") != c.opens {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
