package hop

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	// tcpTimeout is shorter than a request's, so that the request reports this cause.
	tcpTimeout = 10 * time.Second
	// loginTimeout leaves time for a cloud's proxy command to start, or for a hardware key to be touched.
	loginTimeout = 30 * time.Second
	// keysPerLogin stays below sshd's MaxAuthTries, which is 6 by default. An agent may hold more.
	keysPerLogin = 5
)

// connect makes one attempt to log in.
func (c *Config) connect(ctx context.Context) (client *ssh.Client, err error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	signers, err := c.signers(ctx)
	if err != nil {
		return nil, final(Key, err)
	}
	t, err := c.readTrust()
	if err != nil {
		return nil, final(HostCheck, err)
	}
	for some := range slices.Chunk(signers, keysPerLogin) {
		client, err = c.logInWith(ctx, t, some)
		if FailedAt(err) != Login {
			return client, err
		}
	}
	return nil, &Error{Login, c.errKeyRefused(signers)}
}

func (c *Config) logInWith(ctx context.Context, t trust, signers []ssh.Signer) (*ssh.Client, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	var verified atomic.Pointer[ssh.PublicKey]
	config := &ssh.ClientConfig{
		User: c.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)}, HostKeyAlgorithms: t.algorithms(),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			// A long connection exchanges keys again, after ctx has ended.
			if first := verified.Load(); first != nil {
				return ssh.FixedHostKey(*first)(host, remote, key)
			}
			if err := c.checkHost(ctx, t, key); err != nil {
				return final(HostCheck, err)
			}
			verified.Store(&key)
			c.noteAccepted(key)
			return nil
		},
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	client, channels, requests, err := ssh.NewClientConn(conn, c.address(), config)
	if !stop() {
		err = errors.New("no login within " + loginTimeout.String())
	}
	if err != nil {
		return nil, c.explainHandshake(err, conn, signers)
	}
	return ssh.NewClient(client, channels, requests), nil
}

func (c *Config) open(ctx context.Context) (net.Conn, error) {
	if !c.Direct() {
		conn, err := c.startCommand()
		if err != nil {
			return nil, final(Connect, err)
		}
		return conn, nil
	}
	conn, err := (&net.Dialer{Timeout: tcpTimeout}).DialContext(ctx, "tcp", c.address())
	if err != nil {
		return nil, c.NoAnswer(err)
	}
	return conn, nil
}

// NoAnswer marks err as a failure of the way to the bastion. It keeps only
// err's text, since a network error would bring the remedy for an API server.
func (c *Config) NoAnswer(err error) error {
	return &Error{Connect, diagnose.Failure("the bastion %s does not answer: %s", c.address(), err.Error()).
		Fix("Check {ssh_host}, that the bastion is running, and that its firewall admits this machine.")}
}

func (c *Config) explainHandshake(err error, conn net.Conn, signers []ssh.Signer) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if diagnose.Has[*ssh.AlgorithmNegotiationError](err) {
		return final(Connect, diagnose.Failure("the bastion %s: %w", c.address(), err).Fix("Enable a current algorithm in its sshd."))
	}
	// The library gives these no type. The second is sshd's, after an agent's many keys.
	if strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "authentication failures") {
		return &Error{Login, c.errKeyRefused(signers)}
	}
	if command, ok := conn.(*commandConn); ok {
		return &Error{Connect, diagnose.Failure("{ssh_proxy_command} does not lead to the bastion %s: %s%s",
			c.address(), err.Error(), command.said()).Fix("Run that command by hand: it should print a line that starts with SSH-2.0.")}
	}
	return c.NoAnswer(err)
}
