package forward

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

// ragged is a connection whose reads are of random sizes.
type ragged struct {
	net.Conn
	data   io.Reader
	random *rand.Rand
	large  int // reads into the large buffer
}

func (r *ragged) Read(p []byte) (int, error) {
	if len(p) == readAheadSize {
		r.large++
	}
	return r.data.Read(p[:1+r.random.IntN(len(p))])
}

func (*ragged) Write(p []byte) (int, error) { return len(p), nil }
func (*ragged) Close() error                { return nil }

func TestReadAheadKeepsEveryByteAndReturnsItsPlace(t *testing.T) {
	want := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		conn := &ragged{data: bytes.NewReader(want), random: random}
		r, piece := &readAhead{Conn: conn}, make([]byte, 16<<10)
		var got []byte
		for stop := len(want) - random.IntN(1<<20); len(got) < stop; {
			n, err := r.Read(piece)
			if got = append(got, piece[:n]...); err != nil {
				t.Fatal(err)
			}
			if random.IntN(300) == 0 {
				_, _ = r.Write(nil)
			}
		}
		_ = r.Close()
		if !bytes.HasPrefix(want, got) || conn.large == 0 || len(downloads) != 0 {
			t.Fatalf("seed %d: intact %v, large reads %d, places held %d", seed, bytes.HasPrefix(want, got), conn.large, len(downloads))
		}
	}
}
