package spdy

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// MaxFrame is the most that a session writes at once.
const MaxFrame = 32 << 10

const (
	// errorWait is how long after the end of the data a node may still report a failure.
	errorWait = 50 * time.Millisecond
	// refusalWait takes its place if no data came at all. That is nearly always
	// a refused port, which a busy node is slow to report.
	refusalWait = 2 * time.Second
)

type buffer [MaxFrame]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// A Sink takes what the pod sends. While it blocks, the pod is held back.
type Sink interface {
	io.Writer
	CloseWrite() error
}

// A Stream is one connection to a port of the pod.
type Stream struct {
	session         *Session
	errorID, dataID uint32
	sink            Sink
	answered        atomic.Bool

	unanswered atomic.Int64 // bytes sent since the pod last sent any

	// Only the session's reader touches these two.
	replies, closes int

	accept   func()
	accepted chan struct{}

	ending sync.Mutex // orders a half-close against the end
	done   chan struct{}
	err    error
}

// Open starts a connection, once the one before is Done. It returns when the
// node has taken the request, which is before the node has dialled the port.
// After an error the session is closed.
func (s *Session) Open(ctx context.Context, port int, sink Sink) (*Stream, error) {
	stream := &Stream{session: s, errorID: s.nextID, dataID: s.nextID + 2, sink: sink}
	stream.accepted, stream.done = make(chan struct{}), make(chan struct{})
	stream.accept = sync.OnceFunc(func() { close(stream.accepted) })
	s.nextID += 4
	s.stream.Store(stream)
	defer context.AfterFunc(ctx, s.Close)()

	frames := appendOpen(nil, stream.errorID, flagFin, "error", port, stream.errorID)
	if s.write(appendOpen(frames, stream.dataID, 0, "data", port, stream.errorID)) != nil {
		s.Close()
	}
	select {
	case <-stream.accepted:
	case <-s.ended:
	}
	select {
	case <-stream.accepted:
		return stream, nil
	default:
		return nil, s.err
	}
}

func (st *Stream) owns(id uint32) bool { return st != nil && (id == st.errorID || id == st.dataID) }

func (st *Stream) replied() {
	st.replies++
	if st.replies == 2 {
		st.accept()
	}
}

func (st *Stream) deliver(data []byte) error {
	st.accept() // data can overtake the other stream's reply
	st.answered.Store(true)
	st.unanswered.Store(0)
	_, err := st.sink.Write(data)
	return err
}

func (st *Stream) closed(id uint32) {
	st.closes++
	if st.closes == 2 {
		st.finish(nil)
	} else if id == st.dataID {
		// Runtimes close the data first and report a failure just after. Passing
		// the end on at once would make a reset or a refusal look clean.
		wait := refusalWait
		if st.Answered() {
			wait = errorWait
		}
		time.AfterFunc(wait, func() {
			st.unlessDone(func() {
				st.answered.Store(true)
				_ = st.sink.CloseWrite()
			})
		})
	}
}

func (st *Stream) finish(err error) {
	st.unlessDone(func() {
		st.err = err
		close(st.done)
	})
}

func (st *Stream) unlessDone(act func()) {
	st.ending.Lock()
	defer st.ending.Unlock()
	select {
	case <-st.done:
	default:
		act()
	}
}

// Answered reports whether data or a half-close has reached the sink.
func (st *Stream) Answered() bool { return st.answered.Load() }

// Done is closed when the node has finished with the connection.
func (st *Stream) Done() <-chan struct{} { return st.done }

// Err says, after Done, why the connection broke. It is nil for a clean end,
// which the sink may not have been told of.
func (st *Stream) Err() error { return st.err }

// Send copies r to the pod until r fails. At io.EOF it returns nil.
func (st *Stream) Send(r io.Reader) error {
	// Most connections are quiet, so a large buffer is held only while reads fill the small one.
	var small [2048]byte
	frame, large := small[:], (*buffer)(nil)
	for {
		n, err := r.Read(frame[headerSize:])
		if n > 0 {
			st.unanswered.Add(int64(n))
			appendHeader(frame[:0], st.dataID, 0, n)
			if err := st.session.write(frame[:headerSize+n]); err != nil {
				return err
			}
		}
		switch {
		case large == nil && headerSize+n == len(small):
			large = buffers.Get().(*buffer)
			frame = large[:]
		case large != nil && headerSize+n < len(small):
			buffers.Put(large)
			frame, large = small[:], nil
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// CloseWrite tells the pod that no more is coming.
func (st *Stream) CloseWrite() error {
	return st.session.write(appendHeader(nil, st.dataID, flagFin, 0))
}
