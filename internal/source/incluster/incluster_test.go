package incluster

import (
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/source"
)

func TestAPodsMount(t *testing.T) {
	dir := t.TempDir()
	kind := mount(dir).kind()
	if _, err := kind.Open(source.Input{}); err == nil {
		t.Error("an empty mount gave an identity")
	}
	if err := os.CopyFS(dir, fstest.MapFS{"token": {Data: []byte("t\n")}, "ca.crt": {Data: []byte("ca\n")}, "namespace": {Data: []byte("apps")}}); err != nil {
		t.Fatal(err)
	}
	cluster, namespace, err := kind.Cluster(environ.Environment{Vars: environ.Vars{"KUBERNETES_SERVICE_HOST=::1", "KUBERNETES_SERVICE_PORT=6443"}})
	if err != nil || cluster.Server != "https://[::1]:6443" || string(cluster.CA) != "ca\n" || namespace != "apps" {
		t.Errorf("got %+v, %q, %v", cluster, namespace, err)
	}
	id, err := kind.Open(source.Input{})
	if err != nil {
		t.Fatal(err)
	}
	// The kubelet rotates the file.
	if c, err := id.Source.Credential(t.Context()); err != nil || c.Token != "t" || c.RenewAt.IsZero() || time.Until(c.RenewAt) > time.Minute {
		t.Errorf("token %q, renewal at %v, error %v", c.Token, c.RenewAt, err)
	}
}
