package doctor

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

var errProxyCommand = skip("ssh_proxy_command makes the connection")

// firstAddress is what this machine dials: the bastion, the proxy or the server.
func (e *exam) firstAddress() (string, error) {
	if bastion := e.bastion(); bastion != nil {
		if !bastion.Direct() {
			return "", errProxyCommand
		}
		return bastion.Address(), nil
	}
	proxy, err := e.access.Target().Proxy()
	if err != nil {
		// Its text may hold the proxy's password.
		return "", diagnose.Usage("HTTPS_PROXY is not a URL")
	}
	if proxy != nil {
		return kube.HostPort(proxy), nil
	}
	return e.access.Target().Address(), nil
}

// dialError makes a failure at the first address read as it would in a request.
func (e *exam) dialError(err error) error {
	if bastion := e.bastion(); bastion != nil {
		return bastion.NoAnswer(err)
	}
	if proxy, _ := e.access.Target().Proxy(); proxy != nil {
		err = &net.OpError{Op: "proxyconnect", Net: "tcp", Err: err}
	}
	return e.access.Client().NetworkError(err)
}

func (e *exam) dns(ctx context.Context) (string, error) {
	address, err := e.firstAddress()
	if err != nil {
		return "", err
	}
	host, _, _ := net.SplitHostPort(address)
	if net.ParseIP(host) != nil {
		return "", skip(host + " is an address")
	}
	ctx, cancel := context.WithTimeout(ctx, kube.DialTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return "", e.dialError(err)
	}
	return host + " is " + strings.Join(addresses, ", "), nil
}

func (e *exam) tcp(ctx context.Context) (string, error) {
	address, err := e.firstAddress()
	if err != nil {
		return "", err
	}
	conn, err := (&net.Dialer{Timeout: kube.DialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", e.dialError(err)
	}
	return conn.RemoteAddr().String() + " accepts connections", conn.Close()
}

func (e *exam) proxy(ctx context.Context) (string, error) {
	e.contact, e.probe = e.access.Client().Probe(ctx)
	proxy, _ := e.access.Target().Proxy()
	switch {
	case proxy == nil:
		return "", skip("none is used")
	case e.probe != nil && !e.contact.Greeted:
		return "", e.probe
	}
	return proxy.Scheme + "://" + proxy.Host + " leads to the server", nil
}

func (e *exam) tls(context.Context) (string, error) {
	switch cluster := e.access.Cluster; {
	case e.probe != nil && !e.contact.Trusted:
		return "", e.probe
	case e.access.Anonymous():
		return "", skip("the server is an http:// one")
	case cluster.Insecure:
		return "", warning{diagnose.Failure("the server's certificate is not verified").Fix("Replace insecure with {cluster_ca_certificate}.")}
	case len(cluster.CA) == 0:
		return "the system's CAs vouch for the server", nil
	}
	return "the cluster's CA vouches for the server", nil
}

func (e *exam) clock(context.Context) (string, error) {
	if !e.contact.Dated {
		return "", skip("the server told a stranger no date")
	}
	return "within " + claims.Span(e.contact.Ahead.Abs()+time.Second) + " of the cluster's", claims.Clock(e.contact.Ahead)
}
