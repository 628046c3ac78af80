package forward

import (
	"net"
	"sync/atomic"
	"time"
)

const (
	readAheadSize = 512 << 10
	// A download is this many bytes with nothing sent in between. Requests and
	// their answers never count as one, so they are never delayed.
	downloadSize = 1 << 20
	trickle      = 4 << 10
	gather       = 2 * time.Millisecond
)

// downloads limits how many connections hold a large buffer.
var downloads = make(chan struct{}, 4)

// A readAhead takes a download from the socket in large reads. The API server
// sends five TLS records for each frame, and waking up for every one of them
// costs more than decrypting them.
type readAhead struct {
	net.Conn
	streak   atomic.Int64 // bytes read since the last write
	admitted atomic.Bool  // holds a place in downloads

	buffer, pending []byte
	last            int // size of the last read from the socket
}

func (r *readAhead) Write(p []byte) (int, error) {
	r.streak.Store(0)
	return r.Conn.Write(p)
}

func (r *readAhead) Read(p []byte) (n int, err error) {
	if len(r.pending) == 0 {
		if !r.downloading() {
			r.last, err = r.Conn.Read(p)
			r.streak.Add(int64(r.last))
			return r.last, err
		}
		if r.last < len(r.buffer) {
			time.Sleep(gather)
		}
		if r.last, err = r.Conn.Read(r.buffer); r.last == 0 {
			r.leave()
			return 0, err
		}
		r.pending = r.buffer[:r.last]
	}
	n = copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// downloading takes or gives up the large buffer, and reports whether r has it.
func (r *readAhead) downloading() bool {
	if r.streak.Load() < downloadSize || r.last < trickle {
		r.leave()
		r.buffer, r.pending = nil, nil
	} else if r.buffer == nil {
		select {
		case downloads <- struct{}{}:
			r.admitted.Store(true)
			r.buffer = make([]byte, readAheadSize)
		default:
		}
	}
	return r.buffer != nil
}

func (r *readAhead) leave() {
	if r.admitted.Swap(false) {
		<-downloads
	}
}

func (r *readAhead) Close() error {
	defer r.leave()
	return r.Conn.Close()
}
