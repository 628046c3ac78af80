//go:build !linux

package daemon

import "net"

// checkPeer admits everyone. Only Linux tells a process which user is at the other end of a TCP connection.
func checkPeer(net.Conn, int) error { return nil }
