// Package spdy is the client's side of Kubernetes port-forwarding, for one
// connection at a time.
//
// SPDY can carry many connections, but the servers' implementation has no flow
// control, so one stalled connection stops the others. A session for each avoids
// that. client-go's SPDY library does not suit such use: it keeps a compressor
// of about a megabyte for every session, and reports a reset as a clean end.
package spdy

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Pings keep load balancers and the runtime from ending a quiet session.
	pingPeriod = 5 * time.Second
	// Behind a local hop, TCP never notices that the far side is gone.
	maxMissedPings = 6
	// A node stops answering pings while its pod is behind on a large upload.
	largeUpload = 64 << 10
)

// ErrLost means that the session ended beneath a connection.
var ErrLost = errors.New("the connection to the API server was lost")

// A RemoteError is the node's word on why a connection failed.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// A Session is one upgraded request to a pod's portforward endpoint.
type Session struct {
	wire    io.ReadWriteCloser
	writing sync.Mutex
	nextID  uint32
	stream  atomic.Pointer[Stream]

	missed     atomic.Int32 // pings since the last frame
	delivering atomic.Bool  // the reader may be waiting for the sink

	closing sync.Once
	done    chan struct{}
	ended   chan struct{} // closed once the reader has stopped, for the reason in err
	err     error
}

// New takes over wire. Closing wire must end its reads and writes at once.
func New(wire io.ReadWriteCloser) *Session {
	s := &Session{wire: wire, nextID: 1, done: make(chan struct{}), ended: make(chan struct{})}
	go s.read()
	go s.ping()
	return s
}

// Close ends the session and the connection on it.
func (s *Session) Close() {
	s.closing.Do(func() {
		close(s.done)
		_ = s.wire.Close()
	})
}

// Reusable reports whether Open may be called again.
func (s *Session) Reusable() bool {
	select {
	case <-s.done:
		return false
	default:
		return s.nextID < 1<<30
	}
}

func (s *Session) write(frames []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := s.wire.Write(frames); err != nil {
		return ErrLost
	}
	return nil
}

func (s *Session) ping() {
	ticker := time.NewTicker(pingPeriod)
	defer ticker.Stop()
	for id := uint32(1); ; id += 2 {
		select {
		case <-s.done:
			return
		case <-ticker.C:
		}
		stream := s.stream.Load()
		if s.delivering.Load() || stream != nil && stream.unanswered.Load() >= largeUpload {
			s.missed.Store(0)
		}
		if s.missed.Add(1) > maxMissedPings {
			s.Close()
		}
		_ = s.write(pingFrame(id))
	}
}

func (s *Session) read() {
	var header [headerSize]byte
	var err error
	for err == nil {
		err = s.readFrame(header[:])
	}
	s.Close()
	if stream := s.stream.Load(); stream != nil {
		stream.finish(err)
	}
	s.err = err
	close(s.ended)
}

func (s *Session) readFrame(header []byte) error {
	if _, err := io.ReadFull(s.wire, header); err != nil {
		return ErrLost
	}
	s.missed.Store(0)
	first, flags, length := be.Uint32(header), header[4], int(be.Uint32(header[4:])&0xffffff)
	if first&controlBit != 0 {
		return s.readControl(first&0xffff, length)
	}
	return s.readData(first, flags&flagFin != 0, length)
}

// readPayload passes the next length bytes to use, in pieces.
func (s *Session) readPayload(length int, use func([]byte) error) error {
	buffer := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	for length > 0 {
		piece := buffer[:min(length, len(buffer))]
		if _, err := io.ReadFull(s.wire, piece); err != nil {
			return ErrLost
		}
		length -= len(piece)
		if err := use(piece); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) readControl(kind uint32, length int) error {
	// Only the leading ID matters. Replies carry no headers that we need.
	var id uint32
	err := s.readPayload(length, func(piece []byte) error {
		if id == 0 && len(piece) >= 4 {
			id = be.Uint32(piece)
		}
		return nil
	})
	stream := s.stream.Load()
	switch {
	case err != nil:
		return err
	case kind == typeGoAway:
		return ErrLost
	case kind == typePing && id%2 == 0:
		// Not here: the write may wait for the server, which may wait for us to read.
		go func() { _ = s.write(pingFrame(id)) }()
	case kind == typeSynReply && stream.owns(id):
		stream.replied()
	case kind == typeReset && stream.owns(id):
		return RemoteError("the node reset the connection")
	}
	return nil
}

func (s *Session) readData(id uint32, fin bool, length int) error {
	stream := s.stream.Load()
	err := s.readPayload(length, func(piece []byte) error {
		switch {
		case !stream.owns(id):
			return nil
		case id == stream.errorID:
			return RemoteError(fmt.Sprintf("%.1000s", piece))
		}
		s.delivering.Store(true)
		defer s.delivering.Store(false)
		return stream.deliver(piece)
	})
	if err == nil && fin && stream.owns(id) {
		stream.closed(id)
	}
	return err
}
