// Package lab runs a real etcd and kube-apiserver on loopback, for the tests
// and the demo. The programs must be on PATH.
package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/testutil"
)

// A Cluster is a control plane with its files in Dir.
type Cluster struct {
	Dir    string
	CA     testutil.Pair
	Admin  testutil.Pair
	Secret string // signs the cluster's tokens
	Ports  struct{ API, Etcd, Peer, Webhook int }

	// Flags are added to the API server's.
	Flags []string `json:"-"`
	// Recognise, if set, is asked about the tokens that the lab did not sign.
	Recognise func(token string) (user string, ok bool) `json:"-"`

	realNode  bool
	revoked   sync.Map
	webhook   *http.Server
	etcd, api *testutil.Process
}

// New prepares a cluster without starting it.
func New(dir string) (*Cluster, error) {
	c := &Cluster{Dir: dir, Secret: "lab-secret-" + rand.Text()}
	for _, port := range []*int{&c.Ports.API, &c.Ports.Etcd, &c.Ports.Peer, &c.Ports.Webhook} {
		*port = testutil.FreePort()
	}
	var err error
	c.CA, err = testutil.NewCA()
	if err != nil {
		return nil, err
	}
	c.Admin, err = c.CA.Issue("lab", 24*time.Hour, "system:masters")
	if err != nil {
		return nil, err
	}
	state, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	errs := []error{os.MkdirAll(dir, 0o700)}
	for name, content := range map[string]string{
		"cluster.json": string(state),
		"ca.crt":       c.CA.Certificate,
		"server.crt":   c.Admin.Certificate,
		"server.key":   c.Admin.Key,
		"audit.yaml":   auditPolicy,
		"webhook.yaml": fmt.Sprintf(webhookConfig, c.Ports.Webhook),
	} {
		errs = append(errs, os.WriteFile(c.path(name), []byte(content), 0o600))
	}
	return c, errors.Join(errs...)
}

const webhookConfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "lab",
"contexts": [{"name": "lab", "context": {"cluster": "lab"}}],
"clusters": [{"name": "lab", "cluster": {"server": "http://127.0.0.1:%d"}}]}`

// Load returns the cluster that New prepared in dir.
func Load(dir string) (*Cluster, error) {
	data, err := os.ReadFile(filepath.Join(dir, "cluster.json"))
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	return c, json.Unmarshal(data, c)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Address is the API server's host and port.
func (c *Cluster) Address() string { return loopback(c.Ports.API) }

// Host is the API server's URL.
func (c *Cluster) Host() string { return "https://" + c.Address() }

// Start returns once the cluster is ready. Call Stop even if it fails.
func (c *Cluster) Start(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(c.Ports.Webhook))
	if err != nil {
		return err
	}
	c.webhook = &http.Server{Handler: http.HandlerFunc(c.review), ReadHeaderTimeout: time.Minute}
	go func() { _ = c.webhook.Serve(listener) }()

	client, peer := "http://"+loopback(c.Ports.Etcd), "http://"+loopback(c.Ports.Peer)
	c.etcd, err = testutil.StartProcess(c.path("etcd.log"), nil, "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	return c.StartAPI(ctx)
}

// StartAPI starts the API server and returns once it is ready.
func (c *Cluster) StartAPI(ctx context.Context) (err error) {
	flags := []string{
		"--etcd-servers=http://" + loopback(c.Ports.Etcd),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(c.Ports.API),
		"--tls-cert-file=" + c.path("server.crt"), "--tls-private-key-file=" + c.path("server.key"), "--client-ca-file=" + c.path("ca.crt"),
		"--service-account-issuer=https://" + testutil.ServerName,
		"--service-account-key-file=" + c.path("server.key"), "--service-account-signing-key-file=" + c.path("server.key"),
		"--authentication-token-webhook-config-file=" + c.path("webhook.yaml"),
		"--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=0",
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
		"--audit-policy-file=" + c.path("audit.yaml"), "--audit-log-path=" + c.path("audit.log"),
		"--kubelet-preferred-address-types=InternalIP",
	}
	if !c.realNode {
		flags = append(flags, "--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount")
	}
	c.api, err = testutil.StartProcess(c.path("apiserver.log"), nil, "kube-apiserver", append(flags, c.Flags...)...)
	if err != nil {
		return err
	}
	return c.api.Await(ctx, func() error {
		_, err := c.Do(ctx, http.MethodGet, "/readyz", "")
		return err
	})
}

// KillAPI ends the API server without warning.
func (c *Cluster) KillAPI() { c.api.Kill() }

// Stop ends whatever was started.
func (c *Cluster) Stop() {
	c.api.Kill()
	c.etcd.Kill()
	if c.webhook != nil {
		_ = c.webhook.Close()
	}
}
