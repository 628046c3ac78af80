// Package tunnel turns a spec into a port-forward that a daemon serves.
package tunnel

import (
	"context"
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/daemon"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/portforward"
	"github.com/kubemint/kubemint/internal/portforward/pods"
	"github.com/kubemint/kubemint/internal/proc"
)

// A Tunnel is a checked request for one. Nothing runs until it is started.
type Tunnel struct {
	Access *access.Access

	target pods.Target
}

// Open checks the request, which must have been parsed by Schema.
func Open(ctx context.Context, r access.Request) (*Tunnel, error) {
	if err := Check(r.Spec); err != nil {
		return nil, err
	}
	a, err := access.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	return New(a)
}

// New is Open for an access that is open already, whose spec has passed Check.
func New(a *access.Access) (*Tunnel, error) {
	s := a.Request().Spec
	target, err := pods.ParseTarget(s.Get(TargetKey))
	if err != nil {
		return nil, err
	}
	target.Namespace, target.Port, target.AllowUnready = a.Namespace, s.Get(PortKey), s.Bool(allowUnreadyKey)
	if number, err := LocalPortKey.Parse(target.Port); err == nil {
		target.Port = number
	}
	return &Tunnel{Access: a, target: target}, nil
}

// Start joins or starts a background tunnel, which lives as long as owner or,
// without one, until it is idle. Unless `wait` is 0, it returns once a pod can
// be reached, counting the wait from since.
func (t *Tunnel) Start(ctx context.Context, owner proc.ID, since time.Time) (daemon.Lease, error) {
	input, err := json.Marshal(t.Access.Request())
	if err != nil {
		return daemon.Lease{}, err
	}
	return t.config().Start(ctx, daemon.Command{Args: []string{"tunnel", "serve"}, Input: input}, owner, since)
}

// Serve is the background process that Start starts.
func Serve(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	return daemon.Serve(ctx, stdin, stdout, func(ctx context.Context, input []byte) (daemon.Config, error) {
		var r access.Request
		if err := json.Unmarshal(input, &r); err != nil {
			return daemon.Config{}, err
		}
		t, err := Open(ctx, r)
		if err != nil {
			return daemon.Config{}, err
		}
		return t.config(), nil
	})
}

// Listen runs the tunnel inside this process, with no control socket, until the Server is
// closed. Unless `wait` is 0, it returns once a pod can be reached. ctx bounds only that wait.
func (t *Tunnel) Listen(ctx context.Context) (*daemon.Server, error) {
	return t.config().Listen(ctx, t.Access.Request().Stderr)
}

// Foreground runs the tunnel in this process until ctx ends or it is stopped.
// It prints the address on stdout once a pod can be reached.
func (t *Tunnel) Foreground(ctx context.Context, stdout, stderr io.Writer) error {
	return t.config().Foreground(ctx, stdout, stderr)
}

func (t *Tunnel) config() daemon.Config {
	a, r, target := t.Access, t.Access.Request(), t.target
	destination := digest.Of(target.Namespace, target.String(), target.Port)
	// The derived port ignores secrets, so that rotating them shows no diff.
	port := daemon.DerivedPort(a.StableKey(), destination)
	if number, err := strconv.Atoi(r.Spec.Get(LocalPortKey)); err == nil {
		port = daemon.Port{Number: number, Exact: true}
	}
	return daemon.Config{
		Env:            r.Env,
		ID:             digest.Of(a.Fingerprint(), destination, strconv.FormatBool(target.AllowUnready)),
		CredentialKey:  digest.Of(a.CacheKey()),
		Port:           port,
		Destination:    daemon.Destination{Target: target.String(), Port: target.Port, Namespace: target.Namespace, Host: a.Cluster.Server},
		Wait:           a.WaitTimeout(),
		ConnectionWait: r.Spec.Duration(connectionWaitKey, 2*time.Minute),
		IdleTimeout:    r.Spec.Duration(IdleKey, 10*time.Minute),
		Record:         func(ctx context.Context, err error) { _ = r.Record(ctx, err) },
		NewService: func(ctx context.Context, report func(error)) daemon.Service {
			return portforward.New(ctx, a.Client(), target, report)
		},
	}
}
