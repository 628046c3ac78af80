package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// A daemon answers on a Unix socket in a private folder: one JSON request, one
// JSON reply. It is stopped that way too, so no process is ever signalled.
const (
	// protocolVersion is part of a socket's name, so that only callers of the same version join.
	protocolVersion = "2"
	controlTimeout  = 10 * time.Second
)

// The operations. Every version must keep status and stop as they are.
const (
	opStatus = "status"
	opStop   = "stop"
	opJoin   = "join"
	opCheck  = "check"
	opLeave  = "leave"
)

type request struct {
	Op    string        `json:"op"`
	Lease terms         `json:"lease,omitzero"`
	Wait  time.Duration `json:"wait,omitempty"`
}

type reply struct {
	Status Status `json:"status"`
	// Declined means that the daemon has ended, or is on another port than the lease needs.
	Declined bool             `json:"declined,omitempty"`
	Problem  *diagnose.Report `json:"problem,omitempty"`
}

func problem(err error) *diagnose.Report {
	if err == nil {
		return nil
	}
	return new(diagnose.Explain(err))
}

// errGone means that nothing listens on a socket.
var errGone = errors.New("the tunnel has ended")

func call(ctx context.Context, socket string, req request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout+req.Wait)
	defer cancel()
	r, err := exchange(ctx, socket, req)
	switch {
	case err != nil && ctx.Err() != nil:
		return r, diagnose.Failure("the tunnel behind %s does not answer", socket).
			Fix("Its `kubemint tunnel serve` process may be suspended: resume or kill it.")
	case err != nil:
		return r, errGone
	case r.Problem != nil:
		return r, r.Problem.Err()
	}
	return r, nil
}

func exchange(ctx context.Context, socket string, req request) (r reply, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(req); err != nil {
		return r, err
	}
	err = json.NewDecoder(conn).Decode(&r)
	return r, err
}

func (s *Server) openControl(dir, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// We hold the port, so a socket with it in its name is a dead daemon's.
	socket := socketPath(dir, name, s.status.LocalPort)
	_ = os.Remove(socket)
	control, err := new(net.ListenConfig).Listen(s.ctx, "unix", socket)
	if err != nil {
		return err
	}
	s.control = control
	s.workers.Go(func() { s.accept(control, s.serveControl) })
	return nil
}

func (s *Server) serveControl(conn net.Conn) {
	defer conn.Close()
	var req request
	_ = conn.SetReadDeadline(time.Now().Add(controlTimeout))
	if json.NewDecoder(conn).Decode(&req) != nil {
		return
	}
	r := s.answer(req)
	_ = conn.SetWriteDeadline(time.Now().Add(controlTimeout))
	_ = json.NewEncoder(conn).Encode(r)
}

func (s *Server) answer(req request) (r reply) {
	if req.Op == opCheck {
		return reply{Problem: problem(s.check(s.ctx, req.Wait))}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended:
		r.Declined = true
	case req.Op == opJoin:
		r.Declined = !s.grantLocked(req.Lease)
	case req.Op == opLeave:
		delete(s.leases, req.Lease.ID)
		if len(s.leases) == 0 {
			s.endLocked()
		}
	case req.Op == opStop:
		s.endLocked()
	case req.Op == opStatus:
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(heap)
		slog.Debug("tunnel status", "goroutines", runtime.NumGoroutine(), "live_heap", heap[0].Value.Uint64())
	}
	r.Status = s.statusLocked()
	return r
}
