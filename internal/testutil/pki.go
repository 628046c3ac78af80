package testutil

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// ServerName is a name on the API server's certificate that resolves nowhere.
const ServerName = "api.lab.invalid"

// A Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key string }

// NewCA returns a new authority.
func NewCA() (Pair, error) {
	return Pair{}.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue returns a certificate, signed by p, that is good for a user and for a server on loopback.
func (p Pair) Issue(user string, life time.Duration, groups ...string) (Pair, error) {
	return p.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: user, Organization: groups}, NotAfter: time.Now().Add(life),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{ServerName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
}

// Serve returns a server's certificate for host, signed by p.
func (p Pair) Serve(host string) (tls.Certificate, error) {
	pair, err := p.sign(&x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}})
	if err != nil {
		return tls.Certificate{}, err
	}
	return pair.TLS()
}

// ServeAt returns a server's certificate for these addresses, signed by p.
func (p Pair) ServeAt(addresses ...net.IP) (Pair, error) {
	return p.sign(&x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: addresses})
}

// TLS returns p for use in a tls.Config.
func (p Pair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
}

// sign signs with p or, if p is empty, with the new key itself.
func (p Pair) sign(template *x509.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if p.Key != "" {
		signer, err = p.TLS()
		if err != nil {
			return Pair{}, err
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	return Pair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})),
	}, err
}
