//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A machine is a home folder, a working folder and an environment that owe
// nothing to the real ones.
type machine struct {
	t         testing.TB
	home, dir string
	env       []string
	timeout   time.Duration // for one command
	launcher  []string      // the words before each command, if any
}

func newMachine(t testing.TB) machine {
	// Short, so that a tunnel's socket fits in it.
	m := machine{t: t, timeout: 5 * time.Minute, home: must(os.MkdirTemp(scratch, ""))(t), dir: must(filepath.EvalSymlinks(t.TempDir()))(t)}
	return m.with("HOME="+m.home, "PATH="+os.Getenv("PATH"), "DBUS_SESSION_BUS_ADDRESS=disabled:",
		"GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(scratch, "race"),
		"TF_CLI_CONFIG_FILE="+labPath("terraformrc"), "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		"CHECKPOINT_DISABLE=1", "HELMFILE_UPGRADE_NOTICE_DISABLED=1", "AWS_EC2_METADATA_DISABLED=true",
		// Google's and Azure's metadata look-ups cannot be turned off, only pointed at a port where nothing listens.
		"GCE_METADATA_HOST=127.0.0.1:1", "IDENTITY_ENDPOINT=http://127.0.0.1:1", "IDENTITY_HEADER=none")
}

func (m machine) with(env ...string) machine {
	m.env = slices.Concat(m.env, env)
	return m
}

func (m machine) in(dir string) machine {
	m.dir = m.path(dir)
	check(m.t, os.MkdirAll(m.dir, 0o700))
	return m
}

func (m machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.dir, name)
}

func (m machine) cache() string { return filepath.Join(m.home, ".cache", "kubemint") }

// stored returns the files in the cache, or in one folder of it, less the bookkeeping that outlives any entry.
func (m machine) stored(folder ...string) (paths []string) {
	for _, path := range filesUnder(filepath.Join(m.cache(), filepath.Join(folder...))) {
		name := filepath.Base(path)
		if !slices.Contains([]string{"clock.json", "failures.json", "salt1"}, name) &&
			!slices.Contains([]string{".served1", ".unshared1"}, filepath.Ext(name)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (m machine) write(name, content string) string {
	path := m.path(name)
	check(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(m.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (m machine) script(name, body string) string {
	// Written by a child: a file that we hold open while another test forks cannot be run.
	m.input("#!/bin/sh\n"+body+"\n", "sh", "-c", `cat >"$0" && chmod +x "$0"`, m.path(name)).ok()
	return m.path(name)
}

// wipe removes the home folder's content and the files that kubemint keeps for Terraform.
func (m machine) wipe() {
	check(m.t, errors.Join(os.RemoveAll(m.home), os.Mkdir(m.home, 0o700), os.RemoveAll(m.path(".terraform/kubemint"))))
}

// command returns a command with no terminal, which ends with the test.
func (m machine) command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), m.timeout)
	m.t.Cleanup(cancel)
	words := slices.Concat(m.launcher, []string{name}, args)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = m.dir, m.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// A job is a command that has started.
type job struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
}

func (m machine) start(stdin, name string, args ...string) *job {
	m.t.Helper()
	j := &job{t: m.t, cmd: m.command(name, args...)}
	j.cmd.Stdin, j.cmd.Stdout, j.cmd.Stderr = strings.NewReader(stdin), &j.stdout, &j.stderr
	check(m.t, j.cmd.Start())
	return j
}

func (m machine) startMany(n int, name string, args ...string) (jobs []*job) {
	for range n {
		jobs = append(jobs, m.start("", name, args...))
	}
	return jobs
}

func (j *job) wait() outcome {
	j.t.Helper()
	if err := j.cmd.Wait(); errors.Is(err, exec.ErrWaitDelay) {
		j.t.Errorf("%s left a process that holds its output open", j.cmd.Args[0])
	}
	return outcome{t: j.t, name: j.cmd.Args[0], code: j.cmd.ProcessState.ExitCode(), stdout: j.stdout.String(), stderr: j.stderr.String()}
}

func (m machine) input(stdin, name string, args ...string) outcome {
	m.t.Helper()
	return m.start(stdin, name, args...).wait()
}

func (m machine) run(name string, args ...string) outcome {
	m.t.Helper()
	return m.input("", name, args...)
}

type outcome struct {
	t                    testing.TB
	name, stdout, stderr string
	code                 int
}

// ok returns the output of a command that must have succeeded.
func (o outcome) ok() string {
	o.t.Helper()
	if o.code != 0 {
		o.t.Fatalf("%s exited with %d:\n%s\n%s", o.name, o.code, o.stdout, o.stderr)
	}
	return strings.TrimSpace(o.stdout)
}

func (o outcome) fails(code int, parts ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("%s exited with %d, not %d:\n%s\n%s", o.name, o.code, code, o.stdout, o.stderr)
	}
	contains(o.t, o.stderr, parts...)
	return o
}

// A query is the input or the result of `kubemint external`.
type query map[string]string

func (q query) with(pairs ...string) query {
	q = maps.Clone(q)
	for pair := range slices.Chunk(pairs, 2) {
		q[pair[0]] = pair[1]
	}
	return q
}

func (q query) String() string {
	data, _ := json.Marshal(map[string]string(q))
	return string(data)
}

func (m machine) external(q query) outcome {
	m.t.Helper()
	return m.input(q.String(), "kubemint", "external")
}

func (o outcome) result() query {
	o.t.Helper()
	return decode[query](o.t, o.ok())
}

// whoami asks the cluster, through kubectl, who a kubeconfig speaks for.
func (m machine) whoami(kubeconfig string) outcome {
	m.t.Helper()
	return m.run("kubectl", "--kubeconfig="+kubeconfig, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}")
}
