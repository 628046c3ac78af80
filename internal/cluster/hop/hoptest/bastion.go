// Package hoptest is an SSH server for fast tests. The end-to-end tests use OpenSSH's.
package hoptest

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A Key is an SSH key pair, in the forms that users give.
type Key struct {
	ssh.Signer
	Raw             ed25519.PrivateKey
	Private, Public string
}

// NewKey makes one.
func NewKey(t testing.TB) Key {
	_, raw, err := ed25519.GenerateKey(nil)
	testutil.Check(t, err)
	signer := testutil.Must(ssh.NewSignerFromKey(raw))(t)
	return Key{
		Signer: signer, Raw: raw,
		Private: string(pem.EncodeToMemory(testutil.Must(ssh.MarshalPrivateKey(raw, ""))(t))),
		Public:  strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))),
	}
}

// A Bastion admits one key. Change its fields only while it is stopped.
type Bastion struct {
	Address          string
	HostKey, UserKey Key
	// Routes gives the real address for each that a client may ask for.
	Routes           map[string]string
	ForbidForwarding bool
	// HostCertificate, if set, is shown to a client that asks for one.
	HostCertificate ssh.Signer
	// Admitted, if set, is the key or certificate that it admits in place of UserKey.
	Admitted ssh.PublicKey
	// Offers counts the keys that clients have shown, and Logins those that were accepted.
	Offers, Logins atomic.Int32

	t    testing.TB
	mu   sync.Mutex
	open []io.Closer
}

// New returns a bastion that has not started.
func New(t testing.TB, routes map[string]string) *Bastion {
	b := &Bastion{Address: fmt.Sprint("127.0.0.1:", testutil.FreePort()), HostKey: NewKey(t), UserKey: NewKey(t), Routes: routes, t: t}
	t.Cleanup(b.Stop)
	return b
}

// Spec returns the keys that lead through b.
func (b *Bastion) Spec() spec.Spec {
	return spec.Spec{"ssh_host": "admin@" + b.Address, "ssh_private_key": b.UserKey.Private, "ssh_host_key": b.HostKey.Public}
}

// Start listens until Stop.
func (b *Bastion) Start() *Bastion {
	listener := testutil.Must(new(net.ListenConfig).Listen(b.t.Context(), "tcp", b.Address))(b.t)
	b.track(listener)
	admitted, forbid := cmp.Or(b.Admitted, b.UserKey.PublicKey()).Marshal(), b.ForbidForwarding
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		b.Offers.Add(1)
		if !bytes.Equal(key.Marshal(), admitted) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(b.HostKey)
	if b.HostCertificate != nil {
		config.AddHostKey(b.HostCertificate)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			b.track(conn)
			go b.serve(conn, config, forbid)
		}
	}()
	return b
}

// Stop also cuts every connection.
func (b *Bastion) Stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.open {
		_ = c.Close()
	}
	b.open = nil
}

func (b *Bastion) track(c io.Closer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open = append(b.open, c)
}

func (b *Bastion) serve(conn net.Conn, config *ssh.ServerConfig, forbid bool) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	b.Logins.Add(1)
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		if forbid {
			_ = asked.Reject(ssh.Prohibited, "open failed")
			continue
		}
		go b.forward(asked)
	}
}

func (b *Bastion) forward(asked ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(asked.ExtraData(), &to)
	far, err := new(net.Dialer).DialContext(b.t.Context(), "tcp", b.Routes[fmt.Sprint(to.Host, ":", to.Port)])
	if err != nil {
		_ = asked.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}
	defer far.Close()
	near, requests, err := asked.Accept()
	if err != nil {
		return
	}
	defer near.Close()
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}
