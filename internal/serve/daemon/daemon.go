// Package daemon keeps a service on a loopback port for as long as someone needs it.
//
// The service runs in a background process that callers share through leases
// (Config.Start), in the foreground (Config.Foreground), or inside the calling
// process (Config.Listen). Users know every daemon as a tunnel.
package daemon

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// A Service handles the connections to a daemon's port. It must be safe for concurrent use.
type Service interface {
	// ServeConn handles conn and closes it. It waits up to timeout for the far side.
	ServeConn(ctx context.Context, conn net.Conn, timeout time.Duration)
	// Check returns nil once the far side can be reached.
	Check(ctx context.Context, timeout time.Duration) error
	// Reset drops the credentials and the idle connections that the service holds.
	Reset()
}

// A Config describes a daemon, and one caller's needs of it.
type Config struct {
	Env environ.Environment
	// ID is the same for callers that may share a daemon, if their ports agree.
	ID string
	// CredentialKey is a digest of all that decides the caller's account. If it
	// is not that of the caller before, the service is reset.
	CredentialKey string
	Port          Port
	Destination   Destination
	// AllowOtherUsers admits every user of the machine. Callers that differ in it must differ in ID.
	AllowOtherUsers bool

	// Wait bounds the check before a start returns. With 0 there is no check.
	Wait time.Duration
	// ConnectionWait is the timeout for Service.ServeConn.
	ConnectionWait time.Duration
	// IdleTimeout ends a lease that has no owner.
	IdleTimeout time.Duration

	// NewService must make no contact. The service ends with ctx, and passes its connections' failures to report.
	NewService func(ctx context.Context, report func(error)) Service
	// Record, if set, is given those failures for the error log.
	Record func(context.Context, error)
}

// A Destination says where a daemon leads, for people to read.
type Destination struct {
	Target    string `json:"target"`
	Port      string `json:"port"`
	Namespace string `json:"namespace"`
	Host      string `json:"host"`
}

// A Status describes a running daemon. Its JSON is public.
type Status struct {
	Address   string `json:"address"`
	LocalPort int    `json:"local_port"`
	Destination
	PID         int    `json:"pid"`
	Owners      []int  `json:"owners"`
	Connections int    `json:"connections"`
	LastError   string `json:"last_error"`
}

// Listen serves in this process, with no control socket, until the Server is
// closed. ctx bounds only the wait. Failures of connections go to stderr, if that is not nil.
func (c Config) Listen(ctx context.Context, stderr io.Writer) (*Server, error) {
	s, err := c.newServer(context.WithoutCancel(ctx), stderr)
	if err != nil {
		return nil, err
	}
	if c.Wait > 0 {
		err = s.check(ctx, c.Wait)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Foreground serves in this process until ctx ends or it is stopped. It prints
// the address on stdout once the wait is over.
func (c Config) Foreground(ctx context.Context, stdout, stderr io.Writer) error {
	dir, err := socketDir(c.Env)
	if err != nil {
		return err
	}
	s, err := c.newServer(ctx, stderr)
	if err != nil {
		return err
	}
	defer s.Close()
	// Under a name that nobody joins: Ctrl-C here must not cut off an apply.
	if err := s.openControl(dir, socketName(rand.Text())); err != nil {
		return err
	}
	if c.Wait > 0 {
		if err := s.check(ctx, c.Wait); err != nil {
			return err
		}
	}
	if _, err := fmt.Fprintln(stdout, s.Status().Address); err != nil {
		return err
	}
	<-s.ctx.Done()
	return nil
}
