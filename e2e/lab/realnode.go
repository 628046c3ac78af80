package lab

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/testutil"
)

// scripts/node.sh makes the first two, and sets the variable to the number of the node's first process.
const (
	nodeAddress = "10.1.0.1"
	runtimeDir  = "/run/lab/node"
	nodeVar     = "LAB_NODE"
	// nodeDir holds the node's settings. The files in realnode/ name it too.
	nodeDir = "/run/node"
)

//go:embed realnode
var nodeSettings embed.FS

// A RealNode is a cluster with its controllers, a scheduler and one node that runs pods in containerd.
// Only a command of scripts/node.sh can start one, and everything ends with that command.
type RealNode struct{ *Cluster }

// StartRealNode returns once pods can be scheduled. pause is the image for their sandboxes.
func StartRealNode(ctx context.Context, dir string, pause Image) (*RealNode, error) {
	if os.Getenv(nodeVar) == "" {
		return nil, errors.New("the real node needs the namespaces of scripts/node.sh; run `make test-node`")
	}
	c, err := New(dir)
	if err != nil {
		return nil, err
	}
	n := &RealNode{Cluster: c}
	if err := n.writeSettings(); err != nil {
		return nil, err
	}
	containerd, err := n.startInside("containerd", "--config="+nodeDir+"/containerd.toml")
	if err != nil {
		return nil, err
	}
	if err := n.startControlPlane(ctx); err != nil {
		return nil, err
	}
	pause.Name = "lab.test/pause:1"
	if err := containerd.Await(ctx, func() error { return n.Import(ctx, pause) }); err != nil {
		return nil, err
	}
	if _, err := n.startInside("kube-proxy", "--config="+nodeDir+"/kube-proxy.yaml"); err != nil {
		return nil, err
	}
	kubelet, err := n.startInside("kubelet", "--config="+nodeDir+"/kubelet.yaml", "--kubeconfig="+nodeDir+"/kubeconfig",
		"--node-ip="+nodeAddress)
	if err != nil {
		return nil, err
	}
	return n, kubelet.Await(ctx, func() error { return n.schedulable(ctx) })
}

// writeSettings leaves the files readable for the node's root, who is another user. Nobody outside sees this /run.
func (n *RealNode) writeSettings() error {
	settings, err := fs.Sub(nodeSettings, "realnode")
	if err != nil {
		return err
	}
	kubeconfig, err := n.Kubeconfig(&api.AuthInfo{ClientCertificateData: []byte(n.Admin.Certificate), ClientKeyData: []byte(n.Admin.Key)})
	if err != nil {
		return err
	}
	// Pods reach the API server at the first address for services.
	server, err := n.CA.ServeAt(net.ParseIP("127.0.0.1"), net.ParseIP("10.0.0.1"))
	if err != nil {
		return err
	}
	errs := []error{os.CopyFS(nodeDir, settings)}
	for name, content := range map[string]string{
		"kubeconfig": kubeconfig, "ca.crt": n.CA.Certificate, "api.crt": server.Certificate, "api.key": server.Key,
	} {
		errs = append(errs, os.WriteFile(filepath.Join(nodeDir, name), []byte(content), 0o644))
	}
	return errors.Join(errs...)
}

func (n *RealNode) startControlPlane(ctx context.Context) error {
	n.realNode = true
	n.Flags = []string{
		"--bind-address=0.0.0.0", "--advertise-address=" + nodeAddress,
		"--tls-cert-file=" + nodeDir + "/api.crt", "--tls-private-key-file=" + nodeDir + "/api.key",
		"--kubelet-client-certificate=" + n.path("server.crt"), "--kubelet-client-key=" + n.path("server.key"),
	}
	if err := n.Start(ctx); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + nodeDir + "/kubeconfig", "--leader-elect=false", "--secure-port=0"}
	for name, flags := range map[string][]string{
		"kube-scheduler": nil,
		"kube-controller-manager": {"--root-ca-file=" + n.path("ca.crt"), "--service-account-private-key-file=" + n.path("server.key"),
			"--flex-volume-plugin-dir=" + n.path("volume-plugins")},
	} {
		if _, err := testutil.StartProcess(n.path(name+".log"), nil, name, slices.Concat(common, flags)...); err != nil {
			return err
		}
	}
	return nil
}

func (n *RealNode) schedulable(ctx context.Context) error {
	node, err := n.Do(ctx, http.MethodGet, "/api/v1/nodes/node", "")
	if err == nil && strings.Contains(string(node), `"taints"`) {
		return fmt.Errorf("the node is tainted: %s", node)
	}
	return err
}

// inside returns the arguments with which nsenter runs a command as the node's root.
func inside(command ...string) []string {
	return append([]string{"--target", os.Getenv(nodeVar), "--all", "env", "--ignore-environment",
		"PATH=" + runtimeDir + "/bin:" + runtimeDir + "/usr/bin:/run/lab/test/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"LD_LIBRARY_PATH=" + runtimeDir + "/libraries", "XTABLES_LIBDIR=" + runtimeDir + "/libraries/xtables",
	}, command...)
}

func (n *RealNode) startInside(command ...string) (*testutil.Process, error) {
	return testutil.StartProcess(n.path(command[0]+".log"), nil, "nsenter", inside(command...)...)
}

func ctr(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "nsenter", inside(append([]string{"ctr", "--namespace=k8s.io"}, args...)...)...)
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// KillSandbox kills the process that holds a pod's namespaces. The kubelet then makes the pod a new sandbox.
func (n *RealNode) KillSandbox(ctx context.Context, podUID string) error {
	filter := fmt.Sprintf(`labels."io.kubernetes.pod.uid"==%s,labels."io.cri-containerd.kind"==sandbox`, podUID)
	id, err := output(ctr(ctx, "containers", "list", "--quiet", filter))
	if err != nil {
		return err
	}
	_, err = output(ctr(ctx, "tasks", "kill", "--signal=KILL", id))
	return err
}

// RuntimeMemory returns the MB of heap and stack that containerd is using. Its resident size would keep an earlier peak.
func (n *RealNode) RuntimeMemory(ctx context.Context) (float64, error) {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", "/run/containerd/debug.sock")
		},
	}}
	var vars struct{ MemStats runtime.MemStats }
	// The first two collect garbage. Pooled buffers outlive one collection.
	for _, path := range []string{"pprof/heap?gc=1", "pprof/heap?gc=1", "vars"} {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://containerd/debug/"+path, nil)
		if err != nil {
			return 0, err
		}
		resp, err := client.Do(req)
		if err != nil {
			return 0, err
		}
		if path == "vars" {
			err = json.NewDecoder(resp.Body).Decode(&vars)
		}
		if err := errors.Join(err, resp.Body.Close()); err != nil {
			return 0, err
		}
	}
	return float64(vars.MemStats.HeapAlloc+vars.MemStats.StackInuse) / 1e6, nil
}
