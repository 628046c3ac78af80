//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// These tests are not parallel: they would starve those whose tokens last seconds.

// echo sends size seeded bytes, and checks that the same come back.
func echo(address string, seed byte, size int64, connected func()) error {
	conn, err := connect(address, "echo")
	if err != nil {
		connected()
		return err
	}
	defer conn.Close()
	// One byte there and back proves that this connection has reached the pod.
	if _, err = conn.Write([]byte{seed}); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if connected(); err != nil {
		return err
	}
	sent, received := crc32.NewIEEE(), crc32.NewIEEE()
	wrote := make(chan error, 1)
	go func() {
		_, err := io.CopyN(io.MultiWriter(conn, sent), rand.NewChaCha8([32]byte{seed}), size)
		wrote <- err
	}()
	n, err := io.CopyN(received, conn, size)
	if err = errors.Join(err, <-wrote); err == nil && (n != size || sent.Sum32() != received.Sum32()) {
		return fmt.Errorf("sent %d bytes with sum %x, and got %d with sum %x", size, sent.Sum32(), n, received.Sum32())
	}
	return err
}

// crowd holds n connections open at once, and then echoes on all of them.
func crowd(t testing.TB, address string, n int) {
	var connected, done sync.WaitGroup
	connected.Add(n)
	for i := range n {
		done.Go(func() {
			if err := echo(address, byte(i), 256<<10, func() { connected.Done(); connected.Wait() }); err != nil {
				t.Errorf("connection %d: %v", i, err)
			}
		})
	}
	done.Wait()
}

func TestTunnelCarries200ConnectionsAndAGigabyte(t *testing.T) {
	s := newSite(t).withApp()
	address := s.address(s.query())
	crowd(t, address, 200)
	check(t, echo(address, 0, 1<<30, func() {}))
}

// lastNumber returns the number in the last match of pattern.
func lastNumber(t testing.TB, pattern, text string) int {
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	if matches == nil {
		t.Fatalf("no %s in:\n%s", pattern, text)
	}
	return must(strconv.Atoi(matches[len(matches)-1][1]))(t)
}

// memory returns a field of a process's status, such as VmRSS, in MB.
func memory(t testing.TB, pid int, field string) float64 {
	return float64(lastNumber(t, field+`:\s+(\d+)`, contents(fmt.Sprintf("/proc/%d/status", pid)))) * 1024 / 1e6
}

func TestTunnelStaysFlatOver10000Connections(t *testing.T) {
	s := newSite(t).withApp()
	s.m = s.m.with("KUBEMINT_LOG=" + s.m.path("log"))
	address := s.address(s.query())
	type usage struct{ Descriptors, Goroutines, LiveHeapKB int }
	after := func(connections int) usage {
		for i := range connections {
			s.expectPod(address, "one")
			if i%20 == 0 { // the unclean path must not leak either
				conn := must(connect(address, "reset"))(t)
				go func() { _, _ = answer(conn) }() // the node takes a second to report it
			}
		}
		s.awaitConnections(0)
		descriptors := must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.m.tunnels()[0].PID)))(t)
		log := contents(s.m.path("log"))
		return usage{len(descriptors), lastNumber(t, `goroutines=(\d+)`, log), lastNumber(t, `live_heap=(\d+)`, log) >> 10}
	}
	first, last := after(1000), after(10_000)
	t.Logf("after 1,000: %+v; after 10,000 more: %+v", first, last)
	// The slack is for idle sessions, of which there are 8 at most.
	if last.Descriptors > first.Descriptors+16 || last.Goroutines > first.Goroutines+32 || last.LiveHeapKB > first.LiveHeapKB+1024 {
		t.Error("usage grew")
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
