// Package testutil holds what unit tests and the lab both need: certificates, server
// processes and a keyring. The product does not import it.
package testutil

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/kubemint/kubemint/internal/base/proc"
)

// A Process is a server that a test started.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// StartProcess runs a program with its output in the file log. If adjust is
// not nil, it may change the command first.
func StartProcess(log string, adjust func(*exec.Cmd), name string, args ...string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	p := &Process{cmd: exec.Command(name, args...), log: log, done: make(chan struct{})} //nolint:noctx // Kill ends it
	p.cmd.Stdout, p.cmd.Stderr = out, out
	proc.OwnGroup(p.cmd)
	if adjust != nil {
		adjust(p.cmd)
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// Await returns once ready succeeds, or with the end of the log if it never does.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-p.done:
		case <-ctx.Done():
		}
		log, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s is not ready: %w\n%s", p.cmd.Path, err, log[max(0, len(log)-2000):])
	}
}

// Kill ends the process and waits for it. A nil Process is already gone.
func (p *Process) Kill() {
	if p == nil {
		return
	}
	select {
	case <-p.done:
	default:
		_ = proc.Kill(p.cmd)
		<-p.done
	}
}

// Interrupt is Kill, after asking the process to end by itself.
func (p *Process) Interrupt() {
	if p != nil && p.cmd.Process.Signal(os.Interrupt) == nil {
		select {
		case <-p.done:
		case <-time.After(10 * time.Second):
		}
	}
	p.Kill()
}

var givenPorts sync.Map

// FreePort returns a port below the range that the system hands out, so that no
// outgoing connection takes it while a server restarts.
func FreePort() int {
	// A child forked during the probe would hold the port until it execs.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for {
		port := 10000 + rand.IntN(10000)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		if l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			_ = l.Close()
			return port
		}
	}
}
