//go:build node

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kubemint/kubemint/e2e/podapp"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A measure is one figure that two programs are compared on.
type measure struct {
	unit           string
	higherIsBetter bool
	take           func(b *testing.B, address string) float64
}

const transfer = 500 << 20

const burst = 200

// The burst is first, so that it finds no sessions waiting.
var measures = []measure{
	{"ms-burst", false, func(b *testing.B, address string) float64 {
		start := time.Now()
		crowd(b, address, burst)
		return time.Since(start).Seconds() * 1000
	}},
	{"ms/connection", false, func(b *testing.B, address string) float64 {
		start := time.Now()
		for range 500 {
			must(podAt(address))(b)
		}
		return time.Since(start).Seconds() * 1000 / 500
	}},
	{"MB/s-up", true, func(b *testing.B, address string) float64 {
		conn, start := must(connect(address, fmt.Sprint("count ", transfer)))(b), time.Now()
		must(io.CopyN(conn, podapp.Zeros{}, transfer))(b)
		equal(b, "bytes counted", must(answer(conn))(b), strconv.Itoa(transfer))
		return transfer / 1e6 / time.Since(start).Seconds()
	}},
	{"MB/s-down", true, func(b *testing.B, address string) float64 {
		conn, start := must(connect(address, fmt.Sprint("send ", transfer)))(b), time.Now()
		defer conn.Close()
		must(io.CopyN(io.Discard, conn, transfer))(b)
		return transfer / 1e6 / time.Since(start).Seconds()
	}},
}

// runtimeMemory returns containerd's memory in MB while a burst's connections are open.
func runtimeMemory(b *testing.B, address string) float64 {
	time.Sleep(4 * time.Second) // until the node has let go of the connections before these
	var conns []net.Conn
	for range burst {
		conns = append(conns, must(connect(address, "echo\n"))(b))
	}
	for _, conn := range conns {
		defer conn.Close()
		must(conn.Read(make([]byte, 1)))(b)
	}
	return must(realNode.RuntimeMemory(b.Context()))(b)
}

// BenchmarkNodeTunnel starts kubemint and kubectl in turn, against one pod, and
// fails if kubemint's median is the worse on any figure.
func BenchmarkNodeTunnel(b *testing.B) {
	s := nodeSite(b)
	s.deployApp()
	binaries := map[string]string{"kubemint": staticBinary(b), "kubectl": "kubectl"}
	figures := map[string][]float64{}
	for b.Loop() {
		for _, program := range [][2]string{{"kubemint", "tunnel"}, {"kubectl", "port-forward"}} {
			record := func(unit string, value float64) {
				figures[program[0]+"-"+unit] = append(figures[program[0]+"-"+unit], value)
			}
			time.Sleep(2 * time.Second) // until the node has let go of the last program's connections
			before := must(realNode.RuntimeMemory(b.Context()))(b)
			port := testutil.FreePort()
			address := fmt.Sprint("127.0.0.1:", port)
			cmd := s.m.command(binaries[program[0]], program[1], "-n", s.namespace, "svc/app", fmt.Sprint(port, ":80"))
			out, start := bufio.NewReader(must(cmd.StdoutPipe())(b)), time.Now()
			check(b, cmd.Start())
			must(out.ReadString('\n'))(b)
			must(podAt(address))(b)
			record("ms-first-byte", time.Since(start).Seconds()*1000)
			go func() { _, _ = io.Copy(io.Discard, out) }()
			for _, measure := range measures {
				record(measure.unit, measure.take(b, address))
			}
			record("MB-on-node", runtimeMemory(b, address)-before)
			record("MB-peak", memory(b, cmd.Process.Pid, "VmHWM"))
			check(b, cmd.Cancel())
			_ = cmd.Wait()
			record("s-CPU", (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
		}
	}
	b.ReportMetric(0, "ns/op")
	// A table, since a benchmark that fails reports no metrics.
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		fmt.Printf("%-24s median %7.2f of %.2f\n", name, median(figures[name]), figures[name])
	}
	for _, measure := range measures {
		ours, theirs := median(figures["kubemint-"+measure.unit]), median(figures["kubectl-"+measure.unit])
		if ours != theirs && ours > theirs != measure.higherIsBetter {
			b.Errorf("%s: kubemint has %.2f and kubectl %.2f", measure.unit, ours, theirs)
		}
	}
	// kubemint first gives the pod 100 ms to refuse a connection, and kubectl makes no such check.
	if ours, theirs := median(figures["kubemint-ms-first-byte"]), median(figures["kubectl-ms-first-byte"]); ours > theirs+100 {
		b.Errorf("the first byte takes %.0f ms, which is over 100 ms more than kubectl's %.0f", ours, theirs)
	}
	if ours, theirs := median(figures["kubemint-MB-on-node"]), median(figures["kubectl-MB-on-node"]); ours > 2*theirs {
		b.Errorf("a burst costs the node %.1f MB, which is more than twice kubectl's %.1f", ours, theirs)
	}
	if peak := slices.Max(figures["kubemint-MB-peak"]); peak >= 40 {
		b.Errorf("resident memory reached %.1f MB, and must stay under 40", peak)
	}
}
