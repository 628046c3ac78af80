package daemon

import (
	"net"
	"strconv"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
)

// Host is the only address that daemons listen on.
const Host = "127.0.0.1"

const (
	// Derived ports lie below the ranges for NodePorts and outgoing connections.
	firstDerivedPort, derivedPorts = 20000, 10000
	// portWait is the longest that the daemon of a plan that has just ended holds its port.
	portWait  = 5 * leasePoll
	nextPorts = 16
)

// A Port is the local port that a caller asks for.
type Port struct {
	Number int `json:"number"`
	// Exact says that no other port will do.
	Exact bool `json:"exact"`
}

// DerivedPort returns the same port for the same parts, on any machine. Saved plans rest on it: it must not change.
func DerivedPort(parts ...string) Port {
	n, _ := strconv.ParseUint(text.Digest(parts...)[:8], 16, 32)
	return Port{Number: firstDerivedPort + int(n%derivedPorts)}
}

func bind(port int) (net.Listener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(Host), Port: port})
}

// listen keeps the socket that it binds, so nobody can take the port in between.
func (p Port) listen() (net.Listener, error) {
	deadline := time.Now().Add(portWait)
	listener, err := bind(p.Number)
	for err != nil && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
		listener, err = bind(p.Number)
	}
	if err == nil {
		return listener, nil
	}
	if p.Exact {
		return nil, diagnose.Failure("local port %d is not free: %w", p.Number, err).
			Fix("Free it (`kubemint tunnel list` shows ours), or choose another local_port. If a saved plan holds the port, plan again.\n" +
				"A secret that changes between plan and apply makes a second tunnel, so with one leave local_port out.")
	}
	// In order, so that the next run tends to land on the same port.
	for next := p.Number + 1; next <= p.Number+nextPorts; next++ {
		if listener, err := bind(next); err == nil {
			return listener, nil
		}
	}
	return bind(0)
}
