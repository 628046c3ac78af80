package hop

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const (
	// exitGrace lets a proxy command end its session after its stdin has closed.
	exitGrace = time.Second
	keptBytes = 2000
)

// A commandConn is the stdin and stdout of a running proxy command.
type commandConn struct {
	stdin, stdout *os.File
	stderr        tail
	// preamble is what came on stdout before SSH's greeting, as the errors of AWS's Session Manager do.
	preamble tail
	greeted  bool
	mu       sync.Mutex // guards those two
	secrets  []string
	stop     func()
}

func (c *Config) startCommand() (*commandConn, error) {
	words := c.spec.List(ProxyCommandKey)
	path, err := c.env.LookPath(words[0])
	if err != nil {
		// The word may be a whole command line, with a secret in it.
		name, _, _ := strings.Cut(words[0], " ")
		return nil, diagnose.Usage("{ssh_proxy_command}: %q cannot be run", name).
			Fix("Install it, or give its path. No shell is used, so each argument is an element of its own.")
	}
	tokens := strings.NewReplacer("%h", c.host, "%p", c.port, "%r", c.user, "%%", "%")
	cmd := exec.Command(path) //nolint:noctx // it lives as long as the connection
	for _, word := range words[1:] {
		cmd.Args = append(cmd.Args, tokens.Replace(word))
	}
	cmd.Dir = c.env.Dir
	cmd.Env = append([]string{}, c.env.Vars.Without(
		environ.SpecVar, c.spec[privateKeyKey.Name+spec.EnvSuffix], c.spec[passphraseKey.Name+spec.EnvSuffix])...)
	conn := &commandConn{secrets: slices.Concat(redact.Args(words), redact.Variables(cmd.Env))}
	if err := conn.start(cmd); err != nil {
		return nil, diagnose.Failure("{ssh_proxy_command} cannot be run: %w", err)
	}
	return conn, nil
}

// start uses pipes of its own, since exec.Cmd closes its pipes at Wait, with output still unread.
func (c *commandConn) start(cmd *exec.Cmd) error {
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stdin.Close())
	}
	defer theirStdout.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirStdin, theirStdout, &c.stderr, exitGrace
	// Ctrl-C must not end the connection to the cluster while Terraform stops gracefully.
	proc.Shield(cmd)
	if err := cmd.Start(); err != nil {
		return errors.Join(err, stdin.Close(), stdout.Close())
	}
	c.stdin, c.stdout = stdin, stdout
	c.stop = sync.OnceFunc(func() {
		_ = stdin.Close()
		_ = stdout.Close()
		kill := time.AfterFunc(exitGrace, func() { _ = proc.Kill(cmd) })
		_ = cmd.Wait()
		kill.Stop()
	})
	return nil
}

func (c *commandConn) Read(p []byte) (int, error) {
	n, err := c.stdout.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.greeted {
		_, _ = c.preamble.Write(p[:n])
		c.preamble, _, c.greeted = bytes.Cut(c.preamble, []byte("SSH-"))
	}
	return n, err
}

func (c *commandConn) Write(p []byte) (int, error) { return c.stdin.Write(p) }

// Close returns once the command has ended.
func (c *commandConn) Close() error {
	c.stop()
	return nil
}

// SSH uses neither addresses nor deadlines.
func (*commandConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*commandConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*commandConn) SetDeadline(time.Time) error      { return os.ErrNoDeadline }
func (*commandConn) SetReadDeadline(time.Time) error  { return os.ErrNoDeadline }
func (*commandConn) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }

// said ends the command, and returns its last words, ready to follow an error message.
func (c *commandConn) said() string {
	c.stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines strings.Builder
	for line := range strings.Lines(string(c.preamble) + "\n" + string(c.stderr)) {
		line = strings.TrimSpace(line)
		if line != "" {
			fmt.Fprintf(&lines, "\n| %s", redact.Scrub(line, slices.Concat(c.secrets, redact.Line(line))...))
		}
	}
	return lines.String()
}

// A tail keeps the last lines written to it. It keeps no part of a line, where a secret could not be recognised.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	for len(*t) > keptBytes {
		_, *t, _ = bytes.Cut(*t, []byte("\n"))
	}
	return len(p), nil
}
