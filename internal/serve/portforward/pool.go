package portforward

import (
	"slices"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const (
	// A connection has a session to itself, so that it can stall no other. But a session costs the
	// node far more than a connection does, so those that come within burstWindow share burstSessions.
	burstSessions = 6
	burstWindow   = 2 * time.Second
	maxIdle       = burstSessions // a burst uses every idle session, so more would raise its cost
	// A session is authorised only when it starts, so none is reused for long.
	maxAge = 5 * time.Minute
)

// A session is an upgraded request to one pod.
type session struct {
	to pods.Endpoint

	dialled chan struct{} // closed once the next three are set
	*spdy.Session
	err     error
	latency time.Duration // how long dialling took

	// The pool's lock guards these.
	users int
	taken time.Time // when its first user came
	old   bool      // it has reached maxAge, and serves on only for its users and for share
}

func (s *session) ready() bool {
	select {
	case <-s.dialled:
		return true
	default:
		return false
	}
}

func (s *session) spent() bool { return s.ready() && (s.err != nil || s.Retired()) }

// retire ends s once it has no connections.
func (s *session) retire() {
	<-s.dialled
	if s.err == nil {
		s.Retire()
	}
}

// A pool holds the sessions that new connections may use.
type pool struct {
	mu       sync.Mutex
	sessions []*session
}

// take returns a session for one more connection, which must release it. If that is a new one, the caller must dial it.
func (p *pool) take(to pods.Endpoint) (s *session, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions = slices.DeleteFunc(p.sessions, (*session).spent)
	var burst []*session
	for _, candidate := range p.sessions {
		switch {
		case candidate.to.UID != to.UID, candidate.old:
		case candidate.users == 0 && candidate.ready():
			candidate.users, candidate.taken = 1, time.Now()
			return candidate, false
		case time.Since(candidate.taken) < burstWindow:
			burst = append(burst, candidate)
		}
	}
	if len(burst) >= burstSessions {
		return joinLeastUsed(burst), false
	}
	s = &session{to: to, dialled: make(chan struct{}), users: 1, taken: time.Now()}
	p.sessions = append(p.sessions, s)
	return s, true
}

// share is take for when no more sessions can be had. It returns nil if none is open.
func (p *pool) share(to pods.Endpoint) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := slices.DeleteFunc(slices.Clone(p.sessions), func(s *session) bool { return s.to.UID != to.UID || !s.ready() || s.spent() })
	if len(open) == 0 {
		return nil
	}
	return joinLeastUsed(open)
}

func joinLeastUsed(sessions []*session) *session {
	s := slices.MinFunc(sessions, func(a, b *session) int { return a.users - b.users })
	s.users++
	return s
}

// age is called once s has reached maxAge.
func (p *pool) age(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.old = true
	p.retireIf(func(s *session) bool { return s.old && s.users == 0 })
}

func (p *pool) release(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	idle := 0
	p.retireIf(func(s *session) bool {
		if s.users == 0 {
			idle++
		}
		return s.users == 0 && (s.old || idle > maxIdle)
	})
}

// dropIdle is for when an idle session was found dead, since the others will be too.
func (p *pool) dropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retireIf(func(s *session) bool { return s.users == 0 })
}

// reset gives no new connection to any session that exists.
func (p *pool) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retireIf(func(*session) bool { return true })
}

func (p *pool) retireIf(unwanted func(*session) bool) {
	p.sessions = slices.DeleteFunc(p.sessions, func(s *session) bool {
		if !unwanted(s) {
			return false
		}
		go s.retire()
		return true
	})
}
