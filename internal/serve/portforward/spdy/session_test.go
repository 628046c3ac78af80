package spdy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type nowhere struct{}

func (nowhere) Write(p []byte) (int, error)      { return len(p), nil }
func (nowhere) SetWriteDeadline(time.Time) error { return nil }

func reply(id uint32) []byte { return appendControl(nil, typeSynReply, 0, be.AppendUint32(nil, id)) }

// scripted opens a stream to a node that sends these frames and then only listens.
func scripted(t *testing.T, frames ...[]byte) (*Stream, error) {
	near, far := net.Pipe()
	go func() {
		_, _ = far.Read(make([]byte, 1024))
		_, _ = far.Write(bytes.Join(frames, nil))
		_, _ = io.Copy(io.Discard, far)
	}()
	s := New(near)
	t.Cleanup(s.Close)
	return s.Open(t.Context(), 80, nowhere{})
}

func TestAnErrorThatOvertakesAReplyIsKept(t *testing.T) {
	_, err := scripted(t, reply(1), append(appendHeader(nil, 1, 0, 7), "refused"...))
	if !errors.Is(err, RemoteError("refused")) {
		t.Errorf("got %v", err)
	}
}

func TestSilenceEndsASessionUnlessThePodMayBeBehind(t *testing.T) {
	for upload, ends := range map[int]bool{100: true, 1 << 20: false} {
		synctest.Test(t, func(t *testing.T) {
			stream, err := scripted(t, reply(1), reply(3))
			if err != nil {
				t.Fatal(err)
			}
			if err := stream.Send(bytes.NewReader(make([]byte, upload))); err != nil {
				t.Fatal(err)
			}
			select {
			case <-stream.Done():
			case <-time.After(time.Minute):
			}
			if errors.Is(stream.Err(), ErrLost) != ends {
				t.Errorf("after %d bytes and a silent minute: %v", upload, stream.Err())
			}
		})
	}
}

// Whatever a node sends, a stream ends once it falls silent.
func FuzzFrames(f *testing.F) {
	fin := func(id uint32) []byte { return appendHeader(nil, id, flagFin, 0) }
	f.Add(slices.Concat(reply(1), reply(3), pingFrame(2), appendHeader(nil, 3, flagFin, 2), []byte("hi"), fin(1)))
	f.Add(slices.Concat(reply(1), reply(1), reply(3), reply(3), fin(3), fin(3), appendControl(nil, typeReset, 0, nil)))
	f.Fuzz(func(t *testing.T, frames []byte) {
		synctest.Test(t, func(t *testing.T) {
			stream, err := scripted(t, frames)
			if err != nil {
				return
			}
			select {
			case <-stream.Done():
			case <-time.After(time.Hour):
				t.Error("the stream outlasts a silent node")
			}
		})
	})
}
