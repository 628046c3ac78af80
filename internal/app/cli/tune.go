package cli

import (
	"runtime"
	"runtime/debug"
)

// tuneForOneAnswer is for a process that exits within milliseconds, and would only
// lose time by collecting what parsing a large kubeconfig leaves behind.
func tuneForOneAnswer() {
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(256 << 20)
}

// tuneForEndpoint is for a process that does nothing but serve one port. One
// thread outruns an API server, and more spend their time waking each other.
func tuneForEndpoint() { runtime.GOMAXPROCS(1) }

// tuneForForwarding is the same for bare bytes. Carrying those allocates nothing, so
// collecting early is cheap, and keeps a burst of handshakes from doubling the process's size.
func tuneForForwarding() {
	tuneForEndpoint()
	debug.SetGCPercent(20)
}
