// Package podapp is the server in the tests' pods, on the real node and on its stand-in.
package podapp

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"time"
)

// Zeros is an endless reader.
type Zeros struct{}

func (Zeros) Read(p []byte) (int, error) { return len(p), nil }

// Serve does what the first line of conn says. That is a command and, for some, a number.
func Serve(conn *net.TCPConn, pod string) {
	in := bufio.NewReader(conn)
	line, _ := in.ReadString('\n')
	var command string
	var number int64
	_, _ = fmt.Sscan(line, &command, &number)
	switch command {
	case "name":
		fmt.Fprintln(conn, pod)
	case "late": // gives its name after that many seconds, and reads nothing until then
		time.Sleep(time.Duration(number) * time.Second)
		fmt.Fprintln(conn, pod)
	case "echo":
		_, _ = io.Copy(conn, in)
	case "count": // answers after that many bytes
		n, _ := io.CopyN(io.Discard, in, number)
		fmt.Fprintln(conn, n)
	case "send": // that many bytes
		_, _ = io.CopyN(conn, Zeros{}, number)
	case "flood":
		_, _ = io.Copy(conn, Zeros{})
	case "reset":
		_ = conn.SetLinger(0)
	}
}
