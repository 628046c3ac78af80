//go:build linux

package access_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

// The ways in which a generated plugin picks its account, as shell words.
var accountPickers = []string{
	`$(cat "${AWS_SHARED_CREDENTIALS_FILE:-$HOME/.aws/credentials}")`,
	`$(cat "${CLOUDSDK_CONFIG:-$HOME/.config/gcloud}/active_config")`,
	`$(cat "$HOME/.azure/azureProfile.json")`,
	`$(cat "$HOME"/.aws/sso/cache/*)`,
	`$(cat "$ACCOUNT_FILE")`,
	`$(cat "$2")`,
	`$AWS_PROFILE`,
	`$ACCOUNT`,
	`${PWD##*/}`,
}

// A world is a home folder, a plugin in it, and the inputs of one call.
type world struct {
	t      *testing.T
	random *rand.Rand
	env    environ.Environment
	// pipes are the variables that name a new pipe at each call, with its content.
	pipes map[string]string
}

func (w *world) pick(options ...string) string { return options[w.random.IntN(len(options))] }

// newPlugin returns a script or a link to one, under a cloud's name or another.
func (w *world) newPlugin() string {
	name, picker := w.pick("aws", "gcloud", "az", "custom"), w.pick(accountPickers...)
	// Known by one cloud's name, a program does not take its account from another's files.
	for cloud, sign := range map[string]string{"aws": ".aws/", "gcloud": "gcloud", "az": ".azure"} {
		if strings.Contains(picker, sign) && name != "custom" {
			name = cloud
		}
	}
	script := fmt.Sprintf("#!/bin/sh\necho >>\"$HOME/mints\"\nprintf '%s' \"account-%s\"\n",
		`{"kind": "ExecCredential", "apiVersion": "client.authentication.k8s.io/v1",
		"status": {"token": "%s", "expirationTimestamp": "2999-01-01T00:00:00Z"}}`, picker)
	path := w.env.Abs("~/bin/" + name)
	if w.random.IntN(2) == 0 {
		return testutil.WriteFile(w.t, path, script)
	}
	testutil.Check(w.t, os.Symlink(testutil.WriteFile(w.t, w.env.Abs("~/bin/version-manager"), script), path))
	return path
}

func (w *world) changeSomething() {
	account := w.pick("admin", "reader")
	switch w.random.IntN(5) {
	case 0:
		w.env.Dir = w.env.Abs("~/" + account)
	case 1:
		w.env.Vars = append(w.env.Vars, w.pick("ACCOUNT", "AWS_PROFILE", "TMUX_PANE")+"="+account)
	case 2:
		name := w.pick("AWS_SHARED_CREDENTIALS_FILE", "ACCOUNT_FILE")
		w.env.Vars = append(w.env.Vars, name+"="+w.pick("key", w.env.Abs("~/link"), os.DevNull, w.env.Abs("~/missing")))
		delete(w.pipes, name)
	case 3:
		w.pipes[w.pick("AWS_SHARED_CREDENTIALS_FILE", "ACCOUNT_FILE")] = account
	default:
		for _, file := range []string{"~/.aws/credentials", "~/.aws/sso/cache/a.json", "~/.config/gcloud/active_config",
			"~/.azure/azureProfile.json", "~/linked", "key"} {
			if w.random.IntN(2) == 0 {
				testutil.WriteFile(w.t, w.env.Abs(file), account)
			}
		}
	}
}

// account makes one call. As under a shell's <(…), a pipe has the same name each time.
func (w *world) account(plugin, store string) string {
	env := w.env
	self, _ := proc.Self()
	env.Vars = append(slices.Clone(env.Vars), environ.StoreVar+"="+store, environ.RunVar+"="+self.RunName())
	for name, content := range w.pipes {
		reader, writer, err := os.Pipe()
		testutil.Check(w.t, err)
		defer reader.Close()
		testutil.Must(writer.WriteString(content))(w.t)
		testutil.Check(w.t, writer.Close())
		link := env.Abs("~/pipe-" + name)
		_ = os.Remove(link)
		testutil.Check(w.t, os.Symlink(fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), reader.Fd()), link))
		env.Vars = append(env.Vars, name+"="+link)
	}
	s := spec.Spec{"command": plugin, "args": `["--key-file","key"]`}
	a := testutil.Must(access.OpenIdentity(w.t.Context(), access.Request{Spec: s, Env: env}))(w.t)
	return testutil.Must(a.Credential(w.t.Context()))(w.t).Token
}

func TestAWarmCacheGivesTheSameAccountAsNone(t *testing.T) {
	const worlds, steps = 40, 12
	mints := 0
	for seed := range uint64(worlds) {
		home := t.TempDir()
		w := &world{t: t, random: rand.New(rand.NewPCG(seed, 11)), pipes: map[string]string{}, env: environ.Environment{
			Dir: home, Vars: environ.Vars{"HOME=" + home, "PATH=" + os.Getenv("PATH"), environ.CacheDirVar + "=" + t.TempDir()},
		}}
		testutil.Check(t, os.Symlink("linked", filepath.Join(home, "link")))
		testutil.Check(t, os.Mkdir(filepath.Join(home, "admin"), 0o700))
		testutil.Check(t, os.Mkdir(filepath.Join(home, "reader"), 0o700))
		plugin := w.newPlugin()
		for step := range steps {
			w.changeSomething()
			if warm, cold := w.account(plugin, "file"), w.account(plugin, "none"); warm != cold {
				t.Fatalf("seed %d, step %d: the cache gives %s, and the plugin %s\n%q", seed, step, warm, cold, w.env)
			}
		}
		mints += len(testutil.Must(os.ReadFile(filepath.Join(home, "mints")))(t))
	}
	if hits := 2*worlds*steps - mints; hits < worlds/2 {
		t.Errorf("only %d calls came from the cache", hits)
	}
}
