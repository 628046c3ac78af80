//go:build unix

package e2e

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A plainClient knows only a host, a CA and a token.
type plainClient struct {
	t           testing.TB
	host, token string
	http        *http.Client
}

func newPlainClient(t testing.TB, host string, ca []byte, token string) plainClient {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return plainClient{t, host, token, &http.Client{Transport: transport, Timeout: 5 * time.Minute}}
}

func (c plainClient) request(path string) *http.Request {
	req := must(http.NewRequest(http.MethodGet, c.host+path, nil))(c.t)
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Accept-Encoding", "identity") // or a large list would cross as a few kilobytes
	return req
}

func (c plainClient) open(path string) io.ReadCloser {
	c.t.Helper()
	resp := must(c.http.Do(c.request(path)))(c.t) //nolint:bodyclose // the caller does
	if resp.StatusCode != http.StatusOK {
		c.t.Fatalf("%s: %s: %s", path, resp.Status, must(io.ReadAll(resp.Body))(c.t))
	}
	return resp.Body
}

// get returns the size of an answer, which must be a success.
func (c plainClient) get(path string) int64 {
	c.t.Helper()
	body := c.open(path)
	defer body.Close()
	return must(io.Copy(io.Discard, body))(c.t)
}

// A servedEndpoint is `kubemint proxy`, running.
type servedEndpoint struct {
	*job
	plainClient
	kubeconfig string
}

func (m machine) startProxy(binary string, flags ...string) servedEndpoint {
	j := m.start("", binary, append([]string{"proxy"}, flags...)...)
	m.t.Cleanup(func() { _ = j.cmd.Process.Signal(syscall.SIGTERM) })
	eventually(m.t, "the endpoint prints its kubeconfig", func() bool { return strings.HasSuffix(j.stdout.String(), "\n") })
	path := strings.TrimSpace(j.stdout.String())
	config := must(clientcmd.BuildConfigFromFlags("", path))(m.t)
	return servedEndpoint{j, newPlainClient(m.t, config.Host, config.CAData, config.BearerToken), path}
}

const recreatedHalfway = `
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
    helm       = { source = "hashicorp/helm" }
  }
}
variable "namespace" {}
resource "kubernetes_config_map_v1" "first" {
  metadata {
    name      = "first"
    namespace = var.namespace
  }
}
resource "terraform_data" "recreate" {
  depends_on = [kubernetes_config_map_v1.first]
  provisioner "local-exec" {
    # The API server remembers a good token for 10 s.
    command     = "kubectl -n ${var.namespace} delete sa deployer && kubectl -n ${var.namespace} create sa deployer && sleep 11"
    environment = { KUBECONFIG = "admin" }
  }
}
resource "kubernetes_config_map_v1" "later" {
  count      = 12
  depends_on = [terraform_data.recreate]
  metadata {
    name      = "later-${count.index}"
    namespace = var.namespace
  }
}
resource "helm_release" "later" {
  name       = "later"
  namespace  = var.namespace
  chart      = "../chart"
  depends_on = [terraform_data.recreate]
}
`

func TestAnApplyThroughAnEndpointSurvivesItsAccountBeingRecreated(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "deployer"}}`)
		c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/rolebindings", `{"metadata": {"name": "deployer"},
			"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "ServiceAccount", "name": "deployer"}]}`)
		p := checkOut(t, engine, "test").with("TF_VAR_namespace=" + c.namespace)
		p.write("admin", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
		p.write("main.tf", recreatedHalfway)
		out := p.init().run("kubemint", "run", "--proxy", "--kubeconfig=admin", "--service-account="+c.namespace+"/deployer", "--",
			engine, "apply", "-auto-approve", "-parallelism=13").ok()
		contains(t, out, "15 added")
		mints := 0
		for _, r := range must(c.Audit())(t) {
			if r.RequestURI == "/api/v1/namespaces/"+c.namespace+"/serviceaccounts/deployer/token" {
				mints++
			}
		}
		equal(t, "mints: the first, and one after the refusal", mints, 2)
	})
}

func TestAnEndpointOutlivesItsCredentials(t *testing.T) {
	t.Parallel()
	const life = 8 * time.Second
	s := newSite(t).withApp()
	m := s.m
	rotate := func() {
		pair := must(s.CA.Issue("rotating", life, "system:masters"))(t)
		user := &api.AuthInfo{ClientCertificateData: []byte(pair.Certificate), ClientKeyData: []byte(pair.Key)}
		check(t, fsutil.Write(m.path("certificate"), []byte(s.kubeconfig(user))))
	}
	m.write("token", s.kubeconfig(s.Plugin("admin", life, m.path("mints"))))
	byToken := m.startProxy("kubemint", "--kubeconfig=token", "-n", s.namespace)
	rotate()
	byCertificate := m.startProxy("kubemint", "--kubeconfig=certificate", "--wait=0")
	equal(t, "the kubeconfig's mode", must(os.Stat(byToken.kubeconfig))(t).Mode(), 0o600)

	client := m.with("KUBECONFIG=" + byToken.kubeconfig)
	var checks []func()
	for _, webSockets := range []string{"true", "false"} {
		kubectl := client.with("KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+webSockets, "KUBECTL_PORT_FORWARD_WEBSOCKETS="+webSockets)
		checks = append(checks, kubectl.startExec(), kubectl.startPortForward())
	}
	watch, logs := client.start("", "kubectl", "get", "configmaps", "--watch"), client.start("", "kubectl", "logs", "-f", "one")

	for end := time.Now().Add(4 * life); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		rotate()
		byToken.get("/api/v1/namespaces")
		byCertificate.get("/api/v1/namespaces")
	}
	if mints := lines(m.path("mints")); mints < 4 {
		t.Errorf("%d tokens were minted, want at least 4", mints)
	}
	for _, stillWorks := range checks {
		stillWorks()
	}
	logged := len(logs.stdout.String())
	s.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": "late"}}`)
	eventually(t, "the watch and the logs go on", func() bool {
		return strings.Contains(watch.stdout.String(), "late") && len(logs.stdout.String()) > logged
	})

	check(t, byToken.cmd.Process.Signal(syscall.SIGTERM))
	byToken.wait().ok()
	equal(t, "the kubeconfig is left", exists(byToken.kubeconfig), false)
}

