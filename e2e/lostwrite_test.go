//go:build unix

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A lossyGateway loses the answer to the next write, after it has called a function in the write's place.
type lossyGateway struct {
	mu   sync.Mutex
	lose func(deliver func())
}

func (g *lossyGateway) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Method == http.MethodGet || g.lose == nil {
		forward.ServeHTTP(w, r)
		return
	}
	g.lose(delivery(r, forward))
	g.lose = nil
	page(502, 0)(w, r)
}

// kubectl's typed commands speak protobuf, and the others JSON.
func TestTheRealServerSettlesEachKindOfLostWrite(t *testing.T) {
	t.Parallel()
	c, m, gateway := sharedCluster(t), newMachine(t), &lossyGateway{}
	spec := []string{"--host", c.behind(gateway.handle), "--cluster-ca-certificate", c.CA.Certificate,
		"--token-file", m.write("token", c.token("admin"))}
	proxy := m.start("", "kubemint", append([]string{"proxy", "--namespace", c.namespace}, spec...)...)
	eventually(t, "the proxy starts", func() bool { return strings.HasSuffix(proxy.stdout.String(), "\n") })
	through := m.with("KUBECONFIG=" + strings.TrimSpace(proxy.stdout.String()))
	m.write("crd.json", widgetCRD(c.namespace+".test"))
	m.write("map.json", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"a": "1"}}`)
	m.write("next.json", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"a": "2"}}`)
	lost := func(lose func(deliver func()), command string) outcome {
		gateway.mu.Lock()
		gateway.lose = lose
		gateway.mu.Unlock()
		return through.run("kubectl", strings.Fields(command)...)
	}
	for _, command := range []string{
		"create deployment web --image=web --replicas=0", "create job once --image=once", "create service nodeport web --tcp=80",
		"create secret generic one --from-literal=a=b", "create namespace " + c.namespace + "-more", "run pod --image=pod", "create -f crd.json",
		"apply --server-side -f map.json", "apply --server-side -f next.json", "replace -f map.json", "label configmap map a=b",
		"set image deployment web web=newer", "scale deployment web --replicas=2",
		`patch deployment web --type=json -p [{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"more","image":"more"}}]`,
		"delete secret one",
	} {
		lost(func(deliver func()) { deliver() }, command).ok()
	}
	equal(t, "the containers", through.run("kubectl", "get", "deployment", "web", "-o", "jsonpath={..containers[*].image}").ok(), "newer more")

	// Another kubectl has the same field manager.
	for ours, theirs := range map[string]string{
		"create deployment a --image=a --replicas=0": "create deployment a --image=a --replicas=5",
		"create configmap b":                         "create configmap b",
		"create configmap c --from-literal=a=1":      "create configmap c --from-literal=a=1 --from-literal=b=2",
	} {
		direct := slices.Concat([]string{"--server", c.Host(), "--certificate-authority", m.write("ca", c.CA.Certificate),
			"--token", c.token("admin"), "--namespace", c.namespace}, strings.Fields(theirs))
		lost(func(func()) { m.run("kubectl", direct...) }, ours).fails(1, "is unknown")
	}

	var late func()
	lost(func(deliver func()) { late = deliver }, "delete configmap map").ok()
	through.run("kubectl", "create", "-f", "map.json").ok()
	late()
	contains(t, strings.Join(c.configMaps(), " "), "map")
}
