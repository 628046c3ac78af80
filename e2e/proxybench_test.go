//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/testutil"
)

// BenchmarkEndpoint sends the same requests directly, through kubemint and through kubectl proxy,
// in turn. It fails if kubectl's median is the better on any figure.
func BenchmarkEndpoint(b *testing.B) {
	c, m := sharedCluster(b), newMachine(b)
	token, configMaps := c.token("admin"), "/api/v1/namespaces/"+c.namespace+"/configmaps"
	m = m.with("KUBECONFIG=" + m.write("config", c.kubeconfig(&api.AuthInfo{Token: token})))
	c.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": "small"}}`)
	for i := range 20 {
		c.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": "large-%d"}, "data": {"a": %q}}`, i, strings.Repeat("x", 1e6))
	}
	ours, port := m.startProxy(staticBinary(b)), testutil.FreePort()
	theirs := m.start("", "kubectl", "proxy", fmt.Sprint("--port=", port))
	eventually(b, "kubectl listens", func() bool { return theirs.stdout.String() != "" })
	ways := []string{"direct", "kubemint", "kubectl"}
	clients := map[string]plainClient{
		"direct":   newPlainClient(b, c.Host(), []byte(c.CA.Certificate), token),
		"kubemint": ours.plainClient,
		"kubectl":  newPlainClient(b, fmt.Sprint("http://127.0.0.1:", port), nil, token),
	}
	// Each is the time that a job takes, so less is better. Short turns share the machine's noise evenly.
	jobs := []struct {
		name  string
		turns int
		do    func(plainClient)
	}{
		{"one small request", 200, func(c plainClient) { c.get(configMaps + "/small") }},
		{"200 from 10 clients", 5, func(c plainClient) { repeat(10, 20, func() { c.get(configMaps + "/small") }) }},
		{"a list of 20 MB", 8, func(c plainClient) { c.get(configMaps) }},
	}
	times, random := map[[2]string][]float64{}, rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		for _, job := range jobs {
			for range job.turns {
				for _, i := range random.Perm(len(ways)) {
					start, key := time.Now(), [2]string{job.name, ways[i]}
					job.do(clients[ways[i]])
					times[key] = append(times[key], time.Since(start).Seconds()*1000)
				}
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	compare := func(name string, direct, kubemint, kubectl float64) {
		fmt.Printf("%-28s direct %7.2f  kubemint %7.2f  kubectl %7.2f  ratio %.2f\n", name, direct, kubemint, kubectl, kubemint/kubectl)
		if kubemint > 1.05*kubectl { // two runs differ by nearly that much
			b.Errorf("%s: kubectl is over 5%% ahead", name)
		}
	}
	for _, job := range jobs {
		took := func(way string) float64 { return median(times[[2]string{job.name, way}]) }
		compare(job.name, took("direct"), took("kubemint"), took("kubectl"))
	}
	compare("peak resident MB", 0, memory(b, ours.cmd.Process.Pid, "VmHWM"), memory(b, theirs.cmd.Process.Pid, "VmHWM"))
}

func repeat(clients, times int, do func()) {
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for range times {
				do()
			}
		})
	}
	all.Wait()
}
