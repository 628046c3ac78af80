package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/claims"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
)

// firstHop is the proxy, if there is one, and otherwise the server.
func (e *exam) firstHop() (hop *url.URL, isProxy bool, err error) {
	if hop, err = e.access.Target().Proxy(); err != nil {
		// Its text may hold the proxy's password.
		return nil, true, diagnose.Usage("HTTPS_PROXY is not a URL")
	}
	if hop != nil {
		return hop, true, nil
	}
	hop, err = url.Parse(e.access.Cluster.Server)
	return hop, false, err
}

// atHop makes a failure read as it would from an HTTP client.
func (e *exam) atHop(isProxy bool, err error) error {
	if isProxy {
		err = &net.OpError{Op: "proxyconnect", Net: "tcp", Err: err}
	}
	return e.access.Client().NetworkError(err)
}

func (e *exam) dns(ctx context.Context) (string, error) {
	hop, isProxy, err := e.firstHop()
	if err != nil {
		return "", err
	}
	if net.ParseIP(hop.Hostname()) != nil {
		return "", skip(hop.Hostname() + " is an address")
	}
	ctx, cancel := context.WithTimeout(ctx, kube.DialTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, hop.Hostname())
	if err != nil {
		return "", e.atHop(isProxy, err)
	}
	return hop.Hostname() + " is " + strings.Join(addresses, ", "), nil
}

func (e *exam) tcp(ctx context.Context) (string, error) {
	hop, isProxy, _ := e.firstHop()
	port := cmp.Or(hop.Port(), map[string]string{"http": "80", "https": "443"}[hop.Scheme], "1080")
	conn, err := (&net.Dialer{Timeout: kube.DialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(hop.Hostname(), port))
	if err != nil {
		return "", e.atHop(isProxy, err)
	}
	return conn.RemoteAddr().String() + " accepts connections", conn.Close()
}

func (e *exam) proxy(ctx context.Context) (string, error) {
	e.contact, e.probe = e.access.Client().Probe(ctx)
	hop, isProxy, _ := e.firstHop()
	switch {
	case !isProxy:
		return "", skip("none is used")
	case e.probe != nil && !e.contact.Greeted:
		return "", e.probe
	}
	return hop.Scheme + "://" + hop.Host + " leads to the server", nil
}

func (e *exam) tls(context.Context) (string, error) {
	switch cluster := e.access.Cluster; {
	case e.probe != nil && !e.contact.Trusted:
		return "", e.probe
	case e.access.Anonymous():
		return "", skip("the server is an http:// one")
	case cluster.Insecure:
		return "", warning{diagnose.Failure("the server's certificate is not verified").Fix("Replace insecure with cluster_ca_certificate.")}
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
