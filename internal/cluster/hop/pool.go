package hop

import "sync"

// A Pool gives every reading of one spec the same Dialer, so that renewals share a login. The zero value is ready to use.
type Pool struct {
	mu      sync.Mutex
	dialers map[string]*Dialer
}

// Dialer makes no contact. A nil Pool shares nothing.
func (p *Pool) Dialer(c *Config) *Dialer {
	if p == nil {
		return &Dialer{Config: c}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dialers == nil {
		p.dialers = map[string]*Dialer{}
	}
	id := c.Fingerprint()
	if p.dialers[id] == nil {
		p.dialers[id] = &Dialer{Config: c}
	}
	return p.dialers[id]
}

// Close closes each Dialer.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.dialers {
		d.Close()
	}
}
