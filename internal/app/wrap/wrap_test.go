package wrap

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/testutil"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// edited returns what a change makes of a file's text.
func edited(t testing.TB, content string, change func(block, Options) error) (Report, string) {
	t.Helper()
	report, data, err := job{Options: Options{DryRun: true}, change: change}.edit("/home/me/.kube/config", []byte(content))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, content)
	}
	return report, string(data)
}

func reencoded(t *testing.T, content string) string {
	t.Helper()
	config, err := clientcmd.Load([]byte(text.Decode([]byte(content))))
	check(t, err)
	data, err := clientcmd.Write(*withoutEmptyLists(config))
	check(t, err)
	return string(data)
}

func TestUnwrapUndoesWrapOnGeneratedFiles(t *testing.T) {
	for seed := range uint64(100) {
		original, wrappable := generator{rand.New(rand.NewPCG(seed, 0))}.kubeconfig()
		report, wrapped := edited(t, original, block.wrap)
		changed := slices.DeleteFunc(report.Users, func(u User) bool { return u.Skipped != nil })
		_, again := edited(t, wrapped, block.wrap)
		back, unwrapped := edited(t, wrapped, block.unwrap)
		// As after `kubectl config use-context`, which writes the whole file anew.
		_, afterKubectl := edited(t, reencoded(t, wrapped), block.unwrap)
		switch {
		case len(changed) != wrappable:
			t.Fatalf("seed %d: wrapped %d of %d users in:\n%s", seed, len(changed), wrappable, original)
		case again != wrapped:
			t.Fatalf("seed %d: a second wrap changed:\n%s", seed, wrapped)
		case unwrapped != original:
			t.Fatalf("seed %d: unwrap gave:\n%s\nnot:\n%s", seed, unwrapped, original)
		case reencoded(t, afterKubectl) != reencoded(t, original):
			t.Fatalf("seed %d: after kubectl, unwrap gave:\n%s\nfor:\n%s", seed, afterKubectl, original)
		case strings.Contains(report.Diff+back.Diff, secret) || !strings.Contains(report.Diff, "kubemint"):
			t.Fatalf("seed %d: the diffs are:\n%s%s", seed, report.Diff, back.Diff)
		}
	}
}

func FuzzWrap(f *testing.F) {
	for seed := range uint64(5) {
		content, _ := generator{rand.New(rand.NewPCG(seed, 0))}.kubeconfig()
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		_, _, _ = job{change: block.unwrap}.edit("/config", []byte(content))
		_, wrapped, err := job{change: block.wrap}.edit("/config", []byte(content))
		if err != nil || strings.Contains(content, "KUBEMINT") {
			return
		}
		_, unwrapped := edited(t, string(wrapped), block.unwrap)
		if len(unwrapped) > len(wrapped) || strings.Contains(unwrapped, "KUBEMINT") {
			t.Errorf("unwrap gave:\n%s", unwrapped)
		}
	})
}

const head = `contexts:
- {name: prod, context: {cluster: c, user: prod}}
clusters:
- {name: c, cluster: {server: "https://127.0.0.1:1"}}
users:
- name: prod
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
`

