package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/retry"
)

const (
	leasePoll = 200 * time.Millisecond
	// startupLease ends a new daemon whose starter dies before it joins.
	startupLease = ""
)

// A Lease is one caller's reason for a background daemon to live.
type Lease struct {
	// Status is the daemon's, when the lease was taken.
	Status Status

	socket, id string
}

// Release gives the lease up, and returns how the daemon stood. The daemon ends with its last lease.
func (l Lease) Release() Status {
	r, _ := call(context.Background(), l.socket, request{Op: opLeave, Lease: terms{ID: l.id}})
	return r.Status
}

// terms are what the daemon knows of a lease.
type terms struct {
	ID string `json:"id"`
	// Owner is the process that it lasts for. Without one it lasts until the
	// daemon has been unused for IdleTimeout.
	Owner          proc.ID       `json:"owner,omitzero"`
	IdleTimeout    time.Duration `json:"idle_timeout"`
	ConnectionWait time.Duration `json:"connection_wait"`
	Port           Port          `json:"port"`
	CredentialKey  string        `json:"credential_key"`
}

func (t terms) owned() bool { return t.Owner != proc.ID{} }

// grantLocked reports whether the server is on a port that suits the lease.
func (s *Server) grantLocked(t terms) bool {
	if t.Port.Number != s.status.LocalPort && (t.Port.Exact || s.config.Port.Exact) {
		return false
	}
	// The ID does not cover the content of credential files, so this caller's account may differ from the one in use.
	if t.CredentialKey != s.credentialKey {
		s.credentialKey = t.CredentialKey
		s.service.Reset()
	}
	delete(s.leases, startupLease)
	s.leases[t.ID] = t
	s.lastUse = time.Now()
	s.connWait = max(s.connWait, t.ConnectionWait)
	return true
}

// expireLeases ends the server once nobody needs it. It polls, since a killed
// owner says nothing and is no child of ours.
func (s *Server) expireLeases() {
	for retry.Sleep(s.ctx, leasePoll) {
		s.mu.Lock()
		maps.DeleteFunc(s.leases, func(_ string, t terms) bool {
			if t.owned() {
				return !t.Owner.Alive()
			}
			return s.status.Connections == 0 && time.Since(s.lastUse) > t.IdleTimeout
		})
		if len(s.leases) == 0 {
			s.endLocked()
		}
		s.mu.Unlock()
	}
}

// ownersLocked returns the owners by process number.
func (s *Server) ownersLocked() (owners []proc.ID) {
	for _, t := range s.leases {
		if t.owned() && !slices.Contains(owners, t.Owner) {
			owners = append(owners, t.Owner)
		}
	}
	slices.SortFunc(owners, func(a, b proc.ID) int { return cmp.Compare(a.PID, b.PID) })
	return owners
}
