package tunnel

import (
	"net"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
)

const (
	// host is the only address that tunnels listen on.
	host = "127.0.0.1"
	// The tunnel of a plan that has just ended holds its port this long at most.
	lingering = 5 * ownerPoll
	nextPorts = 16
)

func bind(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(host), Port: port})
}

// listen keeps the socket that it binds, so nobody can take the port in between.
func listen(port int, exact bool) (*net.TCPListener, error) {
	listener, err := bind(port)
	for deadline := time.Now().Add(lingering); err != nil && time.Now().Before(deadline); listener, err = bind(port) {
		time.Sleep(20 * time.Millisecond)
	}
	if err == nil {
		return listener, nil
	}
	if exact {
		return nil, diagnose.Failure("local port %d is not free: %w", port, err).
			Fix("Free it (`kubemint tunnel list` shows ours), or choose another local_port. If a saved plan holds the port, plan again.\n" +
				"A secret that changes between plan and apply makes a second tunnel, so with one leave local_port out.")
	}
	// In order, so that the next run tends to land on the same port.
	for next := port + 1; next <= port+nextPorts; next++ {
		if listener, err := bind(next); err == nil {
			return listener, nil
		}
	}
	return bind(0)
}