func TestUnwrapKeepsEditsMadeInBetween(t *testing.T) {
	_, wrapped := edited(t, head+"      command: ./aws\n      args:\n      - eks\n      env:\n      - {name: A, value: a}\n", block.wrap)
	wrapped = strings.NewReplacer(
		"- /home/me/.kube/aws\n", "- /opt/aws\n      # mine\n      - --debug\n",
		"env:\n", "env:\n      - {name: FIRST, value: b}\n",
	).Replace(wrapped)
	_, got := edited(t, wrapped, block.unwrap)
	want := head + `      command: /opt/aws
      args:
      # mine
      - --debug
      - eks
      env:
      - {name: FIRST, value: b}
      - {name: A, value: a}
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}

	report, _ := edited(t, strings.Replace(wrapped, "- --\n", "- --service-account=a/b\n      - --\n", 1), block.unwrap)
	if report.Changed() {
		t.Error("unwrap dropped --service-account")
	}
}

func TestReasonsToSkip(t *testing.T) {
	for rest, want := range map[string]string{
		"command: doctl": "where doctl keeps its account",
		"command: kubelogin\n      args: [--oidc-issuer-url=x]":    "where kubelogin keeps its account",
		"command: aws\n    token: fixed":                           "static token",
		"command: aws\n      env: [{name: PATH, value: /opt/bin}]": "sets PATH",
		"command: aws\n      args: &shared [eks]":                  "anchor",
		"command: >-\n        aws":                                 "multi-line",
		"command: kubemint\n      args: [credential, --recipe=1]":  "runs kubemint already",
		"args: [eks]": "no command",
	} {
		original := head + "      " + rest + "\n"
		report, got := edited(t, original, block.wrap)
		reason := report.Users[0].Skipped
		if got != original || reason == nil || !strings.Contains(reason.Error(), want) {
			t.Errorf("%q: skipped for %v", rest, reason)
		}
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func TestALinkAndItsModeStay(t *testing.T) {
	dir := t.TempDir()
	target, link := write(t, filepath.Join(t.TempDir(), "target"), head+"      command: bin/aws\n"), filepath.Join(dir, "config")
	check(t, os.Chmod(target, 0o640))
	check(t, os.Symlink(target, link))
	_, err := Wrap(t.Context(), Options{Paths: []string{link}})
	check(t, err)
	info, err := os.Stat(target)
	check(t, err)
	// kubectl starts a relative command at the link, not at its target.
	if info.Mode() != 0o640 || !strings.Contains(read(t, target), filepath.Join(dir, "bin", "aws")) {
		t.Errorf("mode %v:\n%s", info.Mode(), read(t, target))
	}
}

func TestAContextsUserIsChangedWhereKubectlFindsIt(t *testing.T) {
	dir, original := t.TempDir(), head+"      command: aws\n"
	other := "- name: other\n  user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws}}\n"
	first, second := write(t, filepath.Join(dir, "first"), original+other), write(t, filepath.Join(dir, "second"), original)
	_, err := Wrap(t.Context(), Options{Paths: []string{first, second}, Context: "prod"})
	check(t, err)
	if strings.Count(read(t, first), "command: kubemint") != 1 || !strings.HasSuffix(read(t, first), other) || read(t, second) != original {
		t.Errorf("got:\n%s\n%s", read(t, first), read(t, second))
	}
}

func TestNothingIsWrittenAfterARefusal(t *testing.T) {
	original := head + "      command: aws\n"
	for want, prepare := range map[string]func(path string, o *Options){
		"not a kubeconfig": func(path string, o *Options) { o.Paths = append(o.Paths, write(t, path+"2", "{"+secret)) },
		"not UTF-8":        func(path string, o *Options) { o.Paths = append(o.Paths, write(t, path+"2", "\xff\xfe{\x00}\x00")) },
		"hard links":       func(path string, _ *Options) { check(t, os.Link(path, path+"2")) },
		"read-only": func(path string, o *Options) {
			o.Paths = append(o.Paths, write(t, path+"2", original))
			check(t, os.Chmod(path+"2", 0o400))
		},
		"cannot be read": func(path string, o *Options) {
			check(t, os.Truncate(write(t, path+"2", ""), 65<<20))
			o.CacheFiles = []string{path + "2"}
		},
		"different plugins": func(path string, o *Options) {
			o.Paths = append(o.Paths, write(t, path+"2", head+"      command: doctl\n"), write(t, path+"3", head+"      command: tsh\n"))
			o.CacheFiles = []string{path}
		},
		"--cache-files":  func(_ string, o *Options) { o.CacheFiles = []string{"mistyped"} },
		"kubectl's lock": func(path string, _ *Options) { write(t, path+".lock", "") },
	} {
		path := write(t, filepath.Join(t.TempDir(), "config"), original)
		o := Options{Paths: []string{path}, Env: environ.Environment{Dir: t.TempDir()}}
		prepare(path, &o)
		// Ended, so that a taken lock is not waited for.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := Wrap(ctx, o)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) || read(t, path) != original {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestABlocksOwnVariablesStillDecideTheAccount(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "config"), head+"      command: doctl\n      env: [{name: TEAM, value: a}]\n")
	_, err := Wrap(t.Context(), Options{Paths: []string{path}, CacheEnv: []string{"DO_*"}})
	check(t, err)
	if !strings.Contains(read(t, path), "--cache-env=TEAM,") {
		t.Errorf("got:\n%s", read(t, path))
	}
}

func TestCacheFilesAloneLeaveEveryVariableInTheKey(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "config"), head+"      command: doctl\n      env: [{name: TEAM, value: a}]\n")
	testutil.Must(Wrap(t.Context(), Options{Paths: []string{path}, CacheFiles: []string{t.TempDir()}}))(t)
	if text := read(t, path); !strings.Contains(text, "--cache-files") || strings.Contains(text, "--cache-env") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAKnownPluginThatHandsOverIsSkipped(t *testing.T) {
	home := t.TempDir()
	testutil.WriteFile(t, filepath.Join(home, ".aws", "config"), "[profile helped]\ncredential_process = helper\n")
	path := write(t, filepath.Join(home, "config"), head+"      command: aws\n      env: [{name: AWS_PROFILE, value: helped}]\n")
	env := environ.Environment{Dir: home, Vars: environ.Vars{"HOME=" + home, "USERPROFILE=" + home}}
	reports := testutil.Must(Wrap(t.Context(), Options{Paths: []string{path}, Env: env}))(t)
	testutil.Fails(t, reports[0].Users[0].Skipped, 1, "--cache-files")
}
