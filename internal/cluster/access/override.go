package access

import (
	"cmp"
	"crypto/x509"
	"net/url"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// override applies the spec's cluster keys to c and checks the outcome.
func override(c credential.Cluster, s spec.Spec) (credential.Cluster, error) {
	c.Server = cmp.Or(s.Get(HostKey), c.Server)
	c.TLSServerName = cmp.Or(s.Get(serverNameKey), c.TLSServerName)
	c.ProxyURL = cmp.Or(s.Get(proxyKey), c.ProxyURL)
	switch {
	case s.Has(caKey):
		c.CA, c.Insecure = []byte(s.Get(caKey)), s.Bool(insecureKey)
	case s.Bool(insecureKey):
		c.CA, c.Insecure = nil, true
	case s.Has(insecureKey):
		c.Insecure = false
	}
	// Go's clients always leave names to the proxy, and client-go takes only this spelling.
	if rest, ok := strings.CutPrefix(c.ProxyURL, "socks5h://"); ok {
		c.ProxyURL = "socks5://" + rest
	}
	if !strings.Contains(c.Server, "://") {
		c.Server = "https://" + c.Server
	}
	return c, cmp.Or(checkServer(c.Server), checkProxy(c.ProxyURL), checkCA(c))
}

func checkServer(server string) error {
	u, err := url.Parse(server)
	if err != nil || !validHost(u) || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return diagnose.Usage("{host} must be a URL such as https://api.example.com:6443, with no user or query")
	}
	if u.Scheme != "https" && u.Scheme != "http" {
		return diagnose.Usage("{host} must be an https URL, or an http one that needs no credential")
	}
	return nil
}

func checkProxy(proxy string) error {
	if proxy == "" {
		return nil
	}
	u, err := url.Parse(proxy)
	if err != nil || !validHost(u) || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) {
		return diagnose.Usage("{proxy_url} must be an http://, https://, socks5:// or socks5h:// URL")
	}
	// A password such as 12/34 would pass for a port and a path, and be shown.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return diagnose.Usage("{proxy_url} must have its login percent-encoded").Fix("Write / as %%2F, ? as %%3F and # as %%23.")
	}
	return nil
}

func checkCA(c credential.Cluster) error {
	if len(c.CA) == 0 {
		return nil
	}
	if c.Insecure {
		return diagnose.Usage("{insecure} and {cluster_ca_certificate} exclude each other").Fix("Keep the certificate.")
	}
	if err := spec.NoPrivateKey(string(c.CA)); err != nil {
		return diagnose.Usage("{cluster_ca_certificate} %w", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(c.CA) {
		return diagnose.Usage("{cluster_ca_certificate} holds no PEM certificate")
	}
	return nil
}

func validHost(u *url.URL) bool {
	_, err := spec.Key{Type: spec.Port}.Parse(u.Port())
	return err == nil && u.Hostname() != ""
}
