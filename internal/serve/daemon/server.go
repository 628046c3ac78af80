package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
)

const otherUsersRemedy = "To admit every user of this machine, set allow_other_users."

// A Server is a running daemon.
type Server struct {
	config   Config
	listener net.Listener
	service  Service
	stderr   io.Writer
	uid      int          // of the user whom it serves
	peers    *peerChecker // nil if it serves every user

	ctx     context.Context // ends when the server does
	cancel  func()
	workers sync.WaitGroup

	mu            sync.Mutex
	control       net.Listener // nil without a control socket
	ended         bool
	status        Status
	leases        map[string]terms
	credentialKey string
	connWait      time.Duration
	lastUse       time.Time
	lastReport    time.Time
}

// newServer binds the port and starts to serve it.
func (c Config) newServer(ctx context.Context, stderr io.Writer) (*Server, error) {
	listener, err := c.Port.listen()
	if err != nil {
		return nil, err
	}
	address := listener.Addr().(*net.TCPAddr)
	s := &Server{
		config: c, listener: listener, stderr: stderr, uid: os.Geteuid(),
		status: Status{Address: address.String(), LocalPort: address.Port, Destination: c.Destination, PID: os.Getpid()},
		leases: map[string]terms{}, connWait: c.ConnectionWait, lastUse: time.Now(),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	if !c.AllowOtherUsers {
		s.peers, err = newPeerChecker(s.ctx)
	}
	if err != nil {
		s.Close()
		return nil, diagnose.Failure("cannot ask the kernel who connects to a port: %w", err).Fix(otherUsersRemedy)
	}
	s.service = c.NewService(s.ctx, s.report)
	s.workers.Go(func() { s.accept(listener, s.serveConn) })
	return s, nil
}

// Status returns the server's address, and how it stands.
func (s *Server) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statusLocked()
}

func (s *Server) statusLocked() Status {
	status := s.status
	status.Owners = []int{}
	for _, owner := range s.ownersLocked() {
		status.Owners = append(status.Owners, owner.PID)
	}
	return status
}

// Close frees the port and resets the open connections. It may be called more than once.
func (s *Server) Close() {
	s.mu.Lock()
	s.endLocked()
	s.mu.Unlock()
	// A dial that ignores its context must not hold us up.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = retry.Within(ctx, func() (struct{}, error) {
		s.workers.Wait()
		return struct{}{}, nil
	})
}

// endLocked runs under the same lock as a join, so whoever is declined finds the port free.
// The socket goes first, while the port still makes its name ours.
func (s *Server) endLocked() {
	if s.ended {
		return
	}
	s.ended = true
	if s.control != nil {
		_ = s.control.Close()
	}
	_ = s.listener.Close()
	s.cancel()
}

func (s *Server) accept(listener net.Listener, handle func(net.Conn)) {
	for s.ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // closed, or out of descriptors for now
			continue
		}
		s.workers.Go(func() { handle(conn) })
	}
}

func (s *Server) serveConn(conn net.Conn) {
	timeout := s.countConnection(+1)
	defer s.countConnection(-1)
	if s.peers != nil {
		if err := s.peers.check(conn, s.uid); err != nil {
			s.reject(conn, err)
			return
		}
	}
	s.service.ServeConn(s.ctx, conn, timeout)
}

// reject closes conn and reports why. It reports nothing if the client has closed without sending, as a check of the port does.
func (s *Server) reject(conn net.Conn, cause error) {
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	defer conn.Close()
	_, err := conn.Read(make([]byte, 1))
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		s.report(diagnose.Failure("a connection was refused: %w", cause).Fix(otherUsersRemedy))
	}
}

func (s *Server) countConnection(change int) (connWait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Connections += change
	s.lastUse = time.Now()
	return s.connWait
}

// check counts as a connection, so that the daemon does not end as idle while someone waits for it.
func (s *Server) check(ctx context.Context, timeout time.Duration) error {
	s.countConnection(+1)
	defer s.countConnection(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := s.service.Check(ctx, timeout)
	if err != nil && s.ctx.Err() != nil {
		return diagnose.Failure("the tunnel was stopped before %s could be reached", s.config.Destination.Target)
	}
	return err
}

// report shows a connection's failure, without repeating itself. The client of
// that connection sees only a reset, so the owners' stderr is the one way to a user.
func (s *Server) report(err error) {
	report := diagnose.Explain(err)
	text := strings.TrimSpace(report.Cause + "\n" + report.Remedy)
	s.mu.Lock()
	if s.status.LastError == text && time.Since(s.lastReport) < time.Minute {
		s.mu.Unlock()
		return
	}
	s.status.LastError = text
	s.lastReport = time.Now()
	report.Cause = fmt.Sprintf("tunnel %s to %s: %s", s.status.Address, s.status.Target, report.Cause)
	owners := s.ownersLocked()
	s.mu.Unlock()

	if s.stderr != nil {
		fmt.Fprint(s.stderr, report)
	}
	for _, owner := range owners {
		owner.Tell(report.String())
	}
	if s.config.Record != nil {
		s.config.Record(s.ctx, report.Err())
	}
}