// echoes returns a check that a stream gives back what it is sent, and runs it once.
func echoes(t testing.TB, in io.Writer, out io.Reader) func() {
	answers := bufio.NewReader(out)
	stillWorks := func() {
		fmt.Fprintln(in, "ping")
		equal(t, "the echo", must(answers.ReadString('\n'))(t), "ping\n")
	}
	stillWorks()
	return stillWorks
}

func (m machine) startExec() (stillWorks func()) {
	cmd := m.command("kubectl", "exec", "-i", "one", "--", "cat")
	in, out := must(cmd.StdinPipe())(m.t), must(cmd.StdoutPipe())(m.t)
	check(m.t, cmd.Start())
	return echoes(m.t, in, out)
}

func (m machine) startPortForward() (stillWorks func()) {
	port := testutil.FreePort()
	forward := m.start("", "kubectl", "port-forward", "one", fmt.Sprint(port, ":8080"))
	eventually(m.t, "kubectl listens", func() bool { return strings.Contains(forward.stdout.String(), "Forwarding") })
	conn := must(connect(fmt.Sprint("127.0.0.1:", port), "echo"))(m.t)
	m.t.Cleanup(func() { _ = conn.Close() })
	return echoes(m.t, conn, conn)
}

func TestAnEndpointAdmitsOnlyItsTokenAndNamesItsFailures(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m.write("config", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
	e := m.startProxy("kubemint", "--kubeconfig=config")
	for name, change := range map[string]func(*http.Request){
		"none":     func(r *http.Request) { r.Header.Del("Authorization") },
		"wrong":    func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+c.token("admin")) },
		"other":    func(r *http.Request) { r.Host = c.Address() },
		"admitted": func(*http.Request) {},
	} {
		req := e.request("/api/v1/namespaces/" + c.namespace + "/configmaps/" + name)
		change(req)
		resp, err := e.http.Do(req)
		check(t, err)
		check(t, resp.Body.Close())
	}
	reached := func() (names []string) {
		for _, r := range must(c.Audit())(t) {
			if name, ours := strings.CutPrefix(r.RequestURI, "/api/v1/namespaces/"+c.namespace+"/configmaps/"); ours {
				names = append(names, name)
			}
		}
		return names
	}
	eventually(t, "the admitted request is logged", func() bool { return slices.Contains(reached(), "admitted") })
	equal(t, "the requests that reached the server", reached(), []string{"admitted"})

	broken := m.script("plugin", "echo the VPN is off >&2; exit 1")
	m.run("kubemint", "run", "--proxy", "--wait=0", "--kubeconfig=config", "--command="+broken, "--", "kubectl", "get", "--raw=/api").
		fails(1, "Error from server (ServiceUnavailable): kubemint: plugin plugin failed", "Run it by hand")
}

// It is not parallel: it would starve the tests whose tokens last seconds.
func TestAnEndpointStaysFlatAndStreamsALargeList(t *testing.T) {
	c, m := sharedCluster(t), newMachine(t)
	m.write("config", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
	e, configMaps := m.startProxy(staticBinary(t), "--kubeconfig=config"), "/api/v1/namespaces/"+c.namespace+"/configmaps"
	pid := e.cmd.Process.Pid
	after := func(requests int) (descriptors int, megabytes float64) {
		var watches []io.Closer
		for range 200 {
			watches = append(watches, e.open(configMaps+"?watch=true&resourceVersion=0"))
		}
		for _, watch := range watches {
			check(t, watch.Close())
		}
		for range requests {
			e.get("/livez/ping")
		}
		return len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))(t)), memory(t, pid, "VmRSS")
	}
	firstDescriptors, firstMemory := after(1000)
	descriptors, resident := after(10_000)
	if descriptors > firstDescriptors+2 || resident > firstMemory+8 {
		t.Errorf("%d descriptors and %.0f MB have become %d and %.0f MB", firstDescriptors, firstMemory, descriptors, resident)
	}

	t.Cleanup(func() { c.do(http.MethodDelete, "/api/v1/NS/configmaps", "") })
	for i := range 100 {
		c.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": "large-%d"}, "data": {"a": %q}}`, i, strings.Repeat("x", 1e6))
	}
	check(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)) // forgets the watches' peak
	size := e.get(configMaps)
	peak := memory(t, pid, "VmHWM")
	check(t, e.cmd.Process.Signal(syscall.SIGQUIT)) // Go then lists its goroutines, some ten of which are its own
	goroutines := strings.Count(e.wait().stderr, "\ngoroutine ")
	t.Logf("%d descriptors, %d goroutines, %.0f MB resident after %.0f MB, and a peak of %.0f MB", descriptors, goroutines, resident,
		firstMemory, peak)
	if size < 100e6 || peak >= 60 || goroutines == 0 || goroutines > 40 {
		t.Errorf("a list of %d bytes took %.0f MB, and %d goroutines are left", size, peak, goroutines)
	}
}
