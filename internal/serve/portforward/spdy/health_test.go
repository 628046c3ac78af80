package spdy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A node accepts every stream and answers pings. The test sends the data.
type node struct {
	*Session
	out   chan []byte
	stuck atomic.Bool  // it answers no ping
	fins  atomic.Int32 // half-closes that it was told of
}

func newNode(t *testing.T) *node {
	near, far := net.Pipe()
	n := &node{Session: New(near), out: make(chan []byte, 10_000)}
	t.Cleanup(n.Close)
	go func() {
		for {
			select {
			case frame := <-n.out:
				_, _ = far.Write(frame)
			case <-n.Done():
				return
			}
		}
	}()
	go func() {
		for header := make([]byte, headerSize); ; {
			if _, err := io.ReadFull(far, header); err != nil {
				return
			}
			body := make([]byte, be.Uint32(header[4:])&0xffffff)
			_, _ = io.ReadFull(far, body)
			switch isControl := header[0] == 0x80; {
			case isControl && header[3] == typeSynStream:
				n.out <- reply(be.Uint32(body))
			case isControl && !n.stuck.Load():
				n.out <- pingFrame(be.Uint32(body))
			case !isControl && header[4] == flagFin:
				n.fins.Add(1)
			}
		}
	}()
	return n
}

func (n *node) open(t *testing.T, sink Sink) *Stream {
	stream, err := n.Open(t.Context(), 80, sink)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func (n *node) send(stream *Stream, size int) {
	n.out <- append(appendHeader(nil, stream.dataID, 0, size), make([]byte, size)...)
}

func (n *node) end(stream *Stream) {
	n.out <- appendHeader(appendHeader(nil, stream.dataID, flagFin, 0), stream.errorID, flagFin, 0)
}

func expectEnd(t *testing.T, stream *Stream, want error) {
	t.Helper()
	synctest.Wait()
	if !stream.ended() || !errors.Is(stream.Err(), want) {
		t.Errorf("ended is %t, with %v; want an end with %v", stream.ended(), stream.Err(), want)
	}
}

func expectOpen(t *testing.T, stream *Stream) {
	t.Helper()
	if synctest.Wait(); stream.ended() {
		t.Errorf("it ended with %v", stream.Err())
	}
}

func TestAClientThatReadsNothingIsEndedOnlyIfItHoldsUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		sink, _ := net.Pipe()
		stalled, other := n.open(t, sink), n.open(t, nowhere{})
		n.send(stalled, 100)
		n.send(other, 100)
		time.Sleep(stallLimit)
		expectEnd(t, stalled, ErrStalled)
		if !other.Answered() {
			t.Error("the other is still held up")
		}
		expectOpen(t, other)
	})
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		sink, _ := net.Pipe()
		alone := n.open(t, sink)
		n.send(alone, 100)
		time.Sleep(time.Hour)
		expectOpen(t, alone)
		_ = sink.Close()
	})
}

func TestASlowClientGetsAllThatAnEndedPodSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, ended := newNode(t), errors.New("ended")
		sink, client := net.Pipe()
		slow := n.open(t, sink)
		n.open(t, nowhere{})
		n.send(slow, 20)
		go n.Drain(ended)
		for range 20 {
			time.Sleep(stallLimit - 2*time.Second)
			expectOpen(t, slow)
			_, _ = client.Read(make([]byte, 1))
		}
		time.Sleep(5 * time.Second)
		expectEnd(t, slow, ended)
	})
}

func TestAStuckUploadEndsOnlyTheConnectionsThatWaitBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		upload, waiting, idle := n.open(t, nowhere{}), n.open(t, nowhere{}), n.open(t, nowhere{})
		_ = upload.Send(bytes.NewReader(make([]byte, 1<<20)))
		_ = waiting.Send(strings.NewReader("a slow query"))
		time.Sleep(time.Minute)
		expectOpen(t, waiting)

		n.stuck.Store(true)
		time.Sleep(stallLimit + 2*pingPeriod)
		expectEnd(t, waiting, ErrHeldUp)
		expectOpen(t, upload)
		expectOpen(t, idle)
	})
}

func TestAHalfCloseWaitsForTheReplyAndACutIsNoCleanEnd(t *testing.T) {
	for want, rest := range map[error]func(*node, *Stream){
		nil:         func(*node, *Stream) {},
		errMaybeCut: func(*node, *Stream) { time.Sleep(nodeLinger) },
		ErrTruncated: func(n *node, stream *Stream) {
			time.Sleep(nodeLinger)
			n.send(stream, 1)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t)
			stream := n.open(t, nowhere{})
			_ = stream.Send(strings.NewReader("request"))
			go stream.CloseWrite()
			for range 10 {
				time.Sleep(replySilence * 3 / 4)
				n.send(stream, 1)
			}
			if n.fins.Load() != 0 {
				t.Error("the half-close went out during the reply")
			}
			for n.fins.Load() == 0 {
				time.Sleep(10 * time.Millisecond)
			}
			rest(n, stream)
			n.end(stream)
			expectEnd(t, stream, want)
		})
	}
}
