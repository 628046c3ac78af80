package tunnel

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/tunnel/forward"
)

const ownerPoll = 200 * time.Millisecond

// A server is a running tunnel.
type server struct {
	listener  *net.TCPListener
	control   net.Listener
	forwarder *forward.Forwarder
	exact     bool
	// tell shows a problem to whoever is using the tunnel.
	tell   func(text string)
	record func(error)

	cancel func()
	work   sync.WaitGroup

	mu             sync.Mutex
	ended          bool
	status         Status
	claims         map[string]claim
	connectionWait time.Duration
	lastUse        time.Time
	lastTold       time.Time
}

// newServer binds the tunnel's port and its socket, which is named after id.
func (t *Tunnel) newServer(ctx context.Context, id string) (*server, context.Context, error) {
	dir, err := socketDir(t.Access.Request().Env)
	if err != nil {
		return nil, nil, err
	}
	port, exact := t.localPort()
	s := &server{exact: exact, claims: map[string]claim{}, connectionWait: t.connectionWait(), lastUse: time.Now()}
	if s.listener, err = listen(port, exact); err != nil {
		return nil, nil, err
	}
	address := s.listener.Addr().(*net.TCPAddr)
	// We hold the port, so a socket with it in its name is a dead tunnel's.
	socket := socketPath(dir, id, address.Port)
	_ = os.Remove(socket)
	if s.control, err = new(net.ListenConfig).Listen(ctx, "unix", socket); err != nil {
		_ = s.listener.Close()
		return nil, nil, err
	}
	s.status = Status{
		Address: address.String(), LocalPort: address.Port, PID: os.Getpid(),
		Target: t.target.String(), Port: t.target.Port, Namespace: t.target.Namespace, Host: t.Access.Cluster.Server,
	}
	ctx, s.cancel = context.WithCancel(ctx)
	s.forwarder = forward.New(ctx, t.Access.Client(), t.target, s.notice)
	s.tell, s.record = s.tellOwners, func(err error) { _ = t.Access.Request().Record(ctx, err) }
	return s, ctx, nil
}

// run serves until ctx ends or the tunnel is stopped.
func (s *server) run(ctx context.Context) {
	// Carrying data allocates nothing, so collecting early is cheap, and keeps a
	// burst of handshakes from doubling the process's size.
	debug.SetGCPercent(20)
	// One thread outruns an API server, and more spend their time waking each other.
	runtime.GOMAXPROCS(1)
	s.work.Go(func() { s.accept(ctx, s.listener, s.carry) })
	s.work.Go(func() { s.accept(ctx, s.control, s.answer) })
	<-ctx.Done()
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	done := make(chan struct{})
	go func() {
		s.work.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Second): // a dial that ignores its context must not hold us up
	}
}

// end needs s.mu. Joining does too, so whoever is declined finds the port free.
// The socket goes first, while the port still makes its name ours.
func (s *server) end() {
	if !s.ended {
		s.ended = true
		_ = s.control.Close()
		_ = s.listener.Close()
		s.cancel()
	}
}

func (s *server) accept(ctx context.Context, listener net.Listener, handle func(context.Context, net.Conn)) {
	for ctx.Err() == nil {
		if conn, err := listener.Accept(); err == nil {
			s.work.Go(func() { handle(ctx, conn) })
		} else {
			time.Sleep(10 * time.Millisecond) // closed, or out of descriptors for now
		}
	}
}

func (s *server) carry(ctx context.Context, conn net.Conn) {
	patience := s.count(+1)
	s.forwarder.Carry(ctx, conn.(*net.TCPConn), patience)
	s.count(-1)
}

func (s *server) count(change int) (connectionWait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Connections += change
	s.lastUse = time.Now()
	return s.connectionWait
}

func (s *server) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var req request
	_ = conn.SetReadDeadline(time.Now().Add(controlTimeout))
	if json.NewDecoder(conn).Decode(&req) != nil {
		return
	}
	var r reply
	if req.Op == opCheck {
		s.count(+1) // a tunnel that is waited for is not idle
		r.Problem = problem(s.check(ctx, req.Wait))
		s.count(-1)
	} else {
		r = s.change(req)
	}
	_ = conn.SetWriteDeadline(time.Now().Add(controlTimeout))
	_ = json.NewEncoder(conn).Encode(r)
}

func (s *server) check(ctx context.Context, wait time.Duration) error {
	err := s.forwarder.Check(ctx, wait)
	if err != nil && ctx.Err() != nil {
		return diagnose.Failure("the tunnel was stopped before a pod was ready")
	}
	return err
}

func problem(err error) *diagnose.Report {
	if err == nil {
		return nil
	}
	report := diagnose.Explain(err)
	return &report
}

func (s *server) change(req request) (r reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := req.Claim; {
	case s.ended:
		r.Declined = true
	case req.Op == opJoin && c.Port != s.status.LocalPort && (c.Exact || s.exact):
		r.Declined = true
	case req.Op == opJoin:
		delete(s.claims, "")
		s.claims[c.ID], s.lastUse = c, time.Now()
		s.connectionWait = max(s.connectionWait, c.ConnectionWait)
	case req.Op == opLeave:
		if delete(s.claims, c.ID); len(s.claims) == 0 {
			s.end()
		}
	case req.Op == opStop:
		s.end()
	case req.Op == opStatus:
		if slog.Default().Enabled(context.Background(), slog.LevelDebug) {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			slog.Debug("tunnel status", "goroutines", runtime.NumGoroutine(), "live_heap", memory.HeapAlloc)
		}
	}
	r.Status = s.status
	r.Status.Owners = []int{}
	for _, owner := range s.owners() {
		r.Status.Owners = append(r.Status.Owners, owner.PID)
	}
	slices.Sort(r.Status.Owners)
	return r
}

// notice records a connection's trouble and passes it on, without repeating itself.
func (s *server) notice(err error) {
	report := diagnose.Explain(err)
	text := strings.TrimSpace(report.Cause + "\n" + report.Remedy)
	s.mu.Lock()
	report.Cause = fmt.Sprintf("tunnel %s to %s: %s", s.status.Address, s.status.Target, report.Cause)
	repeated := s.status.LastError == text && time.Since(s.lastTold) < time.Minute
	if !repeated {
		s.status.LastError, s.lastTold = text, time.Now()
	}
	s.mu.Unlock()
	if !repeated {
		s.tell(report.String())
		s.record(report.Err())
	}
}
