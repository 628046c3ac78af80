// Package relay lets other programs take a route that a kubeconfig cannot hold: through a bastion, or
// through a proxy with a login. It is an HTTP proxy on loopback that leads to one API server and nowhere else.
package relay

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/daemon"
)

const (
	// Subcommand is the command below `tunnel` that calls Serve.
	Subcommand = "relay"

	// connectionWait is less than the minute for which Go's clients wait for a proxy.
	connectionWait = 50 * time.Second
	idleTimeout    = 10 * time.Minute
)

// Check fails if a needs a relay and may not have one. Any local user can listen on
// the port while the relay does not, and only the server's certificate gives that away.
func Check(a *access.Access) error {
	const (
		cause     = "other programs reach this cluster through a port on loopback, which every local user can reach, so "
		inProcess = "The provider, `kubemint run --proxy` and `kubemint proxy` need no such port."
	)
	switch {
	case !a.Route().NeedsRelay():
		return nil
	case access.Plain(a.Cluster.Server):
		return diagnose.Usage(cause+"host must be an https URL").Fix("Use the server's https address. %s", inProcess)
	case a.Cluster.Insecure:
		return diagnose.Usage(cause+"insecure is refused").Fix("Set {cluster_ca_certificate} instead. %s", inProcess)
	}
	return nil
}

// Port returns the port that a's relay has unless it is taken, or 0 if a needs none.
func Port(a *access.Access) int {
	if !a.Route().NeedsRelay() {
		return 0
	}
	return daemon.DerivedPort(id(a)).Number
}

// id leaves out the identity on the cluster, which the relay never sees.
func id(a *access.Access) string {
	parts := []string{Subcommand, a.ClusterKey(), a.Route().Fingerprint()}
	if a.Request().Spec.Bool(access.OtherUsersKey) {
		parts = append(parts, access.OtherUsersKey.Name)
	}
	return text.Digest(parts...)
}

// A launch is what the background process is told.
type launch struct {
	Request access.Request
	Port    daemon.Port
}

// Start joins or starts a's relay, which lives as long as owner or, without one, until it is
// idle. It listens on port, or near Port if that is 0. It makes no contact with the cluster.
// If a needs no relay, the lease is empty, and so is its port.
func Start(ctx context.Context, a *access.Access, owner proc.ID, port int) (daemon.Lease, error) {
	if err := Check(a); err != nil || !a.Route().NeedsRelay() {
		return daemon.Lease{}, err
	}
	l := launch{Request: a.Request(), Port: daemon.Port{Number: port, Exact: true}}
	if port == 0 {
		l.Port = daemon.Port{Number: Port(a)}
	}
	input, err := json.Marshal(l)
	if err != nil {
		return daemon.Lease{}, err
	}
	lease, err := config(a, l.Port).Start(ctx, daemon.Command{Args: []string{"tunnel", Subcommand}, Input: input}, owner, time.Now())
	if err != nil && port != 0 {
		// Only the cause is kept, since a tunnel's remedy names keys that a relay lacks.
		return lease, diagnose.Failure("cannot start the relay to %s: %s", a.Cluster.Server, err.Error()).
			Fix("Free port %d (`kubemint tunnel list` shows ours), or plan or write the kubeconfig again.", port)
	}
	return lease, err
}

// Serve is the background process that Start starts.
func Serve(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	var a *access.Access
	err := daemon.Serve(ctx, stdin, stdout, func(ctx context.Context, input []byte) (_ daemon.Config, err error) {
		var l launch
		if err := json.Unmarshal(input, &l); err != nil {
			return daemon.Config{}, err
		}
		a, err = access.Open(ctx, l.Request)
		if err != nil {
			return daemon.Config{}, err
		}
		return config(a, l.Port), Check(a)
	})
	if a != nil {
		a.Close()
	}
	return err
}

func config(a *access.Access, port daemon.Port) daemon.Config {
	r, target := a.Request(), a.Target()
	_, serverPort, _ := net.SplitHostPort(target.Address())
	return daemon.Config{
		Env:             r.Env,
		ID:              id(a),
		AllowOtherUsers: r.Spec.Bool(access.OtherUsersKey),
		Port:            port,
		Destination:     daemon.Destination{Target: "api-server", Port: serverPort, Host: a.Cluster.Server},
		ConnectionWait:  connectionWait,
		IdleTimeout:     idleTimeout,
		Record:          func(ctx context.Context, err error) { _ = r.Record(ctx, err) },
		NewService:      func(_ context.Context, report func(error)) daemon.Service { return service{target, report} },
	}
}
