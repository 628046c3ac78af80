package spdy

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// MaxFrame is the most that a session writes at once.
const MaxFrame = 32 << 10

const (
	// containerd and CRI-O pass on no half-close. Once one side has closed, they give
	// the other nodeLinger, and then end the connection as if it were complete.
	nodeLinger = time.Second
	// A client's half-close is therefore held back until the pod has been silent for a while:
	// for replySilence if a reply is due or arriving, and else for idleSilence.
	replySilence = 2 * time.Second
	idleSilence  = 50 * time.Millisecond
)

var (
	// ErrTruncated means that the pod was still sending when the node ended the connection.
	ErrTruncated = errors.New("the node cut the reply short, as it does one second after a client closes its side")
	// errMaybeCut is the same for a silent pod. Most often the client has closed both ways, and loses nothing.
	errMaybeCut = errors.New("the node ended the connection before the pod did")
)

type buffer [MaxFrame]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// A Sink takes what the pod sends. While it blocks, the whole session is held back.
type Sink interface {
	io.Writer
	SetWriteDeadline(time.Time) error
}

// A Stream is one connection to a port of the pod.
type Stream struct {
	session         *Session
	errorID, dataID uint32
	sink            Sink // nil for a probe

	unanswered atomic.Int64 // bytes sent since the pod last sent any
	// Times, in Unix nanoseconds, or 0 for never.
	asked    atomic.Int64 // when the first of those bytes was sent
	heard    atomic.Int64 // when the pod last sent any
	closedAt atomic.Int64 // when the node was told that no more is coming

	// Only the session's reader touches these two.
	replies, closes int

	accept   func()
	accepted chan struct{}

	ending sync.Mutex // orders a delivery against the end
	done   chan struct{}
	err    error
}

// Open starts a connection. It returns when the node has taken the request,
// which is before the node has dialled the port.
func (s *Session) Open(ctx context.Context, port int, sink Sink) (*Stream, error) {
	stream := &Stream{session: s, sink: sink, accepted: make(chan struct{}), done: make(chan struct{})}
	stream.accept = sync.OnceFunc(func() { close(stream.accepted) })
	// The write may wait behind an upload for longer than ctx allows.
	go stream.request(port)
	select {
	case <-stream.accepted:
		return stream, nil
	case <-stream.done:
	case <-ctx.Done():
		stream.Abort(ctx.Err())
	}
	if stream.Answered() || stream.err == nil {
		return stream, nil
	}
	return nil, stream.err
}

// Probe is Open for a connection that sends nothing and drops what it gets.
func (s *Session) Probe(ctx context.Context, port int) (*Stream, error) {
	return s.Open(ctx, port, nil)
}

func (st *Stream) request(port int) {
	s := st.session
	s.opening.Lock()
	defer s.opening.Unlock()
	var flags byte
	if st.sink == nil {
		flags = flagFin
		st.closedAt.Store(time.Now().UnixNano())
	}
	if !st.unlessDone(func() { s.add(st) }) {
		return
	}
	frames := appendOpen(nil, st.errorID, flagFin, "error", port, st.errorID)
	err := s.write(appendOpen(frames, st.dataID, flags, "data", port, st.errorID))
	select {
	case <-s.done: // it may have ended before the stream was added
		err = s.cause
	default:
	}
	if err != nil {
		st.Abort(err)
	}
}

func (st *Stream) replied() {
	st.replies++
	if st.replies == 2 {
		st.accept()
	}
}

func (st *Stream) deliver(data []byte) {
	if !st.unlessDone(func() { st.heard.Store(time.Now().UnixNano()) }) {
		return
	}
	st.accept() // data can overtake the other stream's reply
	st.unanswered.Store(0)
	if st.sink == nil {
		return
	}
	if err := st.session.writeToClient(st, data); err != nil {
		st.Abort(err)
	}
}

// closed takes the end of the data or of the errors. The node closes the data
// first and reports a failure after it, so only both together are a clean end.
func (st *Stream) closed() {
	if st.closes++; st.closes != 2 {
		return
	}
	closedAt := st.closedAt.Load()
	switch {
	case closedAt == 0 || since(&st.closedAt) < nodeLinger:
		st.finish(nil)
	case st.heard.Load() > closedAt:
		st.finish(ErrTruncated)
	default:
		st.finish(errMaybeCut)
	}
}

// Abort ends the connection with err, and retires its session.
func (st *Stream) Abort(err error) {
	s := st.session
	if st.ended() {
		return
	}
	s.retired.Store(true)
	if st.unanswered.Load() > 0 {
		s.health.abandoned.Store(true)
	}
	st.finish(err)
	go func() {
		s.opening.Lock() // so that this follows the request
		defer s.opening.Unlock()
		if st.dataID != 0 {
			st.sendFin()
		}
	}()
}

func (st *Stream) finish(err error) {
	finished := st.unlessDone(func() {
		st.err = err
		close(st.done)
	})
	if finished {
		st.session.remove(st)
	}
}

func (st *Stream) unlessDone(act func()) (acted bool) {
	st.ending.Lock()
	defer st.ending.Unlock()
	if st.ended() {
		return false
	}
	act()
	return true
}

func (st *Stream) ended() bool {
	select {
	case <-st.done:
		return true
	default:
		return false
	}
}

func (st *Stream) uploading() bool { return st.unanswered.Load() >= largeUpload }

// Answered reports whether the pod has sent anything.
func (st *Stream) Answered() bool { return st.heard.Load() != 0 }

// Done is closed when the connection has ended.
func (st *Stream) Done() <-chan struct{} { return st.done }

// Err says, after Done, why the connection broke. It is nil only if the pod closed it.
func (st *Stream) Err() error { return st.err }

// Send copies r to the pod until r fails. At io.EOF it returns nil.
func (st *Stream) Send(r io.Reader) error {
	// Most connections are quiet, so a large buffer is held only while reads fill the small one.
	var small [2048]byte
	frame, large := small[:], (*buffer)(nil)
	for {
		n, err := r.Read(frame[headerSize:])
		if n > 0 {
			if st.unanswered.Add(int64(n)) == int64(n) {
				st.asked.Store(time.Now().UnixNano())
			}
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

// CloseWrite waits until the pod has fallen silent, and then tells the node that no more is coming.
func (st *Stream) CloseWrite() {
	silence := idleSilence
	if st.unanswered.Load() > 0 {
		silence = replySilence
	}
	for ; ; silence = replySilence {
		heard := st.heard.Load()
		select {
		case <-st.done:
		case <-time.After(silence):
			if st.heard.Load() != heard || st.session.health.delivering.Load() {
				continue
			}
		}
		st.sendFin()
		return
	}
}

func (st *Stream) sendFin() {
	if st.closedAt.CompareAndSwap(0, time.Now().UnixNano()) {
		_ = st.session.write(appendHeader(nil, st.dataID, flagFin, 0))
	}
}
