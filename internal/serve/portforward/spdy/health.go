package spdy

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// Pings keep load balancers and the runtime from ending a quiet session.
	pingPeriod = 5 * time.Second
	// The node has five workers for each session, and hands pings to them in turn. A worker
	// stops at bytes that the pod does not read, so five answers show that none has.
	nodeWorkers = 5
	// Behind a local hop, TCP never notices that the far side is gone.
	maxSilentPeriods = 6
	// A pod's socket takes this much without being read.
	largeUpload = 64 << 10
	// stallLimit is how long one connection may hold up the others in its session.
	stallLimit = 10 * time.Second
	// drainQuiet is how long after its last byte a pod that has ended may still have more on the way.
	drainQuiet = 3 * time.Second
)

// Why a connection in a shared session is ended.
var (
	ErrStalled = errors.New("its client read nothing for 10s, which held up other connections")
	ErrHeldUp  = errors.New("for 10s the node held it up behind another connection, whose bytes the pod does not read")
)

type health struct {
	silentPeriods   atomic.Int32 // since the last frame
	unansweredPings atomic.Int32
	pinging         atomic.Bool
	delivering      atomic.Bool  // the reader may be waiting for a client
	lastDelivery    atomic.Int64 // in Unix nanoseconds
	abandoned       atomic.Bool  // a connection broke, so nothing may ever read what it sent
}

func (s *Session) monitor() {
	ticker := time.NewTicker(pingPeriod)
	defer ticker.Stop()
	h := &s.health
	caughtUp := time.Now() // when the node last owed us no answer
	for {
		select {
		case <-s.done:
			return
		case <-ticker.C:
		}
		uploading := slices.ContainsFunc(s.openStreams(), (*Stream).uploading)
		delivering := h.delivering.Load()
		if uploading || delivering {
			h.silentPeriods.Store(0)
		}
		if h.silentPeriods.Add(1) > maxSilentPeriods {
			s.Close()
		}
		if delivering || h.unansweredPings.Load() <= 0 {
			caughtUp = time.Now()
		}
		if time.Since(caughtUp) >= stallLimit && (uploading || h.abandoned.Load()) {
			s.endHeldUpStreams()
		}
		if h.pinging.CompareAndSwap(false, true) {
			h.unansweredPings.Add(nodeWorkers)
			go s.ping()
		}
	}
}

func (s *Session) ping() {
	defer s.health.pinging.Store(false)
	_ = s.write(bytes.Repeat(pingFrame(1), nodeWorkers))
}

// endHeldUpStreams lets the clients that wait for an answer try again. Ending the
// upload would not help them, since that news queues behind its bytes.
func (s *Session) endHeldUpStreams() {
	s.Retire()
	for _, stream := range s.openStreams() {
		if stream.unanswered.Load() > 0 && !stream.uploading() && since(&stream.asked) >= stallLimit {
			stream.Abort(ErrHeldUp)
		}
	}
}

// writeToClient waits for a slow client as long as that takes, and for one that reads nothing as long as it is alone.
func (s *Session) writeToClient(stream *Stream, data []byte) error {
	s.health.delivering.Store(true)
	defer func() {
		s.health.lastDelivery.Store(time.Now().UnixNano())
		s.health.delivering.Store(false)
	}()
	progress := time.Now()
	for {
		_ = stream.sink.SetWriteDeadline(time.Now().Add(time.Second))
		n, err := stream.sink.Write(data)
		if !errors.Is(err, os.ErrDeadlineExceeded) || stream.ended() {
			return err
		}
		s.Retire()
		if data = data[n:]; n > 0 {
			progress = time.Now()
		}
		waitsToo := func(other *Stream) bool { return other != stream && other.closedAt.Load() == 0 }
		if time.Since(progress) >= stallLimit && slices.ContainsFunc(s.openStreams(), waitsToo) {
			return ErrStalled
		}
	}
}

// Drain is for a pod that has ended. It returns once the pod's last bytes are
// delivered, and ends the connections that are still open with cause.
func (s *Session) Drain(cause error) {
	s.Retire()
	for {
		select {
		case <-s.done:
			return
		case <-time.After(nodeLinger):
		}
		if !s.health.delivering.Load() && since(&s.health.lastDelivery) >= drainQuiet {
			s.fail(cause)
		}
	}
}

func since(unixNano *atomic.Int64) time.Duration { return time.Since(time.Unix(0, unixNano.Load())) }
