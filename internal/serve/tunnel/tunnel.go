// Package tunnel turns a spec into a port-forward that a daemon serves.
package tunnel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/daemon"
	"github.com/kubemint/kubemint/internal/serve/portforward"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
)

// A Tunnel is a checked request for one. Nothing runs until it is started.
type Tunnel struct {
	Access *access.Access

	spec    spec.Spec
	target  pods.Target
	waiting func(reason error) // may be nil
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
func New(a *access.Access) (*Tunnel, error) { return Through(a, a.Request().Spec) }

// Through is New with the tunnel's keys, `namespace` and `wait` given apart from the access, whose identity they cannot change.
func Through(a *access.Access, s spec.Spec) (*Tunnel, error) {
	target, err := pods.ParseTarget(s.Get(TargetKey))
	if err != nil {
		return nil, err
	}
	target.Namespace = cmp.Or(s.Get(access.NamespaceKey), a.Namespace)
	target.Port, target.AllowUnready = s.Get(PortKey), s.Bool(allowUnreadyKey)
	if number, err := LocalPortKey.Parse(target.Port); err == nil {
		target.Port = number
	}
	return &Tunnel{Access: a, spec: s, target: target}, nil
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
// It prints the address on stdout once a pod can be reached, and on stderr what it waits for until then.
func (t *Tunnel) Foreground(ctx context.Context, stdout, stderr io.Writer) error {
	t.waiting = func(reason error) {
		fmt.Fprint(stderr, diagnose.Report{Cause: reason.Error()}.Text("kubemint: waiting: "))
	}
	return t.config().Foreground(ctx, stdout, stderr)
}

func (t *Tunnel) config() daemon.Config {
	a, r, target := t.Access, t.Access.Request(), t.target
	destination := text.Digest(target.Namespace, target.String(), target.Port)
	// The derived port ignores secrets, so that rotating them shows no diff.
	port := daemon.DerivedPort(a.StableKey(), destination)
	if number, err := strconv.Atoi(t.spec.Get(LocalPortKey)); err == nil {
		port = daemon.Port{Number: number, Exact: true}
	}
	return daemon.Config{
		Env:             r.Env,
		ID:              text.Digest(a.Fingerprint(), destination, strconv.FormatBool(target.AllowUnready)),
		AllowOtherUsers: r.Spec.With(t.spec).Bool(access.OtherUsersKey),
		CredentialKey:   text.Digest(a.CacheKey()),
		Port:            port,
		Destination:     daemon.Destination{Target: target.String(), Port: target.Port, Namespace: target.Namespace, Host: a.Cluster.Server},
		Wait:            t.spec.Duration(spec.WaitKey),
		ConnectionWait:  t.spec.Duration(connectionWaitKey),
		IdleTimeout:     t.spec.Duration(IdleKey),
		Record:          func(ctx context.Context, err error) { _ = r.Record(ctx, err) },
		NewService: func(ctx context.Context, report func(error)) daemon.Service {
			f := portforward.New(ctx, a.Client(), target, report)
			f.Waiting = t.waiting
			return service{f, a}
		},
	}
}

type service struct {
	daemon.Service
	access *access.Access
}

// Reset is called when another run joins. The user may have switched accounts since, in a way that kubemint cannot see.
func (s service) Reset() {
	s.access.EndRun()
	s.Service.Reset()
}
