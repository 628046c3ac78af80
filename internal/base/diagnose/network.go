package diagnose

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
)

func networkRemedy(err error) message {
	var dial *net.OpError
	var misnamed x509.HostnameError
	var untrusted *tls.CertificateVerificationError
	switch {
	case errors.As(err, &misnamed):
		names := slices.Clone(misnamed.Certificate.DNSNames)
		for _, address := range misnamed.Certificate.IPAddresses {
			names = append(names, address.String())
		}
		return message{"If a proxy or a forwarded port stands in between, set {tls_server_name} to a name on the certificate: %s.",
			[]any{Some(names)}}
	case Has[x509.CertificateInvalidError](err):
		return message{format: "Check this machine's clock and the dates on the server's certificate."}
	case errors.As(err, &untrusted):
		return caRemedy(untrusted.UnverifiedCertificates, nil)
	case Has[tls.RecordHeaderError](err):
		return message{format: "The server does not speak TLS there: check the port in {host}."}
	case errors.As(err, &dial) && (dial.Op == "proxyconnect" || dial.Op == "socks connect"):
		return message{format: "Check that the proxy in {proxy_url} or HTTPS_PROXY is running and can reach the cluster."}
	case Has[*net.DNSError](err):
		return message{format: "Check the name in {host}. A private cluster needs its VPN, or {proxy_url}."}
	case dial != nil && dial.Op == "dial":
		return message{format: "Check the address and port in {host}, and that the cluster is running. " +
			"A private cluster needs its VPN, or {proxy_url}."}
	}
	return message{}
}

// caRemedy is for a server whose certificates the spec's CA did not sign. Nil roots are the system's.
func caRemedy(chain []*x509.Certificate, roots *x509.CertPool) message {
	const remedy = "Set {cluster_ca_certificate} to this cluster's CA, and check that {host} is the cluster you mean."
	if len(chain) == 0 {
		return message{format: remedy}
	}
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err == nil {
		return message{format: "This system's own CAs vouch for the server, as they do for GKE's DNS endpoint. " +
			"Leave {cluster_ca_certificate} out."}
	}
	return message{"The CA is wrong or missing: the server's certificate was signed by %.200q. " +
		"A recreated cluster has a new CA, often of the same name.\n" + remedy, []any{chain[0].Issuer}}
}

// Has reports whether err is, or wraps, an E.
func Has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Unreachable reports whether err is a failure to connect, or a wait that ran out.
func Unreachable(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return Has[*net.OpError](err) || Has[*net.DNSError](err) || ok && timeout.Timeout()
}
