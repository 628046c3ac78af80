package hop

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubemint/kubemint/internal/base/retry"
)

const (
	keepAlivePeriod  = 5 * time.Second
	keepAliveTimeout = 10 * time.Second
	// idleTimeout keeps a login for the next request, long after the last connection through it.
	idleTimeout = time.Minute
	// flushTimeout is how long the last bytes of a closed connection may wait for the far side.
	flushTimeout = 5 * time.Second
)

// An sshConn is one SSH connection. It ends when the bastion falls silent, or when nothing has used it for a while.
type sshConn struct {
	client *ssh.Client
	ctx    context.Context // ends when the connection does
	cancel func()

	mu      sync.Mutex
	users   int
	lastUse time.Time
	retired bool // it ends with its last user
}

func newSSHConn(client *ssh.Client) *sshConn {
	l := &sshConn{client: client, lastUse: time.Now()}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	go func() {
		_ = client.Wait()
		l.close()
	}()
	go l.keepAlive()
	return l
}

func (l *sshConn) close() {
	l.cancel()
	_ = l.client.Close()
}

func (l *sshConn) keepAlive() {
	for retry.Sleep(l.ctx, keepAlivePeriod) {
		ctx, cancel := context.WithTimeout(l.ctx, keepAliveTimeout)
		// Any reply shows that the bastion is alive, even one that rejects the request.
		_, err := retry.Within(ctx, func() (bool, error) {
			ok, _, err := l.client.SendRequest("keepalive@openssh.com", true, nil)
			return ok, err
		})
		cancel()
		if err != nil {
			l.close()
		}
		l.closeIfUnused()
	}
}

// acquire reports whether the connection is still open. If so, the caller must release it.
func (l *sshConn) acquire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.users++
	return true
}

func (l *sshConn) release() {
	l.mu.Lock()
	l.users--
	l.lastUse = time.Now()
	l.mu.Unlock()
	l.closeIfUnused()
}

func (l *sshConn) retire() {
	l.mu.Lock()
	l.retired = true
	l.mu.Unlock()
	l.closeIfUnused()
}

func (l *sshConn) closeIfUnused() {
	l.mu.Lock()
	unused := l.users == 0 && (l.retired || time.Since(l.lastUse) > idleTimeout)
	if unused {
		l.cancel() // under the lock, so that nobody acquires it now
	}
	l.mu.Unlock()
	if unused {
		l.close()
	}
}

// dial has the bastion connect to address. The caller must have acquired l, which dial releases.
func (l *sshConn) dial(ctx context.Context, address string) (net.Conn, error) {
	channel, err := l.client.DialContext(ctx, "tcp", address)
	if err != nil {
		l.release()
		return nil, err
	}
	// An SSH channel has no deadlines, which TLS and WebSockets need. A pipe has them.
	near, far := net.Pipe()
	end := sync.OnceFunc(func() {
		_ = channel.Close()
		l.release()
	})
	go func() {
		_, _ = io.Copy(far, channel)
		_ = far.Close()
	}()
	go func() {
		_, _ = io.Copy(channel, far)
		_, _ = io.Copy(io.Discard, far) // a writer must not block on a channel that has failed
		end()
	}()
	return forwarded{near, end}, nil
}

// A forwarded is a connection through the bastion.
type forwarded struct {
	net.Conn
	end func()
}

func (f forwarded) Close() error {
	time.AfterFunc(flushTimeout, f.end)
	return f.Conn.Close()
}
