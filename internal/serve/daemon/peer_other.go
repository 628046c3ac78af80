//go:build !linux

package daemon

import (
	"context"
	"net"
)

// A peerChecker admits everyone. Only Linux tells a process which user is at the other end of a TCP connection.
type peerChecker struct{}

func newPeerChecker(context.Context) (*peerChecker, error) { return &peerChecker{}, nil }

func (*peerChecker) check(net.Conn, int) error { return nil }
