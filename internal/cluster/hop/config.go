// Package hop reaches a private API server through an SSH server, the bastion.
// It only carries bytes: TLS runs from end to end, and the bastion resolves the server's name.
package hop

import (
	"cmp"
	"sync/atomic"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
)

const agentVar = "SSH_AUTH_SOCK"

// A Config is a spec's bastion, and the way to log in to it.
type Config struct {
	login
	spec spec.Spec // the hop's keys alone
	env  environ.Environment
	// RecordedKey, if set, is the only host key that ssh_accept_new takes from an unknown bastion.
	RecordedKey string
	accepted    atomic.Pointer[string]
}

// FromSpec returns nil if s names no bastion. It reads no file, since most
// calls only hand out a credential and never dial.
func FromSpec(s spec.Spec, env environ.Environment) (*Config, error) {
	given := s.Given(Keys...)
	switch {
	case len(given) == 0:
		return nil, nil
	case !s.Has(HostKey):
		return nil, diagnose.Usage("%s is set without {ssh_host}", diagnose.Key(given[0])).
			Fix("Name the bastion in {ssh_host}, or remove the ssh keys.")
	case s.Has(hostKeyKey) && (s.Has(knownHostsKey) || s.Bool(acceptNewKey)):
		return nil, diagnose.Usage("{ssh_host_key} excludes {ssh_known_hosts} and {ssh_accept_new}").Fix("Keep {ssh_host_key} alone.")
	case s.Has(passphraseKey) && !s.Has(privateKeyKey):
		return nil, diagnose.Usage("{ssh_private_key_passphrase} is set without {ssh_private_key}").Fix("Set both, or neither.")
	}
	l, err := parseLogin(s.Get(HostKey))
	if err != nil {
		return nil, diagnose.Usage("{ssh_host} %w", err)
	}
	l.user = cmp.Or(l.user, env.Vars.Get("USER"), env.Vars.Get("LOGNAME"), env.Vars.Get("USERNAME"))
	return &Config{login: l, spec: spec.Schema{{Keys: Keys}}.Only(s), env: env}, nil
}

// Address is the bastion's host and port.
func (c *Config) Address() string { return c.address() }

// Direct reports whether the bastion is dialled over this machine's network, as against through a program.
func (c *Config) Direct() bool { return !c.spec.Has(ProxyCommandKey) }

// ID tells bastions apart, whoever logs in and with which key. Kubeconfig
// paths and accepted host keys rest on it: it must not change.
func (c *Config) ID() string {
	return text.Digest("ssh", c.address(), c.spec.Get(ProxyCommandKey))
}

// Fingerprint is the same for two configs only if one may use the other's connection.
func (c *Config) Fingerprint() string {
	parts := []string{c.spec.Hash(), c.user, c.knownHostsPath(), c.RecordedKey}
	for _, key := range []spec.Key{privateKeyKey, passphraseKey} {
		if path := c.spec[key.Name+spec.FileSuffix]; path != "" {
			parts = append(parts, c.env.Abs(path))
		}
		if name := c.spec[key.Name+spec.EnvSuffix]; name != "" {
			parts = append(parts, c.env.Vars.Get(name))
		}
	}
	if !c.spec.Has(privateKeyKey) {
		parts = append(parts, c.env.Vars.Get(agentVar))
	}
	if !c.Direct() {
		parts = append(parts, c.env.Dir)
	}
	return text.Digest(parts...)
}

// Accepted returns the host key that the bastion has shown under ssh_accept_new, or else the recorded one.
func (c *Config) Accepted() string {
	if key := c.accepted.Load(); key != nil {
		return *key
	}
	if c.spec.Bool(acceptNewKey) {
		return c.RecordedKey
	}
	return ""
}
