package hop

import (
	"errors"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubemint/kubemint/internal/base/spec"
)

// The keys of a hop.
var (
	HostKey = spec.Key{Name: "ssh_host", Type: spec.Text, Check: checkHost,
		Help: "SSH server through which the API server is reached, as `[user@]host[:port]`"}
	privateKeyKey = spec.Key{Name: "ssh_private_key", Type: spec.Document, Secret: true,
		Help: "Private key to log in to `ssh_host` with (default: the keys of the agent at `SSH_AUTH_SOCK`)"}
	passphraseKey = spec.Key{Name: "ssh_private_key_passphrase", Type: spec.Text, Secret: true, Help: "That key's passphrase"}
	hostKeyKey    = spec.Key{Name: "ssh_host_key", Type: spec.Text, Check: checkHostKey,
		Help: "Public key that `ssh_host` must have, such as `ssh-ed25519 AAAA…`"}
	knownHostsKey = spec.Key{Name: "ssh_known_hosts", Type: spec.Path,
		Default: "~/.ssh/known_hosts", Help: "Known-hosts file that holds the key of `ssh_host`"}
	acceptNewKey = spec.Key{Name: "ssh_accept_new", Type: spec.Bool,
		Help: "Trust the key that an unknown `ssh_host` shows first, and refuse any other from then on"}
	ProxyCommandKey = spec.Key{Name: "ssh_proxy_command", Type: spec.List,
		Help: "Program and arguments that carry SSH on stdin and stdout. `%h` is the host and `%p` the port"}
)

// Keys are all of them.
var Keys = []spec.Key{HostKey, privateKeyKey, passphraseKey, hostKeyKey, knownHostsKey, acceptNewKey, ProxyCommandKey}

var errHost = errors.New("must be [user@]host[:port], such as ubuntu@bastion.example.com")

// A login is a value of ssh_host.
type login struct{ user, host, port string }

func (l login) address() string { return net.JoinHostPort(l.host, l.port) }

func parseLogin(text string) (login, error) {
	l := login{host: text, port: "22"}
	// A user's name may be an email address.
	if at := strings.LastIndex(text, "@"); at >= 0 {
		l.user, l.host = text[:at], text[at+1:]
		// As in OpenSSH, it holds nothing that a shell in the proxy command would act on.
		if l.user == "" || l.user[0] == '-' || strings.ContainsAny(l.user, ": '\"`;&|<>(){}") {
			return l, errHost
		}
	}
	if host, port, err := net.SplitHostPort(l.host); err == nil {
		l.host = host
		l.port, err = spec.Key{Type: spec.Port}.Parse(port)
		if err != nil || l.port == "" {
			return l, errHost
		}
	}
	if ip, err := netip.ParseAddr(strings.Trim(l.host, "[]")); err == nil && ip.Zone() == "" {
		l.host = ip.String()
		return l, nil
	}
	// The name becomes an argument of the proxy command, where it must not pass for an option.
	if spec.Matches(`\w[-.\w]*`, "")(l.host) != nil {
		return l, errHost
	}
	l.host = strings.ToLower(l.host)
	return l, nil
}

func checkHost(text string) error {
	_, err := parseLogin(text)
	return err
}

func parseHostKey(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return nil, errors.New(`must be a public key such as "ssh-ed25519 AAAA…", and not its fingerprint or its path`)
	}
	return key, nil
}

func checkHostKey(text string) error {
	_, err := parseHostKey(text)
	return err
}
