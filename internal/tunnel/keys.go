// Package tunnel owns a tunnel's local port and its life: who asked for it, who
// may share it, and when it ends.
package tunnel

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/tunnel/pods"
)

// Derived ports lie below the ranges for NodePorts and outgoing connections.
const firstDerivedPort, derivedPorts = 20000, 10000

const idLength = 20

// The keys of a tunnel.
var (
	TargetKey = spec.Key{Name: "target", Type: spec.Text, Help: "What to reach: `svc/NAME`, `pod/NAME`, `deploy/NAME` or `sts/NAME`",
		Check: func(v string) error { _, err := pods.ParseTarget(v); return err }}
	PortKey = spec.Key{Name: "port", Type: spec.Text, Check: checkPort,
		Help: "The target's port, by number or name. A service's port leads to its `targetPort`"}
	LocalPortKey = spec.Key{Name: "local_port", Type: spec.Port,
		Help: "Port to listen on at 127.0.0.1 (default: one derived from the spec)"}
	connectionWaitKey = spec.Key{Name: "connection_wait", Type: spec.Duration, Check: spec.AtLeast(time.Second),
		Help: "How long each connection waits for a ready pod (default `2m`)"}
	IdleKey = spec.Key{Name: "idle_timeout", Type: spec.Duration, Check: spec.AtLeast(time.Second),
		Help: "How long a tunnel that no Terraform asked for lives without a connection (default `10m`)"}
)

// Schema holds every key of a query for a tunnel.
var Schema = append(slices.Clone(access.Schema),
	spec.Group{Title: "Tunnel", PerCall: true, Keys: []spec.Key{TargetKey, PortKey, LocalPortKey, connectionWaitKey, IdleKey}})

func checkPort(v string) error {
	if _, err := strconv.Atoi(v); err == nil {
		_, err = LocalPortKey.Parse(v)
		return err
	}
	return spec.Matches(`[a-z0-9]([-a-z0-9]*[a-z0-9])?`, "a port's number, or its name in lower case")(v)
}

// A Tunnel is a checked request for one. Nothing runs until it is started.
type Tunnel struct {
	Access *access.Access

	spec   spec.Spec
	target pods.Target
}

// Check fails if s lacks a key that every tunnel needs.
func Check(s spec.Spec) error {
	for _, key := range []spec.Key{TargetKey, PortKey} {
		if !s.Has(key) {
			return diagnose.Usage("%s is missing", key.Name).Fix(`A tunnel needs both, such as target = "svc/postgres" and port = 5432.`)
		}
	}
	return nil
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
	r := a.Request()
	target, err := pods.ParseTarget(r.Spec.Get(TargetKey))
	target.Namespace, target.Port = a.Namespace, r.Spec.Get(PortKey)
	if number, err := LocalPortKey.Parse(target.Port); err == nil {
		target.Port = number
	}
	return &Tunnel{Access: a, spec: r.Spec, target: target}, err
}

func (t *Tunnel) destination() string {
	return digest.Of(t.target.Namespace, t.target.String(), t.target.Port)
}

// id is the same for requests that may share a tunnel, if their local ports agree.
func (t *Tunnel) id() string {
	return digest.Of(protocolVersion, t.Access.Fingerprint(), t.destination())[:idLength]
}

// localPort returns the port to listen on, and whether no other will do. The
// derived one ignores secrets, so that rotating them shows no diff.
func (t *Tunnel) localPort() (port int, exact bool) {
	if port, err := strconv.Atoi(t.spec.Get(LocalPortKey)); err == nil {
		return port, true
	}
	n, _ := strconv.ParseUint(digest.Of(t.Access.StableKey(), t.destination())[:8], 16, 32)
	return firstDerivedPort + int(n%derivedPorts), false
}

func (t *Tunnel) connectionWait() time.Duration {
	return t.spec.Duration(connectionWaitKey, 2*time.Minute)
}

// ParseForward reads TARGET:[LOCAL_PORT:]PORT as the keys that it stands for.
func ParseForward(text string) (spec.Spec, error) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 || len(parts) > 3 {
		return nil, diagnose.Usage("a forward must be TARGET:PORT or TARGET:LOCAL_PORT:PORT").Fix("For example: svc/postgres:5432")
	}
	raw := map[string]string{TargetKey.Name: parts[0], PortKey.Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		raw[LocalPortKey.Name] = parts[1]
	}
	return Schema.Parse(raw)
}
