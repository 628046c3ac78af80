package diagnose

import (
	"crypto/x509"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPublicCertificateNeedsNoCA(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	chain, roots := []*x509.Certificate{server.Certificate()}, x509.NewCertPool()
	if remedy := caRemedy(chain, roots); !strings.Contains((Wording{}).text(remedy), "Set cluster_ca_certificate") {
		t.Errorf("for a private CA: %s", remedy)
	}
	roots.AddCert(server.Certificate())
	if remedy := caRemedy(chain, roots); !strings.Contains((Wording{}).text(remedy), "Leave cluster_ca_certificate out") {
		t.Errorf("for a public CA: %s", remedy)
	}
}
