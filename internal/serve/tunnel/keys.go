package tunnel

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
)

// inTerraform are the front ends that take a tunnel's target and port as keys. The commands take them as arguments.
const inTerraform = spec.Query | spec.TunnelModule | spec.ProviderTunnel

// The keys of a tunnel.
var (
	TargetKey = spec.Key{Name: "target", Type: spec.Text, Check: checkTarget, Scope: inTerraform,
		Help: "What to reach: `svc/NAME`, `pod/NAME`, `deploy/NAME` or `sts/NAME`"}
	PortKey = spec.Key{Name: "port", Type: spec.Text, Check: checkPort, Scope: inTerraform,
		Help: "The target's port, by number or name. A service's port leads to its `targetPort`"}
	LocalPortKey = spec.Key{Name: "local_port", Type: spec.Port, Scope: inTerraform | spec.TunnelCommand,
		Help: "Port to listen on at 127.0.0.1 (default: one derived from the spec)"}
	allowUnreadyKey = spec.Key{Name: "allow_unready", Type: spec.Bool, Scope: inTerraform | spec.TunnelCommand | spec.RunCommand,
		Help: "While no pod is Ready, use one that is running, such as a sealed Vault"}
	connectionWaitKey = spec.Key{Name: "connection_wait", Type: spec.Duration, Check: spec.AtLeast(time.Second),
		Scope:   inTerraform | spec.TunnelCommand | spec.RunCommand,
		Default: "2m", Help: "How long each connection waits for a ready pod and its first byte"}
	IdleKey = spec.Key{Name: "idle_timeout", Type: spec.Duration, Check: spec.AtLeast(time.Second), Scope: spec.Query,
		Default: "10m", Help: "How long a tunnel that no Terraform asked for lives without a connection"}
)

// Schema holds every key of a query for a tunnel.
var Schema = append(slices.Clone(access.Schema), spec.Group{
	Title: "Tunnel", Keys: []spec.Key{TargetKey, PortKey, LocalPortKey, allowUnreadyKey, connectionWaitKey, IdleKey},
})

func checkTarget(v string) error {
	_, err := pods.ParseTarget(v)
	return err
}

func checkPort(v string) error {
	if _, err := strconv.Atoi(v); err == nil {
		_, err = LocalPortKey.Parse(v)
		return err
	}
	return spec.Matches(`[a-z0-9]([-a-z0-9]*[a-z0-9])?`, "a port's number, or its name in lower case")(v)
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
