package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// A Connection is what the ephemeral resources of one run lead to.
type Connection struct {
	Mode   Mode
	Access *access.Access // nil unless the mode is Live or Remembered
	Reason error          // why Access is nil
	// Planning says that this process made the ref, and so serves a plan's refresh.
	Planning bool

	session *Session
	planned *apischema.Document // the built-in kinds as the plan saw them, if they may have changed
	orphans orphanNote
}

func (s *Session) through(mode Mode, a *access.Access) *Connection {
	return &Connection{Mode: mode, Access: a, session: s}
}

func (s *Session) without(mode Mode, reason error) *Connection {
	return &Connection{Mode: mode, Reason: reason, session: s}
}

// Connect returns what a ref stands for. In the process that made the ref, that is what Plan chose. In a later
// one it is the live cluster, if the plan was made for it. So only a plan ever sees the modes Remembered and Gone.
func (s *Session) Connect(ctx context.Context, text string) (*Connection, []Warning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.connections[text]
	if c != nil {
		return c, nil, nil
	}
	r, err := parseRef(text)
	if err != nil {
		return nil, nil, err
	}
	c, err = s.resume(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	s.connections[text] = c
	c.orphans = s.orphanNote(r.KubeconfigPath)
	// Shown once more, since a destroy drops the warnings of its refresh.
	warnings := c.orphans.warnings()
	c.orphans.remove()
	if c.Access == nil {
		return c, warnings, nil
	}
	warnings = append(warnings, s.writeKubeconfig(ctx, r.KubeconfigPath, c.Access)...)
	if r.KubeconfigPath != "" {
		// The engines skip Save if only a secret has changed.
		record, _ := s.recordOf(c.Access)
		warnings = append(warnings, s.storeSecrets(ctx, &Memory{KubeconfigPath: r.KubeconfigPath, Record: record}, c.Access)...)
	}
	return c, warnings, nil
}

func (s *Session) resume(ctx context.Context, r ref) (*Connection, error) {
	if s.settings.Unknown {
		// A destroy, after the cluster's own resource has left the state.
		return s.without(StandIn, errors.New("the kubemint provider's settings are unknown, so there is no cluster to reach")), nil
	}
	a, err := s.openLive(ctx)
	if err != nil {
		return nil, err
	}
	timeout := s.wait()
	if r.Mode == Gone {
		// Save has already waited for a successor, and a destroy expects none.
		timeout = s.briefWait()
	}
	err = a.WaitFor(ctx, timeout, startRemedy)
	if r.Mode == Gone && notAnswering(err) {
		return s.without(StandIn, fmt.Errorf("the cluster that cluster_gone names has no successor: %w", err)), nil
	}
	if err != nil {
		return nil, err
	}
	if r.Mode == Live || r.Mode == Remembered {
		err = s.checkPlanned(ctx, r, a)
		if err != nil {
			return nil, err
		}
	}
	c := s.through(Live, a)
	if r.Document != nil {
		c.planned, err = apischema.Unpack(r.Document)
	}
	return c, err
}

// checkPlanned returns an error unless a plan that read r's cluster may be applied to a.
func (s *Session) checkPlanned(ctx context.Context, r ref, a *access.Access) error {
	found, err := s.fingerprintOf(ctx, a, r.Cluster.UID != "")
	if err != nil {
		return err
	}
	if !r.Cluster.sameCluster(found) {
		return diagnose.Failure("the plan read the cluster at %s, but the settings now lead to another, at %s. "+
			"Nothing that was planned for the first has been done to the second", r.Cluster.Host, found.Host).
			Fix("Plan and apply again, which reads the new cluster and creates what it lacks.\n" +
				"To replace a cluster in one apply, set cluster_gone to the id of kubemint_cluster before you plan.")
	}
	if r.Mode == Live && r.Cluster.Context != found.Context {
		return diagnose.Failure("the plan used the context %q, but the current one is now %q", r.Cluster.Context, found.Context).
			Fix("Set config_context, and plan again.")
	}
	return nil
}
