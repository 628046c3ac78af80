// Package spdy is the client's side of Kubernetes port-forwarding.
//
// A session can carry many connections, but the servers' implementation has no flow
// control, so one that stalls stops the others. health.go limits how long that lasts.
// client-go's SPDY library cannot do that. It also keeps a compressor of about a
// megabyte for every session, and reports a reset as a clean end.
package spdy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrLost means that the session ended beneath a connection.
var ErrLost = errors.New("the connection to the API server was lost")

// A RemoteError is the node's word on why a connection failed.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// A Session is one upgraded request to a pod's portforward endpoint. It is safe for concurrent use.
type Session struct {
	wire    io.ReadWriteCloser
	writing sync.Mutex
	opening sync.Mutex // streams must be opened in the order of their IDs
	health  health

	mu      sync.Mutex
	streams map[uint32]*Stream // by errorID
	nextID  uint32
	retired atomic.Bool

	closing sync.Once
	done    chan struct{}
	cause   error // why done was closed
}

// New takes over wire. Closing wire must end its reads and writes at once.
func New(wire io.ReadWriteCloser) *Session {
	s := &Session{wire: wire, nextID: 1, streams: map[uint32]*Stream{}, done: make(chan struct{})}
	go s.read()
	go s.monitor()
	return s
}

// Close ends the session and the connections on it.
func (s *Session) Close() { s.fail(ErrLost) }

func (s *Session) fail(cause error) {
	s.closing.Do(func() {
		s.retired.Store(true)
		s.cause = cause
		close(s.done)
		// A TLS connection writes as it closes, which takes seconds if the server reads nothing.
		go s.wire.Close()
	})
	for _, stream := range s.openStreams() {
		stream.finish(s.cause)
	}
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// Retire closes the session as soon as it carries no connection.
func (s *Session) Retire() {
	s.retired.Store(true)
	if len(s.openStreams()) == 0 {
		s.Close()
	}
}

// Retired reports whether new connections should go elsewhere.
func (s *Session) Retired() bool { return s.retired.Load() }

func (s *Session) openStreams() []*Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.streams))
}

// stream returns the connection that id belongs to, or nil. Error IDs are 1, 5, 9 and so on, and each data ID is 2 more.
func (s *Session) stream(id uint32) *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id&^2]
}

func (s *Session) add(stream *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stream.errorID, stream.dataID = s.nextID, s.nextID+2
	s.nextID += 4
	s.streams[stream.errorID] = stream
}

func (s *Session) remove(stream *Stream) {
	s.mu.Lock()
	delete(s.streams, stream.errorID)
	unused := len(s.streams) == 0
	s.mu.Unlock()
	if unused && s.Retired() {
		s.Close()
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

func (s *Session) read() {
	defer s.Close()
	var header [headerSize]byte
	for s.readFrame(header[:]) == nil {
		s.health.silentPeriods.Store(0)
	}
}

func (s *Session) readFrame(header []byte) error {
	if _, err := io.ReadFull(s.wire, header); err != nil {
		return err
	}
	first, flags, length := be.Uint32(header), header[4], int(be.Uint32(header[4:])&0xffffff)
	if first&controlBit != 0 {
		return s.readControl(first&0xffff, length)
	}
	return s.readData(first, flags&flagFin != 0, length)
}

// readPayload passes the next length bytes to use, in pieces.
func (s *Session) readPayload(length int, use func([]byte)) error {
	buffer := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	for length > 0 {
		piece := buffer[:min(length, len(buffer))]
		if _, err := io.ReadFull(s.wire, piece); err != nil {
			return err
		}
		length -= len(piece)
		use(piece)
	}
	return nil
}

func (s *Session) readControl(kind uint32, length int) error {
	// Only the leading ID matters. Replies carry no headers that we need.
	var id uint32
	err := s.readPayload(length, func(piece []byte) {
		if id == 0 && len(piece) >= 4 {
			id = be.Uint32(piece)
		}
	})
	stream := s.stream(id)
	switch {
	case err != nil:
		return err
	case kind == typeGoAway:
		return ErrLost
	case kind == typePing && id%2 == 1:
		s.health.unansweredPings.Add(-1)
	case kind == typePing:
		// Not here: the write may wait for the server, which may wait for us to read.
		go func() { _ = s.write(pingFrame(id)) }()
	case kind == typeSynReply && stream != nil:
		stream.replied()
	case kind == typeReset && stream != nil:
		stream.Abort(RemoteError("the node reset the connection"))
	}
	return nil
}

func (s *Session) readData(id uint32, fin bool, length int) error {
	stream := s.stream(id)
	err := s.readPayload(length, func(piece []byte) {
		switch {
		case stream == nil:
		case id == stream.errorID:
			stream.Abort(RemoteError(fmt.Sprintf("%.1000s", piece)))
		default:
			stream.deliver(piece)
		}
	})
	if err == nil && fin && stream != nil {
		stream.closed()
	}
	return err
}
