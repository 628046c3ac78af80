package hop

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net"
	"regexp"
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
	// authority says that the known-hosts file names a CA for the bastion.
	authority bool
	// file is that file's check, which also covers certificates and revoked keys. It is asked for each of names.
	file  ssh.HostKeyCallback
	names []string
	// listed are the keys that it has under any of them, and certified says that it has a CA there.
	listed    []ssh.PublicKey
	certified bool
}

func (c *Config) knownHostsPath() string {
	return c.env.Abs(c.spec.Get(knownHostsKey))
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
	if c.RecordedKey != "" {
		key, err := parseHostKey(c.RecordedKey)
		if err != nil {
			return t, diagnose.Failure("the bastion's recorded host key is damaged").Fix("Set {ssh_host_key} in place of {ssh_accept_new}.")
		}
		t.keys, t.source, t.remedy = []ssh.PublicKey{key}, "Terraform's state", "set ssh_host_key to its new key, in place of ssh_accept_new"
		return t, nil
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
		return t, diagnose.Usage("%s is not a known-hosts file", path).Fix("Correct it, or set {ssh_host_key}.")
	}
	// The library tells upper case from lower, and OpenSSH does not.
	spellings := append(regexp.MustCompile("(?i)"+regexp.QuoteMeta(c.host)).FindAllString(string(data), -1), c.host)
	slices.Sort(spellings)
	lines := strings.Split(string(data), "\n")
	for _, host := range slices.Compact(spellings) {
		keys, authority := t.add(net.JoinHostPort(host, c.port), lines)
		t.keys, t.authority = append(t.keys, keys...), t.authority || authority
		// As in OpenSSH, a line without a port vouches for every port. It rules no key out, since another sshd may listen there.
		t.add(net.JoinHostPort(host, "22"), lines)
	}
	return t, nil
}

// add makes name one of t's, and returns what the file's lines say of it.
func (t *trust) add(name string, lines []string) (keys []ssh.PublicKey, authority bool) {
	t.names = append(t.names, name)
	// The library lists a host's keys only when it refuses another.
	mismatch, ok := errors.AsType[*knownhosts.KeyError](t.file(name, &net.TCPAddr{}, noKey{}))
	if !ok {
		return nil, false
	}
	for _, known := range mismatch.Want {
		if known.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority") {
			authority = true
		} else {
			keys = append(keys, known.Key)
		}
	}
	t.listed, t.certified = append(t.listed, keys...), t.certified || authority
	return keys, authority
}

// noKey matches no line of a known-hosts file.
type noKey struct{ ssh.PublicKey }

func (noKey) Type() string    { return "none" }
func (noKey) Marshal() []byte { return nil }

// algorithms puts those of the known keys first. A server has several keys, and shows the first that we ask for.
func (t trust) algorithms() []string {
	var known, certificates, others []string
	keys := t.keys
	if len(keys) == 0 {
		keys = t.listed
	}
	for _, name := range ssh.SupportedAlgorithms().HostKeys {
		keyType := name
		if name == ssh.KeyAlgoRSASHA256 || name == ssh.KeyAlgoRSASHA512 {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return key.Type() == keyType }):
			known = append(known, name)
		case strings.Contains(name, "-cert-"):
			certificates = append(certificates, name)
		default:
			others = append(others, name)
		}
	}
	if !t.certified {
		certificates = nil
	}
	// Ed25519 comes before the rest, as in OpenSSH, so that both show the same fingerprint.
	return slices.Concat(known, certificates, []string{ssh.KeyAlgoED25519}, others)
}

// checkHost returns nil only for a key that is trusted, or that is trusted from now on.
func (c *Config) checkHost(ctx context.Context, t trust, key ssh.PublicKey) error {
	var ruledOut error
	for _, name := range t.names {
		err := t.file(name, &net.TCPAddr{}, key)
		_, port, _ := net.SplitHostPort(name)
		if err == nil && (port == c.port || len(t.keys) == 0) {
			return nil
		}
		if err != nil && !diagnose.Has[*knownhosts.KeyError](err) {
			ruledOut = err
		}
	}
	switch {
	case ruledOut != nil:
		return diagnose.Failure("%s rules out the host key of the bastion %s, %s: %w", c.knownHostsPath(), c.address(), describe(key), ruledOut).
			Fix("Ask whoever runs the bastion for its current key.")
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
		Fix("If that fingerprint is the bastion's, set {ssh_host_key} = %q.\n"+
			"Or set {ssh_known_hosts}, or {ssh_accept_new} to trust the first contact.",
			keyLine(key))
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
