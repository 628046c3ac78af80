//go:build unix

package fastpath

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

// Each run of this plugin gives another token, so two answers agree only if they are from one entry.
const script = `#!/bin/sh
# As aws, it passes for the launcher of awscli.clidriver.
printf '{"kind": "ExecCredential", "apiVersion": "client.authentication.k8s.io/v1",
"status": {"token": "run-%s", "expirationTimestamp": "2999-01-01T00:00:00Z"}}' $$`

func fullPath(t *testing.T, args []string, env environ.Environment) string {
	parsed := testutil.Must(recipe.Parse(args, access.RecipeSchema))(t)
	r := testutil.Must(access.FromRecipe(t.Context(), parsed, env))(t)
	r.Client = testutil.Must(credential.ParseRequest(env.Vars.Get("KUBERNETES_EXEC_INFO")))(t)
	c := testutil.Must(testutil.Must(access.OpenIdentity(t.Context(), r))(t).Credential(t.Context()))(t)
	return string(testutil.Must(r.Client.Reply(c))(t))
}

func execInfo(version, cluster string) string {
	return fmt.Sprintf(`KUBERNETES_EXEC_INFO={"apiVersion": %q, "spec": {"cluster": %s}}`, version, cluster)
}

func newEnv(t *testing.T) environ.Environment {
	home := t.TempDir()
	testutil.WriteFile(t, home+"/bin/aws", script)
	testutil.WriteFile(t, home+"/bin/custom", script)
	return environ.Environment{Dir: home, Vars: environ.Vars{
		"HOME=" + home, "PATH=" + home + "/bin:" + os.Getenv("PATH"), environ.CacheDirVar + "=" + t.TempDir(), environ.StoreVar + "=file",
	}}
}

func TestBothPathsGiveTheSameAnswer(t *testing.T) {
	random, base := rand.New(rand.NewPCG(1, 7)), newEnv(t)
	pick := func(options ...[]string) []string { return options[random.IntN(len(options))] }
	for i := range 300 {
		args := slices.Concat([]string{"credential"},
			pick(nil, nil, []string{"--cache-env=ACCOUNT"}, []string{"--cache-files=~/account", `--cache-env=["A","B"]`}),
			[]string{"--"}, pick([]string{"aws", "eks"}, []string{"custom"}, []string{"./bin/custom", "--key", "account"}))
		env := base
		env.Vars = slices.Concat(base.Vars, []string{fmt.Sprint("_=", i)}, // another client each time
			pick(nil, []string{"ACCOUNT=a"}, []string{environ.SpecVar + `={"token": "stray"}`}),
			pick(nil, []string{execInfo(credential.V1, "null")}, []string{execInfo(credential.V1beta1, `{"server": "https://a"}`)}))
		if random.IntN(60) == 0 {
			testutil.WriteFile(t, env.Abs("account"), fmt.Sprint(i))
		}
		commandLine := append([]string{"kubemint"}, args...)
		fast, hit := answer(commandLine, env)
		full := fullPath(t, args, env)
		if !hit {
			fast, hit = answer(commandLine, env)
		}
		if args[1] == "--" && args[2] != "aws" { // nothing says what decides its account
			if hit {
				t.Fatalf("%q is answered from the cache", args)
			}
			continue
		}
		if !wrapsPlugin(args) || !hit || string(fast) != full {
			t.Fatalf("%q with %q: the fast path gives %s, and the full one %s", args, env.Vars, fast, full)
		}
	}
}

func TestAnyDoubtIsLeftToTheFullPath(t *testing.T) {
	env, args := newEnv(t), []string{"kubemint", "credential", "--", "aws"}
	env.Vars = append(env.Vars, execInfo(credential.V1, "null"))
	fullPath(t, args[1:], env)
	for _, doubt := range []string{environ.LogVar + "=log", environ.CallersVar + "=x", environ.StoreVar + "=odd", execInfo("v2", "null")} {
		other := env
		other.Vars = append(slices.Clone(env.Vars), doubt)
		if _, hit := answer(args, other); hit {
			t.Errorf("it answers with %s", doubt)
		}
	}
	_, first := answer(args, env)
	if _, again := answer(args, env); !first || again {
		t.Errorf("the first call is a hit: %v; and the same client's next, which means a refusal: %v", first, again)
	}
	for _, args := range [][]string{{"credential", "--min-ttl=1h", "--", "aws"}, {"credential", "-v", "--", "aws"}, {"run", "--", "aws"}} {
		if wrapsPlugin(args) {
			t.Errorf("it takes %q", args)
		}
	}
}
