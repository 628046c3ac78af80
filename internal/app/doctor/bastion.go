package doctor

import (
	"context"
	"net/url"
	"slices"

	"github.com/kubemint/kubemint/internal/cluster/hop"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// bastion is nil unless the spec was read and has one.
func (e *exam) bastion() *hop.Dialer {
	if e.access == nil {
		return nil
	}
	return e.access.Route().Hop
}

// behindBastion is what the bastion connects to: the proxy if there is one, and otherwise the server.
func (e *exam) behindBastion() string {
	next, err := url.Parse(e.access.Cluster.ProxyURL)
	if err != nil || next.Host == "" {
		return e.access.Target().Address()
	}
	return kube.HostPort(next)
}

// sshKey makes the one attempt that all the bastion's steps report on, since sshd counts failed logins.
func (e *exam) sshKey(ctx context.Context) (string, error) {
	conn, err := e.bastion().DialContext(ctx, "tcp", e.behindBastion())
	if err == nil {
		_ = conn.Close()
	}
	e.bastionErr = err
	return "there is a key to log in with", e.failedAt(hop.Key)
}

func (e *exam) sshHost(context.Context) (string, error) {
	return e.bastion().Address() + " has the expected host key", e.failedAt(hop.Connect, hop.HostCheck)
}

func (e *exam) sshLogin(context.Context) (string, error) {
	return "the bastion accepts the key", e.failedAt(hop.Login)
}

func (e *exam) sshForward(context.Context) (string, error) {
	return "the bastion allows forwarding", e.failedAt(hop.Forward)
}

// sshReach is the last of them, so it reports whatever failure is left.
func (e *exam) sshReach(context.Context) (string, error) {
	return "the bastion reaches " + e.behindBastion(), e.bastionErr
}

func (e *exam) failedAt(stages ...hop.Stage) error {
	if slices.Contains(stages, hop.FailedAt(e.bastionErr)) {
		return e.bastionErr
	}
	return nil
}
