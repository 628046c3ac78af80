package run

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/daemon"
	"github.com/kubemint/kubemint/internal/serve/relay"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// A Forward is a tunnel, and the variable that tells the command its address.
type Forward struct {
	variable string
	keys     spec.Spec
}

// ParseForwards reads values of the form [VAR=]TARGET:[LOCAL_PORT:]PORT.
func ParseForwards(values []string) ([]Forward, error) {
	var forwards []Forward
	for i, value := range values {
		variable, where, named := strings.Cut(value, "=")
		if !named {
			variable, where = fmt.Sprint("KUBEMINT_FORWARD_", i+1), value
		}
		if err := spec.CheckVariable(variable); err != nil {
			return nil, diagnose.Usage("--forward: what stands before = %w", err)
		}
		keys, err := tunnel.ParseForward(where)
		if err != nil {
			return nil, fmt.Errorf("--forward: %w", err)
		}
		forwards = append(forwards, Forward{variable: variable, keys: keys})
	}
	return forwards, nil
}

// forward returns the variables for the command.
func (s *setup) forward(ctx context.Context, o Options) (env environ.Vars, err error) {
	for _, f := range o.Forwards {
		r := o.Request
		r.Spec = r.Spec.With(f.keys)
		status, err := s.startTunnel(ctx, r)
		if err != nil {
			return nil, err
		}
		env = append(env, f.variable+"="+status.Address, f.variable+"_PORT="+strconv.Itoa(status.LocalPort))
	}
	return env, nil
}

// startTunnel holds a tunnel for as long as this process lives, even if it is killed.
func (s *setup) startTunnel(ctx context.Context, r access.Request) (daemon.Status, error) {
	t, err := tunnel.Open(ctx, r)
	if err != nil {
		return daemon.Status{}, err
	}
	self, _ := proc.Self()
	lease, err := t.Start(ctx, self, time.Now())
	if err == nil {
		s.hold(lease, r.Stderr)
	}
	return lease.Status, err
}

// startRelay is startTunnel for a's relay, on port unless that is 0. It returns the relay's port, or 0 if a needs none.
func (s *setup) startRelay(ctx context.Context, a *access.Access, port int) (int, error) {
	self, _ := proc.Self()
	lease, err := relay.Start(ctx, a, self, port)
	if lease.Status.LocalPort != 0 {
		s.hold(lease, a.Request().Stderr)
	}
	return lease.Status.LocalPort, err
}

func (s *setup) hold(lease daemon.Lease, stderr io.Writer) {
	s.undo = append(s.undo, func() {
		// The command itself can have seen only a reset connection.
		if last := lease.Release(); s.failed && last.LastError != "" {
			fmt.Fprint(stderr, diagnose.Report{Cause: "the tunnel to " + last.Target + " last reported: " + last.LastError})
		}
	})
}
