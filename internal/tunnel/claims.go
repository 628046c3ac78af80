package tunnel

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/proc"
)

// expireClaims ends the server once nobody needs it. It polls, since a killed
// owner says nothing and is no child of ours.
func (s *server) expireClaims(ctx context.Context) {
	ticker := time.NewTicker(ownerPoll)
	defer ticker.Stop()
	for ctx.Err() == nil {
		<-ticker.C
		s.mu.Lock()
		maps.DeleteFunc(s.claims, func(_ string, c claim) bool {
			if c.Owner != (proc.ID{}) {
				return !c.Owner.Alive()
			}
			return s.status.Connections == 0 && time.Since(s.lastUse) > c.Idle
		})
		if len(s.claims) == 0 {
			s.end()
		}
		s.mu.Unlock()
	}
}

// owners needs s.mu.
func (s *server) owners() (owners []proc.ID) {
	for _, c := range s.claims {
		if c.Owner != (proc.ID{}) && !slices.Contains(owners, c.Owner) {
			owners = append(owners, c.Owner)
		}
	}
	return owners
}

// tellOwners is the only way to a user once `external` has returned: all that a
// provider can report is a reset connection.
func (s *server) tellOwners(text string) {
	s.mu.Lock()
	owners := s.owners()
	s.mu.Unlock()
	for _, owner := range owners {
		owner.Tell(text)
	}
}
