package diagnose

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
)

func networkRemedy(err error) string {
	var dial *net.OpError
	switch {
	case Has[x509.HostnameError](err):
		return "If a proxy or a forwarded port stands in between, set tls_server_name to a name on the certificate."
	case Has[x509.CertificateInvalidError](err):
		return "Check this machine's clock and the dates on the server's certificate."
	case Has[*tls.CertificateVerificationError](err):
		return "Set cluster_ca_certificate to this cluster's CA, and check that host is the cluster you mean."
	case errors.Is(err, http.ErrSchemeMismatch), Has[tls.RecordHeaderError](err):
		return "The server does not speak TLS there: check the port in host."
	case errors.As(err, &dial) && (dial.Op == "proxyconnect" || dial.Op == "socks connect"):
		return "Check that the proxy in proxy_url or HTTPS_PROXY is running and can reach the cluster."
	case Has[*net.DNSError](err):
		return "Check the name in host. A private cluster needs its VPN, or proxy_url."
	}
	return ""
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
