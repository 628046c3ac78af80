package hop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

// A trust is what is known of the bastion's host key.
type trust struct {
	// keys are the bastion's own. source says where they are written, and remedy how to change that.
	keys           []ssh.PublicKey
	source, remedy string
	// file is the known-hosts file's check, which also covers certificates and revoked keys. It may be nil.
	file ssh.HostKeyCallback
	// authority says that the file names a CA for this host.
	authority bool
}

func (c *Config) knownHostsPath() string {
	return c.env.Abs(cmp.Or(c.spec.Get(knownHostsKey), "~/.ssh/known_hosts"))
}

func (c *Config) readTrust() (trust, error) {
	if c.spec.Has(hostKeyKey) {
		key, err := parseHostKey(c.spec.Get(hostKeyKey))
		return trust{keys: []ssh.PublicKey{key}, source: hostKeyKey.Name, remedy: "set ssh_host_key to its new key"}, err
	}
	t, err := c.readKnownHosts()
	if err != nil || len(t.keys) > 0 || !c.spec.Bool(acceptNewKey) {
		return t, err
	}
	path, err := c.acceptedPath()
	if err != nil {
		return t, err
	}
	key, err := readAccepted(path)
	if key != nil {
		t.keys, t.source, t.remedy = []ssh.PublicKey{key}, "the first contact", "delete "+path
	}
	return t, err
}

func (c *Config) readKnownHosts() (trust, error) {
	path := c.knownHostsPath()
	data, err := fsutil.Read(path)
	if errors.Is(err, fs.ErrNotExist) && !c.spec.Has(knownHostsKey) {
		return trust{}, nil
	}
	if err != nil {
		return trust{}, environ.FileError(knownHostsKey.Name, err)
	}
	t := trust{source: path, remedy: "replace its line in that file"}
	t.file, err = knownhosts.New(path)
	if err != nil {
		return t, diagnose.Usage("%s is not a known-hosts file", path).Fix("Correct it, or set ssh_host_key.")
	}
	// The library lists a host's keys only when it refuses another.
	listed, ok := errors.AsType[*knownhosts.KeyError](t.file(c.address(), &net.TCPAddr{}, noKey{}))
	if !ok {
		return t, nil
	}
	lines := strings.Split(string(data), "\n")
	for _, known := range listed.Want {
		if known.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority") {
			t.authority = true
		} else {
			t.keys = append(t.keys, known.Key)
		}
	}
	return t, nil
}

// noKey matches no line of a known-hosts file.
type noKey struct{ ssh.PublicKey }

func (noKey) Type() string    { return "none" }
func (noKey) Marshal() []byte { return nil }

// algorithms puts those of the known keys first. A server has several keys, and shows the first that we ask for.
func (t trust) algorithms() []string {
	var known, certificates, others []string
	for _, name := range ssh.SupportedAlgorithms().HostKeys {
		keyType := name
		if name == ssh.KeyAlgoRSASHA256 || name == ssh.KeyAlgoRSASHA512 {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case slices.ContainsFunc(t.keys, func(key ssh.PublicKey) bool { return key.Type() == keyType }):
			known = append(known, name)
		case strings.Contains(name, "-cert-"):
			certificates = append(certificates, name)
		default:
			others = append(others, name)
		}
	}
	if !t.authority {
		certificates = nil
	}
	// Ed25519 comes before the rest, as in OpenSSH, so that both show the same fingerprint.
	return slices.Concat(known, certificates, []string{ssh.KeyAlgoED25519}, others)
}

// checkHost returns nil only for a key that is trusted, or that is trusted from now on.
func (c *Config) checkHost(ctx context.Context, t trust, key ssh.PublicKey) error {
	if t.file != nil {
		err := t.file(c.address(), &net.TCPAddr{}, key)
		if err == nil {
			return nil
		}
		if !diagnose.Has[*knownhosts.KeyError](err) {
			return diagnose.Failure("%s rules out the host key of the bastion %s, %s: %w", c.knownHostsPath(), c.address(), describe(key), err).
				Fix("Ask whoever runs the bastion for its current key.")
		}
	}
	switch {
	case slices.ContainsFunc(t.keys, func(known ssh.PublicKey) bool { return bytes.Equal(known.Marshal(), key.Marshal()) }):
		return nil
	case len(t.keys) > 0:
		return diagnose.Failure("the host key of the bastion %s has changed: it shows %s, but %s has %s",
			c.address(), describe(key), t.source, describe(t.keys[0])).
			Fix("Another machine may be posing as the bastion, so nothing was sent to it. If you know that it was rebuilt, %s.", t.remedy)
	case c.spec.Bool(acceptNewKey) && !t.authority:
		return c.accept(ctx, key)
	}
	return diagnose.Failure("the host key of the bastion %s is unknown: it shows %s", c.address(), describe(key)).
		Fix("If that fingerprint is the bastion's, set ssh_host_key = %q.\nOr set ssh_known_hosts, or ssh_accept_new to trust the first contact.",
			keyLine(key))
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
