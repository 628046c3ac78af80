package hop

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	// redialTimeout is how long dials wait for a bastion that has worked before.
	redialTimeout = time.Minute
	// bootGrace is how long a bastion that has just come up may refuse our key, since sshd can start before its users exist.
	bootGrace = 30 * time.Second
	// A failure stands for a while, so that many callers make few attempts. sshd locks out a client that fails to log in too often.
	pauseAfterFailure   = 500 * time.Millisecond
	pauseAfterRejection = 10 * time.Second
)

// A Dialer makes connections through one bastion, over one login that it renews. It is safe for concurrent use.
type Dialer struct {
	*Config

	mu      sync.Mutex
	current *sshConn      // the newest, which may have ended
	attempt chan struct{} // closed when the login in progress ends; nil if there is none
	failure error         // of the last attempt, which stands until retryAt
	retryAt time.Time
	// failingSince is the first failure after a login, and lastDown the last time that nothing answered.
	failingSince, lastDown time.Time
}

// DialContext has the bastion connect to address. Until a first login has worked it tries
// once, and leaves the waiting to a caller that knows how long. After that it waits for a bastion that went away.
func (d *Dialer) DialContext(ctx context.Context, _, address string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, redialTimeout+loginTimeout+kube.DialTimeout)
	defer cancel()
	err = retry.Do(ctx, d.worthRedialling, func() error {
		l, err := d.acquire(ctx)
		if err != nil {
			return err
		}
		conn, err = d.forward(ctx, l, address)
		return err
	})
	return conn, err
}

func (d *Dialer) worthRedialling(err error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current == nil || kube.Refused(err) || FailedAt(err) == Reach {
		return false
	}
	return d.failingSince.IsZero() || time.Since(d.failingSince) < redialTimeout
}

// acquire returns an open connection. A login goes on when its caller gives up, for the next one to join.
func (d *Dialer) acquire(ctx context.Context) (*sshConn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && d.current.acquire() {
		return d.current, nil
	}
	if time.Now().Before(d.retryAt) {
		return nil, d.failure
	}
	if d.attempt == nil {
		d.attempt = make(chan struct{})
		go d.logIn(context.WithoutCancel(ctx))
	}
	attempt := d.attempt
	d.mu.Unlock()
	select {
	case <-attempt:
	case <-ctx.Done():
	}
	d.mu.Lock()
	switch {
	case ctx.Err() != nil:
		return nil, d.NoAnswer(ctx.Err())
	case d.failure != nil:
		return nil, d.failure
	case !d.current.acquire():
		return nil, d.NoAnswer(errors.New("it closed the connection after the login"))
	}
	return d.current, nil
}

func (d *Dialer) logIn(ctx context.Context) {
	client, err := d.connect(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.attempt)
	d.attempt, d.failure = nil, err
	if err == nil {
		d.current, d.failingSince = newSSHConn(client), time.Time{}
		return
	}
	now := time.Now()
	d.retryAt = now.Add(pauseAfterFailure)
	if d.failingSince.IsZero() {
		d.failingSince = now
	}
	if FailedAt(err) == Connect {
		d.lastDown = now
	}
	if diagnose.Has[keyRefused](err) {
		d.retryAt = now.Add(pauseAfterRejection)
		if now.Sub(d.lastDown) > bootGrace {
			d.failure = final(Login, err)
		}
	}
}

func (d *Dialer) forward(ctx context.Context, l *sshConn, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.DialTimeout)
	defer cancel()
	conn, err := l.dial(ctx, address)
	rejection, answered := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		return conn, nil
	case answered && (rejection.Reason == ssh.Prohibited || rejection.Reason == ssh.UnknownChannelType):
		return nil, final(Forward, diagnose.Failure("the bastion %s forbids forwarding to %s", d.address(), address).
			Fix("Allow it with AllowTcpForwarding and PermitOpen in its sshd_config, and check the key's options in authorized_keys."))
	case answered:
		return nil, d.errCannotReach(address, fmt.Sprintf("%.200q", rejection.Message))
	case ctx.Err() != nil:
		return nil, d.errCannotReach(address, "no answer")
	}
	l.close()
	return nil, d.NoAnswer(err)
}

func (d *Dialer) errCannotReach(address, cause string) error {
	return &Error{Reach, diagnose.Failure("the bastion %s cannot reach %s: %s", d.address(), address, cause).
		Fix("Check that the bastion can resolve that name, that the cluster is running, and that its firewall admits the bastion.")}
}

// Close ends the login as soon as no connection uses it. A later dial logs in again.
func (d *Dialer) Close() {
	d.mu.Lock()
	l := d.current
	d.mu.Unlock()
	if l != nil {
		l.retire()
	}
}
