package endpoint

import (
	"net"
	"net/http"
	"sync"
)

// connections knows which of the open connections are the helm provider's. A provider's process keeps at least one
// open between its requests, so this shows where a plan ends and its apply begins, although the endpoint outlives both.
type connections struct {
	// onHelmGone is called when the last of them has closed.
	onHelmGone func()

	mu     sync.Mutex
	ofHelm map[string]bool // by the client's address
}

func (c *connections) watch(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if HelmProvider.Sent(r) {
			c.mu.Lock()
			c.ofHelm[r.RemoteAddr] = true
			c.mu.Unlock()
		}
		next.ServeHTTP(w, r)
	}
}

func (c *connections) changed(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	address := conn.RemoteAddr().String()
	if state != http.StateClosed || !c.ofHelm[address] {
		return
	}
	delete(c.ofHelm, address)
	if len(c.ofHelm) == 0 {
		c.onHelmGone()
	}
}
