package hop

import (
	"context"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// signers returns the keys to offer. An agent's work until ctx ends.
func (c *Config) signers(ctx context.Context) ([]ssh.Signer, error) {
	if c.user == "" {
		return nil, diagnose.Usage("{ssh_host} names no user, and USER is not set").Fix("Write it as user@host.")
	}
	if !c.spec.Has(privateKeyKey) {
		return c.agentSigners(ctx)
	}
	signer, err := c.privateKey()
	if err != nil {
		return nil, err
	}
	return c.withCertificate(signer)
}

// withCertificate puts first the certificate that lies beside the key's file as KEY-cert.pub, if there is one.
func (c *Config) withCertificate(signer ssh.Signer) ([]ssh.Signer, error) {
	file := c.spec[privateKeyKey.Name+spec.FileSuffix]
	if file == "" {
		return []ssh.Signer{signer}, nil
	}
	path := c.env.Abs(file) + "-cert.pub"
	text, err := fsutil.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return []ssh.Signer{signer}, nil
	}
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text))
	if certificate, ok := key.(*ssh.Certificate); ok {
		certified, err := ssh.NewCertSigner(certificate, signer)
		if err == nil {
			return []ssh.Signer{certified, signer}, nil
		}
	}
	return nil, diagnose.Usage("%s is not a readable certificate for the key beside it", path).
		Fix("Have the key signed again, or remove that file.")
}

func (c *Config) privateKey() (ssh.Signer, error) {
	text, err := c.env.Read(c.spec, privateKeyKey)
	if err != nil {
		return nil, err
	}
	passphrase, err := c.env.Read(c.spec, passphraseKey)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey([]byte(text))
	if diagnose.Has[*ssh.PassphraseMissingError](err) {
		if passphrase == "" {
			return nil, diagnose.Usage("{ssh_private_key} is encrypted").
				Fix("Set {ssh_private_key_passphrase}, or add the key to your agent and leave {ssh_private_key} out.")
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(text), []byte(passphrase))
	}
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, diagnose.Usage("{ssh_private_key_passphrase} does not open {ssh_private_key}").Fix("Check the passphrase.")
	}
	if err != nil {
		// The parser's message may quote the key.
		return nil, diagnose.Usage("{ssh_private_key} is not a private key in OpenSSH or PEM form").
			Fix("Give the key's text, or its path as {ssh_private_key_file}. The .pub file is the public half.")
	}
	return signer, nil
}

func (c *Config) agentSigners(ctx context.Context) ([]ssh.Signer, error) {
	const remedy = "Set ssh_private_key or ssh_private_key_file, or add a key to a running agent with `ssh-add`."
	socket := c.env.Vars.Get(agentVar)
	if socket == "" {
		return nil, diagnose.Usage("there is no key for the bastion: neither {ssh_private_key} nor %s is set", agentVar).Fix(remedy)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.env.Abs(socket))
	if err != nil {
		return nil, diagnose.Failure("the SSH agent does not answer: %s", err.Error()).Fix(remedy)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	signers, err := agent.NewClient(conn).Signers()
	if err != nil {
		return nil, diagnose.Failure("the SSH agent does not list its keys: %s", err.Error()).Fix(remedy)
	}
	if len(signers) == 0 {
		return nil, diagnose.Failure("the SSH agent holds no key").Fix(remedy)
	}
	return signers, nil
}

// keyRefused says that the bastion has rejected every key that was offered.
type keyRefused struct{ error }

func (e keyRefused) Unwrap() error { return e.error }

func (c *Config) errKeyRefused(signers []ssh.Signer) error {
	var offered []string
	for _, signer := range signers {
		offered = append(offered, ssh.FingerprintSHA256(signer.PublicKey()))
	}
	return keyRefused{diagnose.Failure("the bastion %s refused the user %q with the key %s", c.address(), c.user, diagnose.Some(offered)).
		Fix("Check the user in {ssh_host}, and that its authorized_keys holds the public half of {ssh_private_key}.")}
}
