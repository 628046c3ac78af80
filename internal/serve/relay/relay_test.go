package relay

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/daemon"
	"github.com/kubemint/kubemint/internal/testutil"
)

// private is a name on the test servers' certificate. Only a bastion or a proxy resolves it here.
const private = "api.example.com:443"

func open(t *testing.T, s spec.Spec) *access.Access {
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{environ.StoreVar + "=none"}}
	s = testutil.Must(access.Schema.Parse(spec.Spec{"host": "https://" + private}.With(s)))(t)
	a := testutil.Must(access.Open(t.Context(), access.Request{Spec: s, Env: env}))(t)
	t.Cleanup(a.Close)
	return a
}

// newServer returns the real address of an API server that answers with its name, and the keys that trust it.
func newServer(t *testing.T, name string) (string, spec.Spec) {
	c := testutil.APIServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%q", name) })
	return strings.TrimPrefix(c.Server, "https://"), spec.Spec{"cluster_ca_certificate": string(c.CA), "token": "t"}
}

func listen(t *testing.T, a *access.Access) string {
	server := testutil.Must(config(a, daemon.Port{Number: Port(a)}).Listen(t.Context(), nil))(t)
	t.Cleanup(server.Close)
	return server.Status().Address
}

// expectServer asks both through a's own transport and, as another program would, through a relay.
func expectServer(t *testing.T, a *access.Access, want string) {
	t.Helper()
	viaRelay := kube.Target{Cluster: a.Cluster}
	viaRelay.ProxyURL = "http://" + listen(t, a)
	for _, client := range []*kube.Client{a.Client(), kube.NewClient(kube.NewTransport(viaRelay, kube.Fixed{Token: "t"}))} {
		if got, err := kube.Get[string](t.Context(), client, "/api"); got != want || err != nil {
			t.Errorf("reached %q, %v; want %q", got, err, want)
		}
	}
}

func TestOneAddressBehindTwoBastionsIsTwoClusters(t *testing.T) {
	var both []*access.Access
	for _, name := range []string{"east", "west"} {
		address, keys := newServer(t, name)
		a := open(t, keys.With(hoptest.New(t, map[string]string{private: address}).Start().Spec()))
		expectServer(t, a, name)
		both = append(both, a)
	}
	if both[0].ClusterKey() == both[1].ClusterKey() || id(both[0]) == id(both[1]) {
		t.Error("the two share a key")
	}
}

func TestARelayLeadsNowhereElse(t *testing.T) {
	address, keys := newServer(t, "api")
	b := hoptest.New(t, map[string]string{private: address, "api.example.com:22": address, "other.invalid:443": address}).Start()
	relay := listen(t, open(t, keys.With(b.Spec())))
	for _, request := range []string{"CONNECT api.example.com:22", "CONNECT other.invalid:443", "GET http://" + private + "/"} {
		conn := testutil.Must(net.Dial("tcp", relay))(t)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n\r\n", request, private)
		if status, _ := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(status, "HTTP/1.1 403") {
			t.Errorf("%s: %s", request, status)
		}
		testutil.Check(t, conn.Close())
	}
	if b.Logins.Load() != 0 {
		t.Error("a refused request reached the bastion")
	}
}

func TestARelayNeedsAVerifiedServer(t *testing.T) {
	bastion := hoptest.New(t, nil).Spec()
	testutil.Fails(t, Check(open(t, bastion.With(spec.Spec{"insecure": "true", "token": "t"}))), 2, "insecure is refused")
	testutil.Fails(t, Check(open(t, bastion.With(spec.Spec{"host": "http://" + private}))), 2, "must be an https URL")
	testutil.Check(t, Check(open(t, spec.Spec{"insecure": "true", "token": "t"})))
}

func TestAProxysLoginIsSentAndNotShown(t *testing.T) {
	address, keys := newServer(t, "api")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != private || r.Header.Get("Proxy-Authorization") != "Basic Ym9iOlNFQ1JFVA==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far := testutil.Must(net.Dial("tcp", address))(t)
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	defer proxy.Close()
	as := func(password string) *access.Access {
		u := url.URL{Scheme: "http", User: url.UserPassword("bob", password), Host: proxy.Listener.Addr().String()}
		return open(t, keys.With(spec.Spec{"proxy_url": u.String()}))
	}
	expectServer(t, as("SECRET"), "api")

	wrong := as("SECRET-TOO")
	_, err := kube.Get[string](t.Context(), wrong.Client(), "/api")
	testutil.Fails(t, err, 1, "407", "the right login")
	public, _ := access.Schema.Split(wrong.Request().Spec)
	if shown := fmt.Sprint(err, wrong.Cluster.ProxyURL, wrong.Label(), public); strings.Contains(shown, "SECRET") {
		t.Errorf("the password is in %s", shown)
	}
}

func TestARelayForOtherUsersIsOneOfItsOwn(t *testing.T) {
	s := spec.Spec{"token": "t", "ssh_host": "bastion"}
	private, shared := config(open(t, s), daemon.Port{}), config(open(t, s.With(spec.Spec{"allow_other_users": "true"})), daemon.Port{})
	if private.AllowOtherUsers || !shared.AllowOtherUsers || private.ID == shared.ID {
		t.Errorf("got %+v and %+v", private, shared)
	}
}
